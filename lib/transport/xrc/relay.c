/* SPDX-License-Identifier: BSD-3-Clause */
/* The packets between an XRC target and its stand-ins, as the target sends and takes them. */
#include "transport/xrc/xrc.h"

#define OTHERS(syndrome, event, why)                                                       \
	{                                                                                  \
		syndrome, DPV_WC_SUCCESS, event, "the process that has the SRQ found " why \
	}

/* By their syndromes. */
static const struct fault faults[] = {
	OTHERS(NAK_INVALID_REQUEST, DPV_EVENT_QP_REQ_ERR, "the peer's request invalid"),
	OTHERS(NAK_REMOTE_ACCESS, DPV_EVENT_QP_ACCESS_ERR, "the peer's R_Key or range wrong"),
	OTHERS(NAK_REMOTE_OPERATION, DPV_EVENT_QP_FATAL, "its receive or its CQ unusable"),
};

void relay_headers(struct header_template *headers, const uint8_t mac[MAC_LEN])
{
	struct route route = { .source_ip = gid_localhost(), .dest_ip = gid_localhost() };

	memcpy(route.source_mac, mac, MAC_LEN);
	template_init(headers, &route);
	template_set_mac(headers, mac_pack(mac));
}

bool relay_can_carry(const struct qp *target, const struct packet *packet)
{
	return packet->length <= (packet->properties & HAS_PAYLOAD ? target->conn.path.mtu : 0);
}

/* The same operation and fields, as a packet of another service. */
static void build_as(uint8_t service, struct packet *packet, const struct header_template *headers,
		     struct frame_supply *supply)
{
	const struct span payload = { (uint8_t *)packet->payload, packet->length };

	packet->opcode = service + (packet->opcode & ~SERVICE_MASK);
	packet_build(supply_take(supply), headers, packet, &payload, payload.len != 0);
}

void relay_request(struct qp *target, const struct packet *packet, bool is_replay,
		   struct frame_supply *supply)
{
	const struct connection *conn = &target->conn;
	const struct relayeth header = {
		.domain = target->group->id,
		.turn = is_replay ? 0 : target->relay.turns,
		.target_qp = target->num,
		.connection = target->relay.connection,
		.psn = conn->responder.expected_psn,
		.msn = conn->responder.msn,
		.access = target->access,
		.mtu = conn->path.mtu_shift - __builtin_ctz(DPV_MTU_BYTES(0)),
		.min_rnr_timer = conn->responder.min_rnr_timer,
		.max_dest_rd_atomic = conn->responder.resource_count,
	};
	struct packet relayed = *packet;
	struct header_template headers;

	relay_headers(&headers, conn->path.headers.bytes + MAC_LEN);
	relayed.dest_qp = packet->context;
	relayed.vendor = &header;
	/* The next request may be for another process, and then waits for this one's answer. */
	relayed.ack_req = true;
	build_as(SERVICE_RELAY, &relayed, &headers, supply);
	target->site->answers_at_once = true;
	qp_count(target, COUNT_xrc_relayed);
}

/*
 * A NAK acknowledges all that came before it. So only the first unanswered request draws one, and
 * a later request does when it is sent again.
 */
void relay_turn_away(const struct packet *packet, struct frame_supply *supply)
{
	const struct relayeth *header = packet->vendor;
	struct relayeth echo = *header;
	struct packet answer = { .pkey = DEFAULT_PKEY, .vendor = &echo, .psn = packet->psn };
	struct header_template headers;

	if (packet->properties & IS_RESPONSE) {
		answer.opcode = RESYNC;
		answer.dest_qp = header->srq_num & MASK_24;
	} else if (header->turn && !(packet->properties & IS_RESYNC) &&
		   packet->psn == (header->psn & MASK_24)) {
		answer.opcode = ACKNOWLEDGE;
		answer.syndrome = NAK_INVALID_RD_REQUEST;
		answer.dest_qp = header->target_qp & MASK_24;
		answer.msn = header->msn;
		echo.srq_num = packet->dest_qp;
	} else {
		return;
	}
	relay_headers(&headers, packet->ether_header);
	build_as(SERVICE_RELAY, &answer, &headers, supply);
}

/* All PSNs before this one have been executed. False if that is not news of the current turn. */
static bool advance(struct qp *target, const struct packet *packet, uint32_t psn)
{
	struct responder *responder = &target->conn.responder;
	uint32_t step = (psn - responder->expected_psn) & MASK_24;

	if (!target->relay.in_turn ||
	    ((const struct relayeth *)packet->vendor)->turn != target->relay.turns ||
	    step > target->relay.sent_psn - responder->expected_psn)
		return false;
	responder->expected_psn += step;
	target->relay.has_advanced |= step != 0;
	if (step && packet->properties & HAS_AETH)
		responder->msn = packet->msn;
	if (step && responder->reply == REPLY_RNR_NAK)
		responder->reply = REPLY_NONE;
	return true;
}

static void take_ack(struct qp *target, const struct packet *packet)
{
	struct responder *responder = &target->conn.responder;
	uint32_t before = responder->expected_psn;

	if (!advance(target, packet, packet->psn + 1) || responder->expected_psn == before)
		return;
	responder->ack_psn = responder->expected_psn - 1;
	responder->ack_msn = responder->msn;
	qp_renew_ack(target);
}

static void take_nak(struct qp *target, const struct packet *packet)
{
	struct responder *responder = &target->conn.responder;
	uint8_t syndrome = packet->syndrome;
	uint32_t behind;

	if (syndrome > NAK_INVALID_RD_REQUEST) {
		qp_count(target, COUNT_rx_malformed);
	} else if (syndrome > NAK_PSN_SEQUENCE) {
		/* A READ may fail after later requests have been answered. */
		advance(target, packet, packet->psn);
		behind = (responder->expected_psn - packet->psn) & MASK_24;
		/* A late copy of a request that has run may find its SRQ gone. */
		if (behind > PSN_HALF || (behind && syndrome == NAK_INVALID_RD_REQUEST))
			return;
		responder_owe_fatal_nak(responder,
					syndrome == NAK_INVALID_RD_REQUEST
						? &fault_no_receiver
						: &faults[syndrome - NAK_INVALID_REQUEST],
					responder->expected_psn - behind, false);
	} else if (advance(target, packet, packet->psn) &&
		   responder->expected_psn != target->relay.sent_psn) {
		responder->reply =
			syndrome == NAK_PSN_SEQUENCE ? REPLY_SEQUENCE_NAK : REPLY_RNR_NAK;
	}
}

/* READ data and atomic results go on as they come. One that is lost is asked for again. */
static void take_data(struct qp *target, const struct packet *packet, struct frame_supply *supply)
{
	struct packet response = *packet;
	uint32_t ahead;

	advance(target, packet, packet->psn + !!(packet->properties & IS_LAST));
	ahead = (packet->psn - target->conn.responder.expected_psn) & MASK_24;
	if (ahead && ahead < PSN_HALF)
		qp_count(target, COUNT_rx_stale);
	else if (!relay_can_carry(target, packet))
		qp_count(target, COUNT_rx_malformed);
	else if (!supply_left(supply) || !target->conn.path.resolved)
		qp_count(target, COUNT_rx_no_room);
	else
		build_as(SERVICE_XRC, &response, &target->conn.path.headers, supply);
}

void relay_take_response(struct qp *target, const struct packet *packet,
			 struct frame_supply *supply)
{
	const struct relayeth *header = packet->vendor;

	if (!(packet->properties & IS_RESPONSE) || !qp_is_receiving(target) ||
	    header->connection != target->relay.connection)
		qp_turn_away(packet, supply);
	else if (target->conn.responder.reply == REPLY_FATAL_NAK)
		qp_count(target, COUNT_rx_wrong_state);
	else if (packet->properties & MESSAGE_KIND)
		take_data(target, packet, supply);
	else if ((packet->syndrome & SYNDROME_TYPE) == SYNDROME_ACK)
		take_ack(target, packet);
	else
		take_nak(target, packet);
}
