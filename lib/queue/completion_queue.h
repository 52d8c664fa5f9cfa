/* SPDX-License-Identifier: BSD-3-Clause */
/* A ring of completions, filled by the worker and emptied by any number of threads. */
#ifndef DPV_QUEUE_COMPLETION_QUEUE_H
#define DPV_QUEUE_COMPLETION_QUEUE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>
#include <rte_config.h>

#include <dpverbs/verbs.h>

enum { MAX_CQE = 1 << 22 };

struct completion_queue {
	struct dpv_wc *entries;
	uint32_t mask;
	uint32_t depth;
	bool one_poller;
	atomic_bool overflowed; /* For good: it takes no more. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t head;
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tail;
};

/* Returns 0 or -ENOMEM. */
int cq_init(struct completion_queue *cq, uint32_t depth, bool one_poller);
void cq_fini(struct completion_queue *cq);

/* Move at most max completions to wc, and return how many. */
uint32_t cq_take(struct completion_queue *cq, uint32_t max, struct dpv_wc *wc);

/* The completions ever added. For the worker. */
static inline uint64_t cq_head(const struct completion_queue *cq)
{
	return atomic_load_explicit(&cq->head, memory_order_relaxed);
}

/* The completions ever polled. */
static inline uint64_t cq_tail(const struct completion_queue *cq)
{
	return atomic_load_explicit(&cq->tail, memory_order_acquire);
}

static inline bool cq_overflowed(const struct completion_queue *cq)
{
	return atomic_load_explicit(&cq->overflowed, memory_order_acquire);
}

static inline void cq_add(struct completion_queue *cq, const struct dpv_wc *wc, bool solicited)
{
	uint64_t head = cq_head(cq);

	(void)solicited;

	if (unlikely(head - cq_tail(cq) == cq->depth || cq_overflowed(cq))) {
		atomic_store(&cq->overflowed, true);
		return;
	}
	cq->entries[head & cq->mask] = *wc;
	atomic_store_explicit(&cq->head, head + 1, memory_order_release);
}

#endif
