/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying queue pairs. */
#include <stdlib.h>

#include <rte_common.h>

#include "memory/sgl.h"
#include "verbs/args.h"
#include "verbs/objects.h"

enum { DEFAULT_WR = 128, DEFAULT_SGE = 1, DEFAULT_INLINE = 64 };

static bool settle_size(uint32_t *size, const char *name, uint32_t fallback, uint32_t limit)
{
	if (!*size)
		*size = fallback;
	if (*size > limit)
		error_set(EINVAL, "%s is %u, and the limit is %u", name, *size, limit);
	return *size <= limit;
}

static bool settle_cap(struct dpv_qp_cap *cap)
{
	return settle_size(&cap->max_send_wr, "max_send_wr", DEFAULT_WR, MAX_QP_WR) &&
	       settle_size(&cap->max_recv_wr, "max_recv_wr", DEFAULT_WR, MAX_QP_WR) &&
	       settle_size(&cap->max_send_sge, "max_send_sge", DEFAULT_SGE, MAX_SGE) &&
	       settle_size(&cap->max_recv_sge, "max_recv_sge", DEFAULT_SGE, MAX_SGE) &&
	       settle_size(&cap->max_inline_data, "max_inline_data", DEFAULT_INLINE, MAX_INLINE);
}

static int check_init_attr(const struct dpv_pd *pd, const struct dpv_qp_init_attr *attr)
{
	if (attr->qp_type && attr->qp_type != DPV_QPT_RC)
		return fail(EOPNOTSUPP, "qp_type is %d, and only DPV_QPT_RC is supported",
			    attr->qp_type);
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
	size_t recv_size = sizeof(struct recv_wqe) + cap->max_recv_sge * sizeof(struct dpv_sge);

	if (wq_init(&qp->wqp.qp.sq, &qp->send_cq->queue, cap->max_send_wr, send_size, one_poster))
		return -ENOMEM;
	return wq_init(&qp->wqp.qp.rq, &qp->recv_cq->queue, cap->max_recv_wr, recv_size,
		       one_poster);
}

static struct dpv_qp *new_qp(struct dpv_pd *pd, const struct dpv_qp_init_attr *attr,
			     const struct dpv_qp_cap *cap)
{
	struct dpv_qp *qp = aligned_alloc(alignof(struct dpv_qp), sizeof(*qp));

	if (!qp)
		return NULL;
	*qp = (struct dpv_qp){
		.wqp.qp.domain = { .keys = &pd->device->keys, .pd = pd },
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
}

/* False if no number is free. */
static bool attach(struct dpv_device *device, struct dpv_qp *qp)
{
	uint32_t num;

	pthread_mutex_lock(&device->lock);
	num = qp->wqp.qp.num = id_pool_take(&device->qp_nums);
	if (num) {
		count_as_user(qp, 1);
		worker_lock(&device->worker);
		worker_attach(&device->worker, &qp->wqp);
		qp_reset_attr(qp);
		worker_unlock(&device->worker);
	}
	pthread_mutex_unlock(&device->lock);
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
	if (check_init_attr(pd, attr) || !settle_cap(&cap))
		return NULL;
	qp = new_qp(pd, attr, &cap);
	if (!qp)
		return fail_null(ENOMEM, "there is no memory for a QP with queues of that size");
	if (attach(pd->device, qp))
		return qp;
	free_qp(qp);
	return fail_null(ENOSPC, "the device already has %d QPs, which is its limit",
			 QP_NUMS - FIRST_QP_NUM);
}

int dpv_destroy_qp(struct dpv_qp *qp)
{
	struct dpv_device *device;

	if (MISSING(qp))
		return -EINVAL;
	if (is_inherited(qp->device))
		return 0;
	device = qp->device;
	pthread_mutex_lock(&device->lock);
	worker_lock(&device->worker);
	worker_detach(&device->worker, &qp->wqp);
	worker_unlock(&device->worker);
	id_pool_return(&device->qp_nums, qp->wqp.qp.num);
	count_as_user(qp, -1);
	pthread_mutex_unlock(&device->lock);
	free_qp(qp);
	return 0;
}

uint32_t dpv_qp_num(const struct dpv_qp *qp)
{
	return qp ? qp->wqp.qp.num : 0;
}

const char *dpv_qp_error(const struct dpv_qp *qp)
{
	return qp && qp_state(&qp->wqp.qp) == DPV_QPS_ERR ? qp->wqp.qp.error : NULL;
}
