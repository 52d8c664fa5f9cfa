/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. */
#include <stdlib.h>

#include <rte_common.h>

#include "verbs/args.h"
#include "verbs/cq.h"

enum { DEFAULT_CQE = 1024, COMPLETIONS_PER_STEP = 32 };

struct dpv_cq *dpv_create_cq(struct dpv_device *device, const struct dpv_cq_init_attr *attr)
{
	static const struct dpv_cq_init_attr defaults;
	struct dpv_cq *cq;

	if (!attr)
		attr = &defaults;
	if (MISSING(device) || DIRTY(attr->reserved) || is_inherited(device))
		return NULL;
	if (attr->cqe > MAX_CQE)
		return fail_null(EINVAL, "cqe is %u, and the limit is %d", attr->cqe, MAX_CQE);
	if (attr->flags & ~DPV_CQ_SINGLE_THREADED)
		return fail_null(EINVAL, "the CQ flags %#x are unknown",
				 attr->flags & ~DPV_CQ_SINGLE_THREADED);
	cq = aligned_alloc(alignof(struct dpv_cq), sizeof(*cq));
	if (!cq || cq_init(&cq->queue, attr->cqe ? attr->cqe : DEFAULT_CQE,
			   device->single_threaded || attr->flags & DPV_CQ_SINGLE_THREADED)) {
		free(cq);
		return fail_null(ENOMEM, "there is no memory for a completion queue");
	}
	cq->device = device;
	cq->users = 0;
	device_add_user(device);
	return cq;
}

int dpv_destroy_cq(struct dpv_cq *cq)
{
	uint32_t users;

	if (MISSING(cq))
		return -EINVAL;
	if (is_inherited(cq->device))
		return 0;
	users = device_remove_user(cq->device, &cq->users);
	if (users)
		return fail(EBUSY, "the completion queue still serves %u send and receive queues",
			    users);
	cq_fini(&cq->queue);
	free(cq);
	return 0;
}

int dpv_poll_cq(struct dpv_cq *cq, int max, struct dpv_wc *wc)
{
	struct worker *worker;
	bool overflowed;
	uint32_t count;

	if (MISSING(cq) || MISSING(wc) || is_inherited(cq->device))
		return -errno;
	if (unlikely(max <= 0))
		return max ? fail(EINVAL, "dpv_poll_cq: max is negative") : 0;
	worker = &cq->device->worker;
	count = cq_take(&cq->queue, (uint32_t)max, wc);
	if (count) {
		/* Working through a backlog must not leave the peer without answers. */
		if (cq_tail(&cq->queue) % COMPLETIONS_PER_STEP < count)
			worker_poll(worker);
		return (int)count;
	}
	worker_poll(worker);
	/* Read first, so that the error follows every completion that the CQ did take. */
	overflowed = cq_overflowed(&cq->queue);
	count = cq_take(&cq->queue, (uint32_t)max, wc);
	if (unlikely(overflowed) && !count)
		return fail(EOVERFLOW,
			    "the completion queue overflowed its %u entries, and completions "
			    "were lost: make it as deep as the queues that it serves",
			    cq->queue.depth);
	return (int)count;
}

const char *dpv_wc_status_str(enum dpv_wc_status status)
{
#define NAME(status) [DPV_WC_##status] = #status
	static const char *const names[] = {
		NAME(SUCCESS),         NAME(LOC_LEN_ERR),       NAME(LOC_PROT_ERR),
		NAME(WR_FLUSH_ERR),    NAME(BAD_RESP_ERR),      NAME(LOC_ACCESS_ERR),
		NAME(REM_INV_REQ_ERR), NAME(REM_ACCESS_ERR),    NAME(REM_OP_ERR),
		NAME(RETRY_EXC_ERR),   NAME(RNR_RETRY_EXC_ERR), NAME(LOC_QP_OP_ERR),
		NAME(MW_BIND_ERR),
	};
#undef NAME

	return (size_t)status < RTE_DIM(names) && names[status] ? names[status] : "UNKNOWN";
}
