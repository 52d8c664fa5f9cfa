/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A ring of work queue elements (WQEs), filled by any number of threads and emptied by the worker.
 *
 * A poster claims slots by moving head, fills them, and stamps each with its index. The worker
 * goes by the stamps alone, so no poster ever waits for another. Indexes run freely and wrap.
 */
#ifndef DPV_QUEUE_WORK_QUEUE_H
#define DPV_QUEUE_WORK_QUEUE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_config.h>

/* The first member of every WQE. */
typedef _Atomic uint32_t wqe_stamp;

struct work_queue {
	uint8_t *slots;
	void *allocation;
	uint32_t stride;
	uint32_t mask;
	uint32_t depth;
	bool one_poster;
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t head;
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t tail;
};

/* Returns 0 or -ENOMEM. Either way wq_fini() may follow. */
int wq_init(struct work_queue *wq, uint32_t depth, size_t wqe_size, bool one_poster);
void wq_fini(struct work_queue *wq);

static inline void *wq_slot(const struct work_queue *wq, uint32_t index)
{
	return wq->slots + (size_t)(index & wq->mask) * wq->stride;
}

/* Poster: claim as many of count slots as are free, from *first on. Each must be published. */
static inline uint32_t wq_claim(struct work_queue *wq, uint32_t count, uint32_t *first)
{
	uint32_t head = atomic_load_explicit(&wq->head, memory_order_acquire);
	uint32_t claimed;

	do {
		/* If head is stale this may be too much, but then the exchange fails. */
		uint32_t room =
			wq->depth + atomic_load_explicit(&wq->tail, memory_order_acquire) - head;

		claimed = count < room ? count : room;
		if (wq->one_poster) {
			atomic_store_explicit(&wq->head, head + claimed, memory_order_relaxed);
			break;
		}
	} while (!atomic_compare_exchange_weak(&wq->head, &head, head + claimed));
	*first = head;
	return claimed;
}

static inline void wq_publish(wqe_stamp *stamp, uint32_t index)
{
	atomic_store_explicit(stamp, index + 1, memory_order_release);
}

/* Worker: the WQE at an index from the tail on, or NULL if it is not published yet. */
static inline void *wq_peek(const struct work_queue *wq, uint32_t index)
{
	wqe_stamp *stamp = wq_slot(wq, index);

	return atomic_load_explicit(stamp, memory_order_acquire) == index + 1 ? (void *)stamp
									      : NULL;
}

static inline uint32_t wq_tail(const struct work_queue *wq)
{
	return atomic_load_explicit(&wq->tail, memory_order_relaxed);
}

static inline void *wq_oldest(const struct work_queue *wq)
{
	return wq_peek(wq, wq_tail(wq));
}

/* Worker: give the oldest WQE's slot back to the posters. */
static inline void wq_retire(struct work_queue *wq)
{
	atomic_store_explicit(&wq->tail, wq_tail(wq) + 1, memory_order_release);
}

/* Worker: the slots claimed and not yet retired. */
static inline uint32_t wq_count(const struct work_queue *wq)
{
	return atomic_load_explicit(&wq->head, memory_order_relaxed) - wq_tail(wq);
}

#endif
