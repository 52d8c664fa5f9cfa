/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An RD QP. It has no connection: its oldest send queues for the EE context that it names, which
 * runs it in place. Of its requester it uses only the queue indexes and the wait after an RNR NAK.
 */
#include "transport/internal.h"

/* Packets go to the context that their RDETH names, so only a stray one comes here. */
static void rd_receive(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
		       uint64_t now)
{
	(void)packet, (void)supply, (void)now;
	qp_count(qp, COUNT_rx_wrong_service);
}

static bool rd_has_work(const struct qp *qp)
{
	return !qp->rd.eec && qp_is_requesting(qp) && requester_has_work(qp);
}

static void queue_for_context(struct qp *qp)
{
	struct qp *eec = qp->site->find(qp, qp->rd.to.eec_num);

	if (!eec || eec->kind != QP_EEC)
		requester_fail(qp, DPV_WC_INV_EECN_ERR, "a send's eec_num names no EE context");
	else if (eec->group != qp->group)
		requester_fail(qp, DPV_WC_LOC_RDD_VIOL_ERR,
			       "a send names an EE context of another RD domain");
	else if (!qp_is_requesting(eec))
		requester_fail(qp, DPV_WC_INV_EEC_STATE_ERR,
			       "a send names an EE context that is not in RTS");
	else
		eec_enlist(eec, qp);
}

static void rd_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;

	(void)supply, (void)now;
	while (rd_has_work(qp)) {
		const struct send_wqe *wqe = wq_oldest(&qp->sq);

		if (wqe_is(wqe, WR_LOCAL)) {
			requester_run_locals(qp);
			continue;
		}
		if (!qp_is_sending(qp)) {
			qp->rd.to = wqe->rd;
			requester->unstarted++;
			requester->rnr_retries = 0;
		}
		queue_for_context(qp);
	}
}

static void rd_stop(struct qp *qp)
{
	if (qp->rd.eec)
		eec_withdraw(qp);
	qp->conn.requester.rnr_wait = qp->conn.requester.is_refused = false;
	qp->conn.requester.deadline = NEVER;
	if (!qp_is_receiving(qp))
		qp_recall(qp);
}

const struct service_ops rd_ops = {
	.receive = rd_receive,
	.has_work = rd_has_work,
	.transmit = rd_transmit,
	.stop = rd_stop,
};
