/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An XRC target. Requests must run in order, so it deals with one process at a time: its own, or
 * for a turn another. A request for any other waits until all before it are answered.
 */
#include "transport/xrc/xrc.h"
#include "wire/slot.h"

static const struct fault *target_aim(struct qp *qp, const struct packet *packet)
{
	return likely(packet->properties) ? xrc_aim_at(qp, packet->context) : NULL;
}

static uint32_t slot_of(const struct packet *packet)
{
	return packet->context >> QP_SLOT_SHIFT;
}

/* What is not fit to pass on meets its fault here. */
static bool is_for_another(const struct qp *qp, const struct packet *packet)
{
	return packet->properties && slot_of(packet) != qp->num >> QP_SLOT_SHIFT &&
	       packet->context > 1 && relay_can_carry(qp, packet) &&
	       !(packet->properties & IS_READ && packet->dma_length > MAX_MESSAGE);
}

static bool is_for_this_turn(const struct qp *qp, const struct packet *packet)
{
	return qp->relay.in_turn && is_for_another(qp, packet) && slot_of(packet) == qp->relay.slot;
}

static uint32_t unanswered(const struct qp *qp)
{
	return qp->relay.in_turn ? qp->relay.sent_psn - qp->conn.responder.expected_psn : 0;
}

/* How far a packet is beyond the first PSN that has been neither run nor passed on. */
static uint32_t distance(const struct qp *qp, const struct packet *packet)
{
	return (packet->psn - qp->conn.responder.expected_psn - unanswered(qp)) & MASK_24;
}

/* Our own READ data must leave before any answer that another process gives. */
static bool must_wait(const struct qp *qp, const struct packet *packet)
{
	if (distance(qp, packet) || is_for_this_turn(qp, packet))
		return false;
	return unanswered(qp) ||
	       (is_for_another(qp, packet) && responder_has_responses(&qp->conn.responder));
}

/*
 * A NAK can name only the first unanswered PSN, and each that shows no progress costs a retry. So
 * while another process is silent, a new gap draws none.
 */
static void allow_nak(struct qp *qp)
{
	if (unanswered(qp) && !qp->relay.has_advanced)
		return;
	qp->relay.has_advanced = false;
	qp->conn.responder.quiet = false;
}

static void pass_on(struct qp *qp, const struct packet *packet, struct frame_supply *supply)
{
	struct relay *relay = &qp->relay;

	if (!relay->in_turn) {
		relay->in_turn = true;
		relay->turns++;
		relay->slot = slot_of(packet);
		relay->sent_psn = qp->conn.responder.expected_psn;
	}
	allow_nak(qp);
	relay_request(qp, packet, false, supply);
	relay->sent_psn += request_psns(qp, packet);
	relay->is_midway = !(packet->properties & IS_LAST);
}

static void take_next(struct qp *qp, const struct packet *packet, struct frame_supply *supply)
{
	struct responder *responder = &qp->conn.responder;

	if (!is_for_this_turn(qp, packet)) {
		qp->relay.in_turn = false;
		if (qp->relay.is_midway) {
			responder_owe_fatal_nak(responder, &fault_no_receiver,
						responder->expected_psn, false);
			return;
		}
	}
	if (is_for_another(qp, packet) && !responder->kind)
		pass_on(qp, packet, supply);
	else
		responder_receive(qp, packet);
}

static void take_repeat(struct qp *qp, const struct packet *packet, uint32_t behind,
			struct frame_supply *supply)
{
	if (behind <= unanswered(qp)) {
		if (is_for_this_turn(qp, packet))
			relay_request(qp, packet, false, supply);
	} else if (is_for_another(qp, packet) && !(packet->properties & (IS_SEND | IS_WRITE))) {
		relay_request(qp, packet, true, supply);
	} else {
		responder_receive(qp, packet);
	}
}

/* The supply must have a frame, and the packet need not wait. */
static void route(struct qp *qp, const struct packet *packet, struct frame_supply *supply)
{
	uint32_t ahead = distance(qp, packet);

	if (qp->conn.responder.reply == REPLY_FATAL_NAK || (ahead && ahead < PSN_HALF))
		responder_receive(qp, packet);
	else if (ahead)
		take_repeat(qp, packet, MASK_24 + 1 - ahead, supply);
	else
		take_next(qp, packet, supply);
}

/* A packet that is not kept leaves a gap, which draws a NAK as any other does. */
static void queue_up(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->conn.responder;
	struct relay *relay = &qp->relay;
	uint32_t ahead =
		hold_oldest(qp) ? (packet->psn - relay->held_end) & MASK_24 : distance(qp, packet);

	if (ahead >= PSN_HALF) {
		qp_count(qp, COUNT_rx_duplicates);
	} else if (!ahead && hold_add(qp, packet)) {
		relay->held_end = packet->psn + request_psns(qp, packet);
		allow_nak(qp);
	} else if ((packet->psn ^ responder->expected_psn) & MASK_24) {
		responder_receive(qp, packet);
	} else {
		qp_count(qp, COUNT_rx_no_room);
	}
}

static void take_request(struct qp *qp, const struct packet *packet, struct frame_supply *supply)
{
	bool is_behind_others = hold_oldest(qp) && distance(qp, packet) < PSN_HALF;

	if (qp_holds_early(qp))
		responder_receive(qp, packet);
	else if (is_behind_others || must_wait(qp, packet) || !supply_left(supply))
		queue_up(qp, packet);
	else
		route(qp, packet, supply);
}

static void target_receive(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
			   uint64_t now)
{
	(void)now;
	if (packet->properties & HAS_RELAYETH)
		relay_take_response(qp, packet, supply);
	else if (packet->properties & IS_RESPONSE)
		qp_count(qp, COUNT_rx_wrong_service);
	else if (qp_admit(qp, packet))
		take_request(qp, packet, supply);
}

static bool may_take_held(const struct qp *qp)
{
	return hold_oldest(qp) && !must_wait(qp, hold_oldest(qp));
}

static bool target_has_work(const struct qp *qp)
{
	return connection_has_work(qp) || may_take_held(qp);
}

static void target_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	do {
		while (supply_left(supply) && may_take_held(qp)) {
			route(qp, hold_oldest(qp), supply);
			hold_drop(qp);
			qp_settle(qp);
		}
		connection_transmit(qp, supply, now);
	} while (supply_left(supply) && may_take_held(qp));
}

static void target_stop(struct qp *qp)
{
	while (hold_oldest(qp))
		hold_drop(qp);
	qp->relay = (struct relay){ .connection = qp->relay.connection };
	STAILQ_INIT(&qp->relay.held);
	/* The receive is an SRQ's, whose owner may know nothing of this QP. */
	rq_abort(qp, DPV_WC_WR_FLUSH_ERR);
	qp_borrow_from(qp, qp);
}

const struct service_ops xrc_target_ops = {
	.receive = target_receive,
	.aim = target_aim,
	.has_work = target_has_work,
	.transmit = target_transmit,
	.stop = target_stop,
};
