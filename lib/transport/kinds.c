/* SPDX-License-Identifier: BSD-3-Clause */
/* What each kind of QP is made of. */
#include <errno.h>
#include <stdlib.h>

#include "transport/internal.h"

struct completion_queue no_cq;

static const struct {
	const struct service_ops *ops;
	uint8_t service;
	bool borrows;
} kinds[QP_KINDS] = {
	[QP_RC] = { NULL, SERVICE_RC, false },
	[QP_UC] = { NULL, SERVICE_UC, false },
	[QP_UD] = { NULL, SERVICE_UD, false },
	[QP_RAW_IPV6] = { NULL, SERVICE_NONE, false },
	[QP_RAW_ETHERTYPE] = { NULL, SERVICE_NONE, false },
	[QP_RD] = { &rd_ops, SERVICE_NONE, false },
	[QP_EEC] = { &eec_ops, SERVICE_RD, true },
	[QP_XRC_INITIATOR] = { NULL, SERVICE_XRC, false },
	[QP_XRC_TARGET] = { &xrc_target_ops, SERVICE_XRC, true },
	[QP_XRC_SRQ] = { &xrc_srq_ops, SERVICE_RELAY, false },
	[QP_STAND_IN] = { &stand_in_ops, SERVICE_RELAY, true },
	[QP_SRD] = { &srd_ops, SERVICE_SRD, false },
};

static int make_queue(struct work_queue *wq, struct completion_queue *cq, uint32_t depth,
		      size_t size, bool one_poster)
{
	wq->cq = cq ? cq : &no_cq;
	return depth ? wq_init(wq, wq->cq, depth, size, one_poster) : 0;
}

int qp_init(struct qp *qp, enum qp_kind kind, const struct qp_shape *shape)
{
	struct qp_shape own = *shape;

	qp->kind = kind;
	qp->service = kinds[kind].service;
	qp->ops = kinds[kind].ops;
	qp->receiver = qp;
	connection_stop_timers(&qp->conn);
	if (kinds[kind].borrows) {
		own.recv_depth = 1;
		own.recv_size = recv_wqe_size(MAX_SGE);
	}
	if (kind == QP_EEC) {
		own.send_depth = 1;
		own.send_size = sizeof(struct send_wqe);
	}
	if (make_queue(&qp->sq, own.send_cq, own.send_depth, own.send_size, own.one_poster) ||
	    make_queue(&qp->rq, own.recv_cq, own.recv_depth, own.recv_size, own.one_poster))
		return -ENOMEM;
	if (kind == QP_EEC) {
		TAILQ_INIT(&qp->eec.waiting);
		qp->eec.resync = wq_slot(&qp->sq, 0);
	}
	return kind == QP_SRD ? srd_init(qp) : 0;
}

void qp_fini(struct qp *qp)
{
	if (qp->kind == QP_SRD)
		srd_fini(qp);
	wq_fini(&qp->sq);
	wq_fini(&qp->rq);
	free(qp->journal);
}

void qp_start_life(struct qp *qp, uint64_t now, uint64_t random)
{
	if (qp->kind == QP_SRD)
		srd_start_life(qp, now, random);
	else if (qp->kind == QP_XRC_TARGET)
		qp->relay.connection = qp->has_lived ? qp->relay.connection + 1 : (uint32_t)random;
	qp->has_lived = true;
}

void qp_join_group(struct qp *qp, struct qp_group *group)
{
	qp->group = group;
	if (kinds[qp->kind].borrows)
		LIST_INSERT_HEAD(&group->borrowers, qp, in_group);
	else
		LIST_INSERT_HEAD(&group->lenders, qp, in_group);
}

void qp_leave_group(struct qp *qp)
{
	LIST_REMOVE(qp, in_group);
}
