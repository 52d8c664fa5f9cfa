/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A ring of work queue elements (WQEs) from posters to the worker. Indexes run freely and wrap.
 *
 * The worker never waits for a poster. Posters take turns among themselves, as on a multi-producer
 * rte_ring, so that a post which has returned is never hidden behind one that is still being
 * written.
 */
#ifndef DPV_QUEUE_WORK_QUEUE_H
#define DPV_QUEUE_WORK_QUEUE_H

#include <stddef.h>
#include <stdint.h>

#include "queue/completion_queue.h"
#include "util/spin.h"

struct work_queue {
	uint8_t *slots;
	/*
	 * A slot stays taken until its completion is polled, so that a CQ as deep as its queues
	 * cannot overflow. For each slot, this is the tail that the CQ must reach first.
	 */
	uint64_t *held_until;
	struct completion_queue *cq; /* NULL in an SRQ, which holds no slot. */
	uint32_t stride;
	uint32_t mask;
	uint32_t depth;
	bool one_poster;
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t head;
	atomic_bool turn_taken;
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t tail;
};

/* Returns 0 or -ENOMEM. Either way wq_fini() may follow. */
int wq_init(struct work_queue *wq, struct completion_queue *cq, uint32_t depth, size_t wqe_size,
	    bool one_poster);
void wq_fini(struct work_queue *wq);

static inline void *wq_slot(const struct work_queue *wq, uint32_t index)
{
	return wq->slots + (size_t)(index & wq->mask) * wq->stride;
}

/* Poster: take the turn, which keeps other posters out. Returns the head. */
static inline uint32_t wq_open(struct work_queue *wq)
{
	if (!wq->one_poster)
		spin_take(&wq->turn_taken);
	return atomic_load_explicit(&wq->head, memory_order_relaxed);
}

/* Poster: whether the slot at an index from the head on is free, given that those before it are. */
static inline bool wq_has_room(const struct work_queue *wq, uint32_t index)
{
	uint64_t held_until;

	if (index - atomic_load_explicit(&wq->tail, memory_order_acquire) >= wq->depth)
		return false;
	held_until = wq->held_until[(index - wq->depth) & wq->mask];
	return !held_until || held_until <= cq_tail(wq->cq);
}

/* Poster: publish the slots up to head, and give up the turn. */
static inline void wq_close(struct work_queue *wq, uint32_t head)
{
	atomic_store_explicit(&wq->head, head, memory_order_release);
	spin_drop(&wq->turn_taken);
}

/* The rest are the worker's. */

/* The WQE at an index from the tail on, or NULL if it is not posted yet. */
static inline void *wq_peek(const struct work_queue *wq, uint32_t index)
{
	return index != atomic_load_explicit(&wq->head, memory_order_acquire) ? wq_slot(wq, index)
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

static inline uint32_t wq_count(const struct work_queue *wq)
{
	return atomic_load_explicit(&wq->head, memory_order_relaxed) - wq_tail(wq);
}

/* Publish the slot at the tail of an empty queue that has no poster. */
static inline void wq_adopt(struct work_queue *wq)
{
	atomic_store_explicit(&wq->head, wq_tail(wq) + 1, memory_order_relaxed);
}

static inline void wq_free_oldest(struct work_queue *wq, uint64_t held_until)
{
	uint32_t tail = wq_tail(wq);

	wq->held_until[tail & wq->mask] = held_until;
	atomic_store_explicit(&wq->tail, tail + 1, memory_order_release);
}

/* Be done with the oldest WQE, with no completion. */
static inline void wq_drop(struct work_queue *wq)
{
	wq_free_oldest(wq, 0);
}

/* Be done with the oldest WQE. Whoever polls its completion can then post again. */
static inline void wq_complete(struct work_queue *wq, const struct dpv_wc *wc, bool solicited)
{
	wq_free_oldest(wq, cq_head(wq->cq) + 1);
	cq_add(wq->cq, wc, solicited);
}

#endif
