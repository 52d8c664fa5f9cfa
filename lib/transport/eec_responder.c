/* SPDX-License-Identifier: BSD-3-Clause */
/* An EE context's responder: RC's, but a fault costs one message, and RESYNC follows it. */
#include "transport/internal.h"

const struct fault *eec_aim(struct qp *eec, const struct packet *packet)
{
	struct responder *responder = &eec->conn.responder;
	struct qp *qp = eec->receiver;

	/* With one message in flight, a new one shows that the last is done with. */
	resources_forget(responder);
	if (qp->num != packet->dest_qp)
		qp = responder->kind ? NULL : eec->site->find(eec, packet->dest_qp);
	if (!qp || qp->kind != QP_RD || qp->group != eec->group || !qp_is_receiving(qp))
		return &fault_no_receiver;
	if (packet->qkey != qp->qkey) {
		qp_count(eec, COUNT_rx_bad_qkey);
		return &fault_no_receiver;
	}
	qp_borrow_from(eec, qp);
	eec->access = qp->access;
	return NULL;
}

static void take_resync(struct qp *eec, uint32_t ahead)
{
	struct responder *responder = &eec->conn.responder;

	rq_abort(eec, DPV_WC_REM_ABORT_ERR);
	resources_forget(responder);
	responder->ack_psn = responder->expected_psn + ahead;
	responder->ack_msn = responder->msn;
	responder->expected_psn = responder->ack_psn + 1;
	responder->fault = NULL;
	responder->quiet = false;
	responder->reply = REPLY_ACK;
}

/* Only a fault of the receiving QP's own making stops it. */
static void end_message(struct qp *eec, const struct fault *fault)
{
	struct qp *qp = eec->receiver;
	bool is_fatal = fault->status == DPV_WC_LOC_PROT_ERR;

	if (is_fatal)
		qp_fail(qp, fault->why);
	rq_abort(eec, fault->status);
	if (is_fatal)
		qp_flush(qp);
}

static void take_in_sequence(struct qp *eec, const struct packet *packet)
{
	struct responder *responder = &eec->conn.responder;
	const struct fault *fault = borrower_receive(eec, packet);
	struct qp *qp = eec->receiver;

	if (fault)
		end_message(eec, fault);
	else if (responder->reply == REPLY_RNR_NAK)
		responder->fault = &not_ready;
	qp_settle(qp);
}

void eec_take_request(struct qp *eec, const struct packet *packet)
{
	struct responder *responder = &eec->conn.responder;
	uint32_t ahead = (packet->psn - responder->expected_psn) & MASK_24;
	/* A RESYNC after the longest READ is that far ahead. */
	bool is_new = ahead < PSN_HALF || (ahead == PSN_HALF && packet->properties & IS_RESYNC);

	if (is_new)
		responder->envelope.dest_qp = packet->source_qp;
	if (packet->properties & IS_RESYNC && is_new) {
		take_resync(eec, ahead);
	} else if (responder->fault) {
		responder->reply = responder->fault == &not_ready ? REPLY_RNR_NAK : REPLY_FATAL_NAK;
	} else if (packet->properties & IS_RESYNC) {
		qp_count(eec, COUNT_rx_duplicates);
		qp_renew_ack(eec);
	} else {
		take_in_sequence(eec, packet);
	}
}
