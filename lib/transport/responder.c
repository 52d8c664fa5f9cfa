/* SPDX-License-Identifier: BSD-3-Clause */
/* RC's responder: the PSN decides whether a request is executed, refused or answered again. */
#include "transport/internal.h"

static void take_new(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->conn.responder;
	const struct fault *fault;
	bool fails_receive;

	responder->quiet = false;
	/* A second copy came before we refused the first. What that NAK covered is still owed. */
	if (unlikely(responder->reply == REPLY_RNR_NAK))
		responder->reply = REPLY_ACK;
	fault = unlikely(qp->ops) ? qp->ops->aim(qp, packet) : NULL;
	if (likely(!fault))
		fault = responder_execute(qp, packet);
	if (likely(!fault)) {
		/* The gap closed before its NAK left. After a READ, ack_psn may be ancient. */
		if (unlikely(responder->reply == REPLY_SEQUENCE_NAK) &&
		    serial_before(responder->dropped_psn, responder->expected_psn))
			responder->reply =
				packet->properties & (IS_SEND | IS_WRITE) ? REPLY_ACK : REPLY_NONE;
		return;
	}
	if (fault == &not_ready) {
		responder->reply = REPLY_RNR_NAK;
		responder->quiet = true;
		return;
	}
	fails_receive = fault_hits_receive(qp, packet, fault);
	if (fails_receive)
		rq_hold(qp);
	responder_owe_fatal_nak(responder, fault, responder->expected_psn, fails_receive);
}

static void take_early(struct qp *qp, uint32_t psn)
{
	struct responder *responder = &qp->conn.responder;

	qp_count(qp, COUNT_rx_out_of_sequence);
	if (responder->reply != REPLY_SEQUENCE_NAK || serial_before(responder->dropped_psn, psn))
		responder->dropped_psn = psn;
	if (!responder->quiet)
		responder->reply = REPLY_SEQUENCE_NAK;
	responder->quiet = true;
}

void qp_renew_ack(struct qp *qp)
{
	struct responder *responder = &qp->conn.responder;

	/* An older PSN than this could pass for a new one. */
	if (responder->reply == REPLY_NONE &&
	    responder->expected_psn - responder->ack_psn <= PSN_HALF)
		responder->reply = REPLY_ACK;
}

static void take_duplicate(struct qp *qp, const struct packet *packet)
{
	qp_count(qp, COUNT_rx_duplicates);
	if (packet->properties & (IS_SEND | IS_WRITE))
		qp_renew_ack(qp);
	else if (!resource_replay(qp, packet))
		qp_count(qp, COUNT_rx_stale);
}

void responder_receive(struct qp *qp, const struct packet *packet)
{
	uint32_t ahead = (packet->psn - qp->conn.responder.expected_psn) & MASK_24;

	if (unlikely(qp->conn.responder.reply == REPLY_FATAL_NAK))
		qp_count(qp, COUNT_rx_wrong_state);
	else if (likely(!ahead))
		take_new(qp, packet);
	else if (ahead < PSN_HALF)
		take_early(qp, qp->conn.responder.expected_psn + ahead);
	else /* PSN_HALF itself is the start of the longest READ at the smallest MTU. */
		take_duplicate(qp, packet);
}
