/* SPDX-License-Identifier: BSD-3-Clause */
/* RC's responder: the PSN decides whether a request is executed, refused or answered again. */
#include "transport/internal.h"

static void take_new(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->conn.responder;
	const struct fault *fault;
	bool fails_receive;

	responder->quiet = responder->is_refusing = false;
	/* A second copy came before we refused the first. What that NAK covered is still owed. */
	if (unlikely(responder->reply == REPLY_RNR_NAK))
		responder->reply = REPLY_ACK;
	fault = unlikely(qp->ops) ? qp->ops->aim(qp, packet) : NULL;
	if (likely(!fault))
		fault = responder_execute(qp, packet);
	if (likely(!fault)) {
		/* The gap closed before its NAK left. After a READ, ack_psn may be ancient. */
		if (unlikely(responder->reply == REPLY_SEQUENCE_NAK) &&
		    serial_before(responder->early_psn, responder->expected_psn))
			responder->reply =
				packet->properties & (IS_SEND | IS_WRITE) ? REPLY_ACK : REPLY_NONE;
		return;
	}
	if (fault == &not_ready) {
		responder->reply = REPLY_RNR_NAK;
		responder->quiet = responder->is_refusing = true;
		return;
	}
	qp_note_refusal(qp, packet);
	fails_receive = fault_hits_receive(qp, packet, fault);
	if (fails_receive)
		rq_hold(qp);
	responder_owe_fatal_nak(responder, fault, responder->expected_psn, fails_receive);
}

static void note_gap(struct responder *responder, uint32_t psn)
{
	if (responder->reply != REPLY_SEQUENCE_NAK || serial_before(responder->early_psn, psn))
		responder->early_psn = psn;
	if (!responder->quiet)
		responder->reply = REPLY_SEQUENCE_NAK;
	responder->quiet = true;
}

/* After an RNR NAK, all that follows will be sent again anyway. */
static SLOW_PATH void take_early(struct qp *qp, const struct packet *packet, uint32_t ahead)
{
	struct responder *responder = &qp->conn.responder;
	bool is_held;

	if (!early_first(&responder->early))
		responder->gap_until = 0;
	is_held = !responder->is_refusing && qp_holds_early(qp) &&
		  early_add(&qp->site->early, &responder->early, packet, responder->expected_psn,
			    ahead);
	qp_count(qp, is_held ? COUNT_rx_held : COUNT_rx_out_of_sequence);
	note_gap(responder, responder->expected_psn + ahead);
}

/* Execute what came early, up to the next gap. */
static SLOW_PATH void catch_up(struct qp *qp)
{
	struct responder *responder = &qp->conn.responder;
	struct early_pool *pool = &qp->site->early;
	uint32_t before = responder->expected_psn;

	for (;;) {
		struct held_packet *held;

		qp_settle(qp);
		if (responder->is_refusing || responder->reply == REPLY_FATAL_NAK)
			qp_clear_early(qp, &responder->early);
		held = qp_take_early(qp, &responder->early, responder->expected_psn);
		if (!held)
			break;
		take_new(qp, &held->packet);
		held_free(&pool->packets, held);
	}
	/* If it is still the same gap, the rest of it may be on its way. */
	if (early_first(&responder->early) && responder->expected_psn != before)
		note_gap(responder, responder->early.last_psn);
}

/*
 * After an ACK timeout the peer sends everything again, or gives up. If it is then reset, what it
 * sent before must not be executed behind a new request that happens to fill the gap.
 */
void responder_time_gap(struct qp *qp, uint64_t now)
{
	struct responder *responder = &qp->conn.responder;
	uint8_t timeout = qp->conn.requester.timeout ? qp->conn.requester.timeout : DEFAULT_TIMEOUT;

	if (!responder->gap_until || responder->gap_psn != responder->expected_psn) {
		responder->gap_psn = responder->expected_psn;
		responder->gap_until = now + timeout_ns(timeout) / 2;
	} else if (now > responder->gap_until) {
		qp_clear_early(qp, &responder->early);
	}
}

void qp_renew_ack(struct qp *qp)
{
	struct responder *responder = &qp->conn.responder;

	/* An older PSN than this could pass for a new one. */
	if (responder->reply == REPLY_NONE &&
	    responder->expected_psn - responder->ack_psn <= PSN_HALF)
		responder->reply = REPLY_ACK;
}

static bool is_probe(const struct packet *packet)
{
	return (packet->opcode & ~SERVICE_MASK) == WRITE_ONLY && !packet->dma_length &&
	       !packet->rkey;
}

static void take_duplicate(struct qp *qp, const struct packet *packet, uint32_t behind)
{
	struct responder *responder = &qp->conn.responder;

	qp_count(qp, is_probe(packet) ? COUNT_rx_probes : COUNT_rx_duplicates);
	if (!(packet->properties & (IS_SEND | IS_WRITE))) {
		if (!resource_replay(qp, packet))
			qp_count(qp, COUNT_rx_stale);
		return;
	}
	/* Only a probe bears the PSN of a READ or atomic, and its sender is done with that. */
	if (behind < responder->expected_psn - responder->ack_psn) {
		responder->ack_psn = responder->expected_psn - behind;
		responder->ack_msn = responder->msn;
	}
	qp_renew_ack(qp);
}

void responder_receive(struct qp *qp, const struct packet *packet)
{
	uint32_t ahead = (packet->psn - qp->conn.responder.expected_psn) & MASK_24;

	if (unlikely(qp->conn.responder.reply == REPLY_FATAL_NAK)) {
		qp_count(qp, COUNT_rx_wrong_state);
	} else if (likely(!ahead)) {
		take_new(qp, packet);
		if (unlikely(early_first(&qp->conn.responder.early)))
			catch_up(qp);
	} else if (ahead < PSN_HALF) {
		take_early(qp, packet, ahead);
	} else {
		/* PSN_HALF itself is the start of the longest READ at the smallest MTU. */
		take_duplicate(qp, packet, MASK_24 + 1 - ahead);
	}
}
