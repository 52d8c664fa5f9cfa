/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. */
#include <stdlib.h>

#include <rte_common.h>

#include "verbs/args.h"
#include "verbs/cq.h"

enum { DEFAULT_CQE = 1024, COMPLETIONS_PER_STEP = 32 };

static int check_attr(const struct dpv_device *device, const struct dpv_cq_init_attr *attr)
{
	if (attr->flags & ~DPV_CQ_SINGLE_THREADED)
		return fail(EINVAL, "the CQ flags %#x are unknown",
			    attr->flags & ~DPV_CQ_SINGLE_THREADED);
	if (attr->channel && attr->callback)
		return fail(EINVAL, "a CQ may have a channel or a callback, but not both");
	if (attr->channel && attr->channel->base.device != device)
		return fail(EINVAL, "the channel belongs to another device");
	if (attr->callback && device->single_threaded)
		return fail(EINVAL, "a callback runs on a thread of its own, and the device is "
				    "single-threaded");
	return 0;
}

static struct mailbox *mailbox_of(struct dpv_cq *cq)
{
	if (cq->attr.callback)
		return &cq->device->callbacks.mailbox;
	return cq->attr.channel ? &cq->attr.channel->base.mailbox : NULL;
}

/* Count a CQ as a user of its device and its channel, or with -1 uncount it. */
static void count_cq(const struct dpv_cq *cq, int change)
{
	pthread_mutex_lock(&cq->device->lock);
	cq->device->users += change;
	if (cq->attr.channel)
		cq->attr.channel->base.users += change;
	pthread_mutex_unlock(&cq->device->lock);
}

struct dpv_cq *dpv_create_cq(struct dpv_device *device, const struct dpv_cq_init_attr *attr)
{
	static const struct dpv_cq_init_attr defaults;
	struct dpv_cq *cq;
	uint32_t cqe;

	if (!attr)
		attr = &defaults;
	cqe = attr->cqe;
	if (MISSING(device) || DIRTY(attr->reserved) || is_inherited(device) ||
	    !settle_size(&cqe, "cqe", DEFAULT_CQE, MAX_CQE) || check_attr(device, attr) ||
	    (attr->callback && callbacks_start(device)))
		return NULL;
	cq = aligned_alloc(alignof(struct dpv_cq), sizeof(*cq));
	if (!cq || cq_init(&cq->queue, cqe,
			   device->single_threaded || attr->flags & DPV_CQ_SINGLE_THREADED)) {
		free(cq);
		return fail_null(ENOMEM, "there is no memory for a completion queue");
	}
	cq->device = device;
	cq->worker = device->crew.workers;
	cq->users = 0;
	cq->attr = *attr;
	trigger_init(&cq->queue.trigger, &cq->worker->notifier.triggers, mailbox_of(cq));
	event_source_init(&cq->queue.events, &cq->worker->notifier, cq);
	count_cq(cq, 1);
	return cq;
}

/* With no QP left, nothing fires or raises any more once the role has been free. */
static void silence(struct dpv_cq *cq)
{
	struct trigger *trigger = &cq->queue.trigger;

	crew_lock(&cq->device->crew);
	event_source_fini(&cq->queue.events);
	crew_unlock(&cq->device->crew);
	if (!trigger->mailbox)
		return;
	pthread_mutex_lock(&trigger->mailbox->lock);
	trigger_withdraw(trigger);
	if (cq->attr.callback)
		callbacks_await(&cq->device->callbacks, trigger);
	pthread_mutex_unlock(&trigger->mailbox->lock);
}

int dpv_destroy_cq(struct dpv_cq *cq)
{
	uint32_t users;

	if (MISSING(cq))
		return -EINVAL;
	if (is_inherited(cq->device))
		return 0;
	pthread_mutex_lock(&cq->device->lock);
	users = cq->users;
	pthread_mutex_unlock(&cq->device->lock);
	if (users)
		return fail(EBUSY, "the completion queue still serves %u send and receive queues",
			    users);
	silence(cq);
	count_cq(cq, -1);
	cq_fini(&cq->queue);
	free(cq);
	return 0;
}

int dpv_query_cq(struct dpv_cq *cq, struct dpv_cq_init_attr *attr)
{
	if (MISSING(cq) || MISSING(attr) || is_inherited(cq->device))
		return -errno;
	*attr = cq->attr;
	crew_lock(&cq->device->crew);
	attr->cqe = cq->queue.depth;
	crew_unlock(&cq->device->crew);
	return 0;
}

void *dpv_cq_context(const struct dpv_cq *cq)
{
	return cq ? cq->attr.cq_context : NULL;
}

static int resize(struct completion_queue *queue, uint32_t cqe)
{
	uint32_t held = (uint32_t)(cq_head(queue) - cq_tail(queue));

	if (cq_overflowed(queue))
		return fail(EOVERFLOW, "the completion queue has overflowed, which is for good");
	if (cqe < held)
		return fail(EINVAL, "cqe is %u, and the queue holds %u completions", cqe, held);
	if (cq_resize(queue, cqe))
		return fail(ENOMEM, "there is no memory for %u completions", cqe);
	return 0;
}

int dpv_resize_cq(struct dpv_cq *cq, uint32_t cqe)
{
	int error;

	if (MISSING(cq) || is_inherited(cq->device))
		return -errno;
	if (check_range("cqe", cqe, 1, MAX_CQE))
		return -EINVAL;
	crew_lock(&cq->device->crew);
	error = resize(&cq->queue, cqe);
	crew_unlock(&cq->device->crew);
	return error;
}

int dpv_req_notify_cq(struct dpv_cq *cq, int solicited_only)
{
	if (MISSING(cq) || is_inherited(cq->device))
		return -errno;
	if (!cq->queue.trigger.mailbox)
		return fail(EINVAL, "the completion queue has neither a channel nor a callback");
	trigger_arm(&cq->queue.trigger, solicited_only ? URGENT_COMPLETION : ANY_COMPLETION,
		    cq_head(&cq->queue));
	crew_summon(&cq->device->crew);
	return 0;
}

int dpv_purge_cq(struct dpv_cq *cq, uint32_t qp_num)
{
	if (MISSING(cq) || is_inherited(cq->device))
		return -errno;
	crew_lock(&cq->device->crew);
	cq_purge(&cq->queue, qp_num);
	crew_unlock(&cq->device->crew);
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
	worker = atomic_load_explicit(&cq->worker, memory_order_relaxed);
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
