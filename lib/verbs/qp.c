/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying queue pairs. */
#include <stdlib.h>

#include <rte_common.h>

#include "memory/sgl.h"
#include "verbs/args.h"
#include "verbs/objects.h"

enum { DEFAULT_INLINE = 64 };

static const uint8_t services[] = {
	[DPV_QPT_RC] = SERVICE_RC,
	[DPV_QPT_UC] = SERVICE_UC,
	[DPV_QPT_UD] = SERVICE_UD,
};

static bool settle_cap(struct dpv_qp_cap *cap, bool has_srq)
{
	if (has_srq)
		cap->max_recv_wr = cap->max_recv_sge = 0;
	else if (!settle_size(&cap->max_recv_wr, "max_recv_wr", DEFAULT_WR, MAX_QP_WR) ||
		 !settle_size(&cap->max_recv_sge, "max_recv_sge", DEFAULT_SGE, MAX_SGE))
		return false;
	return settle_size(&cap->max_send_wr, "max_send_wr", DEFAULT_WR, MAX_QP_WR) &&
	       settle_size(&cap->max_send_sge, "max_send_sge", DEFAULT_SGE, MAX_SGE) &&
	       settle_size(&cap->max_inline_data, "max_inline_data", DEFAULT_INLINE, MAX_INLINE);
}

static int check_init_attr(const struct dpv_pd *pd, const struct dpv_qp_init_attr *attr)
{
	if (pd->device->is_shared)
		return fail(EOPNOTSUPP, "a device that shares its port has no QPs of its own");
	if (attr->qp_type && (attr->qp_type < DPV_QPT_RC || attr->qp_type > DPV_QPT_UD))
		return fail(EOPNOTSUPP, "qp_type is %d, and only RC, UC and UD are supported",
			    attr->qp_type);
	if (attr->srq && attr->srq->pd->device != pd->device)
		return fail(EINVAL, "a QP's SRQ must be of the same device as its PD");
	if (attr->flags & ~DPV_QP_SINGLE_THREADED)
		return fail(EINVAL, "the QP flags %#x are unknown",
			    attr->flags & ~DPV_QP_SINGLE_THREADED);
	if (attr->send_cq->device != pd->device ||
	    (attr->recv_cq && attr->recv_cq->device != pd->device))
		return fail(EINVAL,
			    "a QP's completion queues must be of the same device as its PD");
	return 0;
}

static void free_qp(struct dpv_qp *qp)
{
	wq_fini(&qp->wqp.qp.sq);
	wq_fini(&qp->wqp.qp.rq);
	free(qp);
}

static int make_queues(struct dpv_qp *qp, bool one_poster)
{
	const struct dpv_qp_cap *cap = &qp->cap;
	size_t send_size =
		sizeof(struct send_wqe) +
		RTE_MAX(cap->max_send_sge * sizeof(struct dpv_sge), (size_t)cap->max_inline_data);
	size_t recv_size = recv_wqe_size(qp->srq ? qp->srq->max_sge : cap->max_recv_sge);

	if (wq_init(&qp->wqp.qp.sq, &qp->send_cq->queue, cap->max_send_wr, send_size, one_poster))
		return -ENOMEM;
	return wq_init(&qp->wqp.qp.rq, &qp->recv_cq->queue, qp->srq ? 1 : cap->max_recv_wr,
		       recv_size, one_poster);
}

static struct dpv_qp *new_qp(struct dpv_pd *pd, const struct dpv_qp_init_attr *attr,
			     const struct dpv_qp_cap *cap)
{
	static _Atomic uint64_t qps_ever;
	struct dpv_qp *qp = aligned_alloc(alignof(struct dpv_qp), sizeof(*qp));
	enum dpv_qp_type type = attr->qp_type ? attr->qp_type : DPV_QPT_RC;
	const struct key_table *keys = &pd->device->keys;

	if (!qp)
		return NULL;
	*qp = (struct dpv_qp){
		.wqp.qp = {
			.service = services[type],
			.domain = { .keys = keys, .pd = pd, .qp = ++qps_ever },
			.recv_domain = { .keys = keys, .pd = attr->srq ? attr->srq->pd : pd },
			.srq = attr->srq ? &attr->srq->queue : NULL,
		},
		.type = type,
		.flags = attr->flags,
		.context = attr->qp_context,
		.srq = attr->srq,
		.device = pd->device,
		.pd = pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq ? attr->recv_cq : attr->send_cq,
		.cap = *cap,
		.forced_flags = attr->sq_sig_all ? DPV_SEND_SIGNALED : 0,
	};
	if (make_queues(qp, pd->device->single_threaded || attr->flags & DPV_QP_SINGLE_THREADED) ==
	    0)
		return qp;
	free_qp(qp);
	return NULL;
}

static void count_as_user(const struct dpv_qp *qp, int change)
{
	qp->pd->users += change;
	qp->send_cq->users += change;
	qp->recv_cq->users += change;
	if (qp->srq)
		qp->srq->users += change;
}

/* False if no number is free. */
static bool attach(struct dpv_device *device, struct dpv_qp *qp)
{
	uint32_t num;

	device_lock(device);
	num = id_pool_take(&device->qp_nums);
	qp->wqp.qp.num = device->crew.qp_base | num;
	if (num) {
		worker_attach(qp_place(qp), &qp->wqp, qp);
		qp_reset_attr(qp);
		count_as_user(qp, 1);
		LIST_INSERT_HEAD(&device->qps, qp, in_device);
		if (qp->type == DPV_QPT_UD)
			LIST_INSERT_HEAD(&qp->pd->datagram_qps, qp, in_pd);
	}
	device_unlock(device);
	return num;
}

struct dpv_qp *dpv_create_qp(struct dpv_pd *pd, const struct dpv_qp_init_attr *attr)
{
	struct dpv_qp_cap cap;
	struct dpv_qp *qp;

	if (MISSING(pd) || MISSING(attr) || MISSING(attr->send_cq) || DIRTY(attr->reserved) ||
	    DIRTY(attr->cap.reserved) || is_inherited(pd->device))
		return NULL;
	cap = attr->cap;
	if (check_init_attr(pd, attr) || !settle_cap(&cap, attr->srq))
		return NULL;
	qp = new_qp(pd, attr, &cap);
	if (!qp)
		return fail_null(ENOMEM, "there is no memory for a QP with queues of that size");
	if (attach(pd->device, qp))
		return qp;
	free_qp(qp);
	return fail_null(ENOSPC, "the device already has %d QPs, which is its limit",
			 END_QP_NUM - FIRST_QP_NUM);
}

int dpv_destroy_qp(struct dpv_qp *qp)
{
	struct dpv_device *device;

	if (MISSING(qp))
		return -EINVAL;
	if (is_inherited(qp->device))
		return 0;
	if (qp->wqp.groups)
		return fail(EBUSY, "the QP is still attached to %u multicast groups",
			    qp->wqp.groups);
	device = qp->device;
	device_lock(device);
	worker_detach(&qp->wqp);
	LIST_REMOVE(qp, in_device);
	id_pool_return(&device->qp_nums, qp_index(&device->crew, qp->wqp.qp.num));
	if (qp->cm_id)
		qp->cm_id->qp = NULL;
	count_as_user(qp, -1);
	if (qp->type == DPV_QPT_UD)
		LIST_REMOVE(qp, in_pd);
	device_unlock(device);
	free_qp(qp);
	return 0;
}

int dpv_query_qp_init_attr(struct dpv_qp *qp, struct dpv_qp_init_attr *attr)
{
	if (MISSING(qp) || MISSING(attr) || is_inherited(qp->device))
		return -errno;
	*attr = (struct dpv_qp_init_attr){
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.cap = qp->cap,
		.qp_type = qp->type,
		.sq_sig_all = qp->forced_flags != 0,
		.flags = qp->flags,
		.srq = qp->srq,
		.qp_context = qp->context,
	};
	return 0;
}

void *dpv_qp_context(const struct dpv_qp *qp)
{
	return qp ? qp->context : NULL;
}

uint32_t dpv_qp_num(const struct dpv_qp *qp)
{
	return qp ? qp->wqp.qp.num : 0;
}

unsigned int dpv_qp_worker(const struct dpv_qp *qp)
{
	return qp ? worker_of(&qp->wqp)->index : 0;
}

const char *dpv_qp_error(const struct dpv_qp *qp)
{
	return qp && qp_has_failed(&qp->wqp.qp) ? qp->wqp.qp.error : NULL;
}
