/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker/status.h"

#include "worker/internal.h"

/* For so long, a caller that takes no step may only be busy. */
#define NEGLECT (100 * MSEC)

const struct wait_text wait_texts[WAIT_COUNT] = {
#define X(name, sentence) { #name, sentence },
	WAITS(X)
#undef X
};

const char *qp_state_name(enum dpv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return names[state];
}

static const char *const type_names[QP_KINDS] = {
	[QP_RC] = "RC",
	[QP_UC] = "UC",
	[QP_UD] = "UD",
	[QP_RAW_IPV6] = "RAW_IPV6",
	[QP_RAW_ETHERTYPE] = "RAW_ETHERTYPE",
	[QP_RD] = "RD",
	[QP_EEC] = "EEC",
	[QP_XRC_INITIATOR] = "XRC_SEND",
	[QP_XRC_TARGET] = "XRC_RECV",
	[QP_XRC_SRQ] = "XRC_SRQ",
	[QP_STAND_IN] = "XRC_RECV",
	[QP_SRD] = "SRD",
};

static bool lacks_mac(const struct worker_qp *wqp)
{
	const struct qp *qp = &wqp->qp;

	return wqp->patient_until && wq_oldest(&qp->sq) && (!wqp->next_hop || !wqp->next_hop->mac);
}

static enum wait find_wait(const struct worker_qp *wqp, uint64_t now)
{
	const struct worker *worker = worker_of(wqp);
	enum wait wait = qp_wait(&wqp->qp);

	if (wait == WAIT_connect || wait == WAIT_reset || wait == WAIT_resume)
		return wait;
	/* Even an idle QP: its peer's requests may be lying in the port. */
	if (worker->mode == DPV_PROGRESS_CALLER && !worker->waiters &&
	    now > worker->stepped_at + NEGLECT)
		return WAIT_progress;
	if (wq_oldest(&wqp->qp.sq) &&
	    (worker->outbox.refused_since != NEVER || !worker->crew->link_is_up))
		return WAIT_link;
	return lacks_mac(wqp) ? WAIT_neighbour : wait;
}

void qp_take_status(const struct worker_qp *wqp, struct qp_status *status, struct journal *journal)
{
	const struct qp *qp = &wqp->qp;
	const struct path *path = &qp->conn.path;
	uint64_t now = crew_now(worker_of(wqp)->crew);

	*status = (struct qp_status){
		.num = qp->num,
		.worker = worker_of(wqp)->index,
		.type = type_names[qp->kind],
		.state = qp_state_name(qp_state(qp)),
		.error = qp_has_failed(qp) ? qp->error : NULL,
		.wait = find_wait(wqp, now),
		.has_peer = wqp->next_hop,
		.peer_ip = path->peer_ip,
		.peer_qp = qp->kind == QP_EEC ? qp->conn.responder.envelope.context
					      : template_dest_qp(&path->headers),
		.mtu = path->mtu,
		.sends = wq_count(&qp->sq),
		.receives = wq_count(qp->srq ? &qp->srq->wq : &qp->rq),
		.psns = qp_psns(qp),
		.taken_at = now,
	};
	qp_get_counts(qp, status->counts);
	if (journal)
		*journal = qp->journal ? *qp->journal : (struct journal){ 0 };
}
