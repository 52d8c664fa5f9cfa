/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/wait.h"

#include "transport/srd/srd.h"

static enum wait srd_wait(const struct qp *qp)
{
	const struct srd *srd = qp->srd;
	enum wait wait = WAIT_nothing;

	if (srd->is_refusing && !rq_peek(qp))
		return WAIT_receive;
	for (uint32_t i = 0; i < srd->operations_made; i++) {
		const struct flow *flow = srd->operations[i].flow;

		if (!flow)
			continue;
		if (flow->refusals)
			return WAIT_peer_receive;
		if (flow->silences)
			return flow->in_flight || flow->lost ? WAIT_retry : WAIT_neighbour;
		wait = WAIT_ack;
	}
	return wait;
}

/* Why the requester, with packets outstanding, sends no more. */
static enum wait sending_wait(const struct qp *qp)
{
	const struct requester *requester = &qp->conn.requester;
	const struct send_wqe *next = wq_peek(&qp->sq, requester->current);

	if (requester->retries || requester->recovery.repair)
		return WAIT_retry;
	if (!next)
		return WAIT_ack;
	if (requester->psn - requester->unacked >= cwnd_packets(&requester->cwnd))
		return WAIT_window;
	if (requester->current != requester->unstarted)
		return WAIT_ack;
	if (wqe_is(next, WR_LOCAL) || (next->flags & DPV_SEND_FENCE && requester->rd_atomics))
		return WAIT_fence;
	if (wqe_is(next, WR_RD_ATOMIC) && requester->rd_atomics >= requester->max_rd_atomic)
		return WAIT_read_limit;
	return WAIT_ack;
}

static enum wait connection_wait(const struct qp *qp)
{
	const struct requester *requester = &qp->conn.requester;
	const struct responder *responder = &qp->conn.responder;

	/* Between two RNR NAKs, the request is on its way again. */
	if (requester->is_refused)
		return WAIT_peer_receive;
	if (qp->kind == QP_RD)
		return qp->rd.eec ? WAIT_context : WAIT_nothing;
	if (responder->is_refusing && !rq_peek(qp))
		return WAIT_receive;
	if (qp->conn.paced_until != NEVER)
		return WAIT_rate_limit;
	if (qp_is_reliable(qp) && requester->unacked != requester->high)
		return sending_wait(qp);
	return early_first(&responder->early) ? WAIT_gap : WAIT_nothing;
}

enum wait qp_wait(const struct qp *qp)
{
	enum wait wait;

	if (qp_has_failed(qp))
		return WAIT_reset;
	if (!qp_is_receiving(qp))
		return WAIT_connect;
	wait = qp->kind == QP_SRD ? srd_wait(qp) : connection_wait(qp);
	if (wait == WAIT_nothing && qp_state(qp) == DPV_QPS_SQD && wq_oldest(&qp->sq))
		return WAIT_resume;
	return wait;
}
