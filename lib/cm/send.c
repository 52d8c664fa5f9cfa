/* SPDX-License-Identifier: BSD-3-Clause */
/* What each state owes the peer, and when it is sent again. */
#include <rte_common.h>

#include "cm/internal.h"

#define LAST_INTERVAL (256 * MSEC)
/* Between looks for a MAC. */
#define FIRST_LOOK (100 * USEC)
#define LAST_LOOK  (8 * MSEC)

void cm_prompt(struct dpv_cm_id *id)
{
	if (!id->lingers)
		timer_set(&id->cm->timers, &id->timer, 0);
}

struct cm_message cm_brief(const struct dpv_cm_id *id, enum cm_attribute attribute)
{
	return (struct cm_message){
		.attribute = attribute,
		.transaction_id =
			attribute == CM_DREQ ? id->dreq_transaction : id->request.transaction_id,
		.local_id = id->local_id,
		.remote_id = id->peer_id,
		.qp_num = id->peer_qp_num,
	};
}

static void build(struct cm *cm, struct frame *frame, const struct route *route, packed_mac mac,
		  const struct cm_message *message)
{
	uint8_t mad[MAD_LEN];
	const struct packet packet = {
		.opcode = SERVICE_UD + SEND_ONLY,
		.psn = cm->psn++,
		.length = MAD_LEN,
		.qkey = GSI_QKEY,
		.source_qp = GSI_QP,
		.dest_qp = GSI_QP,
		.pkey = cm->pkeys.values[0],
	};
	struct header_template headers;

	cm_message_build(mad, message);
	template_init(&headers, route);
	template_set_mac(&headers, mac);
	packet_build(frame, &headers, &packet, &(struct span){ mad, MAD_LEN }, 1);
	cm_count(cm, COUNT_tx_cm_messages);
}

struct route cm_route_back(const struct cm *cm, const struct packet *packet)
{
	struct route route = { .tci = packet->vlan,
			       .source_ip = packet->dest_ip,
			       .dest_ip = packet->source_ip };

	memcpy(route.source_mac, cm->ip->link->mac, MAC_LEN);
	return route;
}

packed_mac cm_mac_back(const struct cm *cm, const struct inbound *in)
{
	bool is_local = gid_equal(&in->packet->source_ip, &in->packet->dest_ip);

	return mac_pack(is_local ? cm->ip->link->mac : in->frame->data + MAC_LEN);
}

void cm_answer(struct cm *cm, const struct inbound *in, const struct cm_message *message)
{
	const struct route route = cm_route_back(cm, in->packet);

	if (supply_left(in->supply))
		build(cm, supply_take(in->supply), &route, cm_mac_back(cm, in), message);
	else
		cm_count(cm, COUNT_rx_no_room);
}

static packed_mac mac_of(const struct dpv_cm_id *id)
{
	return id->next_hop ? id->next_hop->mac : id->peer_mac;
}

static void send_to_peer(struct dpv_cm_id *id, struct frame_supply *supply,
			 const struct cm_message *message)
{
	if (mac_of(id))
		build(id->cm, supply_take(supply), &id->route, mac_of(id), message);
}

static void send_brief(struct dpv_cm_id *id, struct frame_supply *supply,
		       enum cm_attribute attribute)
{
	const struct cm_message message = cm_brief(id, attribute);

	send_to_peer(id, supply, &message);
}

/* Returns when to look again. */
static uint64_t seek_mac(struct dpv_cm_id *id, struct frame_supply *supply, uint64_t now)
{
	neighbour_solicit(id->cm->ip, id->next_hop, supply, now);
	/* A neighbour that has been silent to others may have come back, so it gets one request. */
	if (neighbour_is_silent(id->next_hop) && id->silent_at != NEVER)
		id->silent_at = RTE_MIN(id->silent_at, now + LAST_INTERVAL);
	id->look_interval = RTE_MIN(RTE_MAX(2 * id->look_interval, FIRST_LOOK), LAST_LOOK);
	return now + id->look_interval;
}

/* Returns when to send again. */
static uint64_t repeat(struct dpv_cm_id *id, struct frame_supply *supply, uint64_t now)
{
	uint64_t next = now + id->interval;

	if (!mac_of(id))
		return seek_mac(id, supply, now);
	if (id->state == CM_DREQ_SENT)
		send_brief(id, supply, CM_DREQ);
	else
		send_to_peer(id, supply, cm_our_terms(id));
	if (id->interval > FIRST_INTERVAL) {
		cm_count(id->cm, COUNT_cm_retransmits);
		/* Silence may mean that the next hop has a new MAC. */
		if (id->next_hop && !id->peer_is_slow)
			neighbour_solicit(id->cm->ip, id->next_hop, supply, now);
	}
	id->interval = RTE_MIN(2 * id->interval, LAST_INTERVAL);
	return next;
}

static void run_waiting(struct dpv_cm_id *id, struct frame_supply *supply, uint64_t now)
{
	uint64_t limit = RTE_MIN(id->silent_at, id->give_up_at);

	if (id->state == CM_REP_SENT && id->cm->hooks->qp_has_heard(id->cm, id->our_qp_num))
		cm_confirm(id);
	else if (now >= limit)
		cm_give_up(id, now);
	else
		timer_set(&id->cm->timers, &id->timer, RTE_MIN(repeat(id, supply, now), limit));
}

static void run_closed(struct dpv_cm_id *id, struct frame_supply *supply, uint64_t now)
{
	if (id->owes_reply && !id->reply_has_left)
		send_to_peer(id, supply, &id->reply);
	id->reply_has_left = true;
	if (id->is_orphan)
		cm_id_linger(id, now);
}

void cm_run(struct cm *cm, struct frame_supply *supply, uint64_t now)
{
	while (cm_deadline(cm) <= now && supply_left(supply)) {
		struct dpv_cm_id *id =
			container_of(timers_first(&cm->timers), struct dpv_cm_id, timer);

		timer_set(&cm->timers, &id->timer, NEVER);
		if (id->state == CM_REQ_SENT || id->state == CM_REP_SENT ||
		    id->state == CM_DREQ_SENT)
			run_waiting(id, supply, now);
		else if (id->state == CM_ESTABLISHED && id->is_active)
			send_brief(id, supply, CM_RTU);
		else if (id->state == CM_CLOSED)
			run_closed(id, supply, now);
	}
}
