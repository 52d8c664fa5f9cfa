/* SPDX-License-Identifier: BSD-3-Clause */
/* A ring of completions, filled by the worker and emptied by any number of threads. */
#ifndef DPV_QUEUE_COMPLETION_QUEUE_H
#define DPV_QUEUE_COMPLETION_QUEUE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_config.h>

#include "queue/notifier.h"
#include "util/dpdk.h"

enum {
	MAX_CQE = 1 << 22,
	CQ_ENTRY_WORDS = (offsetof(struct dpv_wc, reserved) + 7) / 8,
};

/* A completion. Its words are atomic because a poller that has lost a race may still read them. */
struct cq_entry {
	alignas(sizeof(struct dpv_wc)) _Atomic uint64_t words[CQ_ENTRY_WORDS];
};

struct cq_ring {
	uint32_t mask;
	/*
	 * A poller may still be reading it, and to find out would slow every poll. So it stays.
	 * Rings only ever grow, and all the old ones together are smaller than this.
	 */
	struct cq_ring *outgrown;
	struct cq_entry entries[];
};

struct completion_queue {
	_Atomic(struct cq_ring *) ring;
	uint32_t depth; /* Changes under the role, and never after an overflow. */
	bool one_poller;
	atomic_bool overflowed;        /* For good: it takes no more. */
	_Atomic uint64_t purged_below; /* No entry from here on has been purged. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t head;
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tail;
	alignas(RTE_CACHE_LINE_SIZE) struct trigger trigger;
	struct event_source events;
};

/* Returns 0 or -ENOMEM. The owner then sets up the trigger and the events. */
int cq_init(struct completion_queue *cq, uint32_t depth, bool one_poller);
void cq_fini(struct completion_queue *cq);

/* Needs the role, and a depth that fits what it holds. Returns 0 or -ENOMEM. */
int cq_resize(struct completion_queue *cq, uint32_t depth);

/* Mark a QP's entries, so that cq_take() passes over them. Needs the role. */
void cq_purge(struct completion_queue *cq, uint32_t qp_num);

/* Move at most max completions to wc, and return how many. */
uint32_t cq_take(struct completion_queue *cq, uint32_t max, struct dpv_wc *wc);

/* The completions ever added. */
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

static inline void cq_entry_store(struct cq_entry *entry, const struct dpv_wc *wc)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < CQ_ENTRY_WORDS; i++) {
		uint64_t word;

		memcpy(&word, (const char *)wc + i * sizeof(word), sizeof(word));
		atomic_store_explicit(&entry->words[i], word, memory_order_relaxed);
	}
}

void cq_overflow(struct completion_queue *cq) __attribute__((cold, noinline));

/* Needs the role. */
static inline void cq_add(struct completion_queue *cq, const struct dpv_wc *wc, bool solicited)
{
	struct cq_ring *ring = atomic_load_explicit(&cq->ring, memory_order_relaxed);
	uint64_t head = cq_head(cq);

	if (unlikely(head - cq_tail(cq) == cq->depth || cq_overflowed(cq))) {
		cq_overflow(cq);
		return;
	}
	cq_entry_store(&ring->entries[head & ring->mask], wc);
	atomic_store_explicit(&cq->head, head + 1, memory_order_release);
	if (cq->trigger.mailbox)
		trigger_note(&cq->trigger, head + 1, solicited || wc->status != DPV_WC_SUCCESS);
}

#endif
