/* SPDX-License-Identifier: BSD-3-Clause */
/* UC's responder: nothing is answered, and whatever goes wrong costs one message. */
#include "transport/internal.h"

/* The next message reuses its receive, unless that is an SRQ's, which no QP may sit on. */
static void discard_message(struct qp *qp)
{
	struct responder *responder = &qp->conn.responder;

	if (responder->kind == IS_SEND && qp->srq)
		rq_fail(qp, DPV_WC_REM_INV_REQ_ERR);
	responder->kind = 0;
	responder->received = 0;
}

void unreliable_receive(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->conn.responder;
	const struct fault *fault;

	if (packet->properties & IS_FIRST) {
		discard_message(qp);
		responder->expected_psn = packet->psn;
	} else if (unlikely(!responder->kind ||
			    (packet->psn ^ responder->expected_psn) & MASK_24)) {
		qp_count(qp, packet->properties ? COUNT_rx_out_of_sequence : COUNT_rx_malformed);
		discard_message(qp);
		return;
	}
	fault = responder_execute(qp, packet);
	responder->reply = REPLY_NONE;
	if (likely(!fault))
		return;
	/* Only a fault of our own making stops the QP. */
	if (fault->status == DPV_WC_LOC_PROT_ERR) {
		responder_fail(qp, fault, true);
		return;
	}
	qp_count(qp, fault == &not_ready ? COUNT_rx_no_receive : COUNT_rx_refused);
	discard_message(qp);
}
