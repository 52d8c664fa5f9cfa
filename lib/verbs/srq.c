/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#include <stdlib.h>

#include "memory/sgl.h"
#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/qp_rules.h"

static struct dpv_srq *new_srq(struct dpv_pd *pd, const struct dpv_srq_attr *attr, void *context)
{
	struct dpv_srq *srq = aligned_alloc(alignof(struct dpv_srq), sizeof(*srq));

	if (!srq)
		return NULL;
	*srq = (struct dpv_srq){
		.queue.limit = attr->srq_limit,
		.pd = pd,
		.context = context,
		.max_sge = attr->max_sge,
	};
	if (!wq_init(&srq->queue.wq, NULL, attr->max_wr, recv_wqe_size(attr->max_sge),
		     pd->device->single_threaded))
		return srq;
	free(srq);
	return NULL;
}

static int check_xrc(const struct dpv_pd *pd, const struct dpv_srq_init_attr *attr)
{
	if (!attr->xrcd != !attr->cq)
		return fail(EINVAL, "an XRC SRQ needs both xrcd and cq, and any other neither");
	if (attr->xrcd &&
	    (attr->xrcd->domain.device != pd->device || attr->cq->device != pd->device))
		return fail(EINVAL, "an SRQ's xrcd and cq must be of the same device as its PD");
	return 0;
}

static struct dpv_srq *join_xrcd(struct dpv_srq *srq, const struct dpv_srq_init_attr *attr)
{
	const struct dpv_qp_init_attr init = {
		.qp_type = QPT_XRC_SRQ, .recv_cq = attr->cq, .srq = srq, .xrcd = attr->xrcd
	};
	int error;

	srq->xrc = qp_create(srq->pd->device, srq->pd, &init);
	if (srq->xrc)
		return srq;
	error = errno;
	dpv_destroy_srq(srq);
	errno = error;
	return NULL;
}

struct dpv_srq *dpv_create_srq(struct dpv_pd *pd, const struct dpv_srq_init_attr *attr)
{
	static const struct dpv_srq_init_attr defaults;
	struct dpv_srq_attr sizes;
	struct dpv_srq *srq;

	if (!attr)
		attr = &defaults;
	if (MISSING(pd) || DIRTY(attr->reserved) || DIRTY(attr->attr.reserved) ||
	    is_inherited(pd->device) || check_xrc(pd, attr))
		return NULL;
	sizes = attr->attr;
	if (!settle_size(&sizes.max_wr, "max_wr", DEFAULT_WR, MAX_QP_WR) ||
	    !settle_size(&sizes.max_sge, "max_sge", DEFAULT_SGE, MAX_SGE) ||
	    check_range("srq_limit", sizes.srq_limit, 0, sizes.max_wr))
		return NULL;
	srq = new_srq(pd, &sizes, attr->srq_context);
	if (!srq)
		return fail_null(ENOMEM, "there is no memory for an SRQ of that size");
	device_lock(pd->device);
	event_source_init(&srq->queue.events, &pd->device->crew.workers->notifier, srq);
	pd->users++;
	device_unlock(pd->device);
	return attr->xrcd ? join_xrcd(srq, attr) : srq;
}

int dpv_destroy_srq(struct dpv_srq *srq)
{
	struct dpv_device *device;
	uint32_t users;

	if (MISSING(srq))
		return -EINVAL;
	device = srq->pd->device;
	if (is_inherited(device))
		return 0;
	if (srq->xrc)
		dpv_destroy_qp(srq->xrc);
	device_lock(device);
	users = srq->users;
	if (!users) {
		event_source_fini(&srq->queue.events);
		srq->pd->users--;
	}
	device_unlock(device);
	if (users)
		return fail(EBUSY, "the SRQ still serves %u QPs", users);
	wq_fini(&srq->queue.wq);
	free(srq);
	return 0;
}

int dpv_modify_srq(struct dpv_srq *srq, const struct dpv_srq_attr *attr, unsigned int mask)
{
	unsigned int unknown = mask & ~(DPV_SRQ_MAX_WR | DPV_SRQ_LIMIT);

	if (MISSING(srq) || MISSING(attr) || is_inherited(srq->pd->device))
		return -errno;
	if (unknown)
		return fail(EINVAL, "the attribute mask's bits %#x are not supported", unknown);
	if (mask & DPV_SRQ_MAX_WR)
		return fail(EOPNOTSUPP, "an SRQ cannot be resized");
	if (!mask)
		return 0;
	if (check_range("srq_limit", attr->srq_limit, 0, srq->queue.wq.depth))
		return -EINVAL;
	device_lock(srq->pd->device);
	srq->queue.limit = attr->srq_limit;
	device_unlock(srq->pd->device);
	return 0;
}

int dpv_query_srq(struct dpv_srq *srq, struct dpv_srq_attr *attr)
{
	if (MISSING(srq) || MISSING(attr) || is_inherited(srq->pd->device))
		return -errno;
	device_lock(srq->pd->device);
	*attr = (struct dpv_srq_attr){
		.max_wr = srq->queue.wq.depth,
		.max_sge = srq->max_sge,
		.srq_limit = srq->queue.limit,
	};
	device_unlock(srq->pd->device);
	return 0;
}

uint32_t dpv_srq_num(const struct dpv_srq *srq)
{
	return srq ? dpv_qp_num(srq->xrc) : 0;
}

void *dpv_srq_context(const struct dpv_srq *srq)
{
	return srq ? srq->context : NULL;
}
