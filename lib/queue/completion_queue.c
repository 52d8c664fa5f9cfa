/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/completion_queue.h"

#include <errno.h>
#include <stdlib.h>

#include "util/dpdk.h"

static struct cq_ring *ring_new(uint32_t depth, struct cq_ring *outgrown)
{
	size_t slots = rte_align32pow2(depth);
	struct cq_ring *ring = aligned_alloc(alignof(struct cq_ring),
					     sizeof(*ring) + slots * sizeof(struct cq_entry));

	if (ring) {
		ring->mask = slots - 1;
		ring->outgrown = outgrown;
	}
	return ring;
}

static void entry_load(const struct cq_entry *entry, struct dpv_wc *wc)
{
	memset(wc->reserved, 0, sizeof(wc->reserved));
#pragma GCC unroll 8
	for (size_t i = 0; i < CQ_ENTRY_WORDS; i++) {
		uint64_t word = atomic_load_explicit(&entry->words[i], memory_order_relaxed);

		memcpy((char *)wc + i * sizeof(word), &word, sizeof(word));
	}
}

int cq_init(struct completion_queue *cq, uint32_t depth, bool one_poller)
{
	*cq = (struct completion_queue){ .ring = ring_new(depth, NULL),
					 .depth = depth,
					 .one_poller = one_poller };
	return cq->ring ? 0 : -ENOMEM;
}

void cq_fini(struct completion_queue *cq)
{
	struct cq_ring *ring = cq->ring;

	while (ring) {
		struct cq_ring *outgrown = ring->outgrown;

		free(ring);
		ring = outgrown;
	}
}

int cq_resize(struct completion_queue *cq, uint32_t depth)
{
	struct cq_ring *old = cq->ring, *ring;
	struct dpv_wc wc;

	if (depth > old->mask + 1) {
		ring = ring_new(depth, old);
		if (!ring)
			return -ENOMEM;
		for (uint64_t i = cq_tail(cq); i != cq_head(cq); i++) {
			entry_load(&old->entries[i & old->mask], &wc);
			cq_entry_store(&ring->entries[i & ring->mask], &wc);
		}
		cq->ring = ring;
	}
	cq->depth = depth;
	return 0;
}

void cq_overflow(struct completion_queue *cq)
{
	if (!atomic_exchange(&cq->overflowed, true))
		event_raise(&cq->events, DPV_EVENT_CQ_ERR);
	/* The head stays, and the loss must count as a failure beyond it. */
	if (cq->trigger.mailbox)
		trigger_note(&cq->trigger, cq_head(cq) + 1, true);
}

/*
 * Copy first and claim afterwards, so that a preempted poller holds nothing up. If another took the
 * entries meanwhile the copy may be torn, but then the claim fails and it is done again.
 */
static inline uint32_t claim(struct completion_queue *cq, uint32_t max, struct dpv_wc *wc,
			     uint64_t *first)
{
	uint64_t tail = cq_tail(cq);
	const struct cq_ring *ring;
	uint32_t count;

	do {
		count = RTE_MIN(atomic_load_explicit(&cq->head, memory_order_acquire) - tail, max);
		if (!count)
			break;
		/* Read after the head, so that it has every unclaimed entry below that. */
		ring = atomic_load_explicit(&cq->ring, memory_order_acquire);
		for (uint32_t i = 0; i < count; i++)
			entry_load(&ring->entries[(tail + i) & ring->mask], &wc[i]);
		if (cq->one_poller) {
			atomic_store_explicit(&cq->tail, tail + count, memory_order_release);
			break;
		}
	} while (!atomic_compare_exchange_weak(&cq->tail, &tail, tail + count));
	*first = tail;
	return count;
}

/* No QP has this number. It is all that changes, so a poller sees an entry as it was or purged. */
enum { PURGED = 0 };

/* As a poller would, which a CQ that has been promised only one cannot allow. */
static void free_purged_front(struct completion_queue *cq)
{
	const struct cq_ring *ring = cq->ring;
	uint64_t tail = cq_tail(cq);
	struct dpv_wc wc;

	while (!cq->one_poller && tail != cq_head(cq)) {
		entry_load(&ring->entries[tail & ring->mask], &wc);
		if (wc.qp_num != PURGED)
			break;
		if (atomic_compare_exchange_weak(&cq->tail, &tail, tail + 1))
			tail++;
	}
}

void cq_purge(struct completion_queue *cq, uint32_t qp_num)
{
	struct cq_ring *ring = cq->ring;
	struct dpv_wc wc;

	cq->purged_below = cq_head(cq);
	for (uint64_t i = cq_tail(cq); i != cq_head(cq); i++) {
		entry_load(&ring->entries[i & ring->mask], &wc);
		if (wc.qp_num != qp_num)
			continue;
		wc.qp_num = PURGED;
		atomic_thread_fence(memory_order_release);
		cq_entry_store(&ring->entries[i & ring->mask], &wc);
	}
	free_purged_front(cq);
}

static __attribute__((cold, noinline)) uint32_t
skip_purged(struct completion_queue *cq, uint32_t max, struct dpv_wc *wc, uint32_t count)
{
	uint32_t kept = 0;
	uint64_t first;

	while (count) {
		for (uint32_t i = kept, end = kept + count; i < end; i++)
			if (wc[i].qp_num != PURGED)
				wc[kept++] = wc[i];
		count = claim(cq, max - kept, wc + kept, &first);
	}
	return kept;
}

uint32_t cq_take(struct completion_queue *cq, uint32_t max, struct dpv_wc *wc)
{
	uint64_t first;
	uint32_t count = claim(cq, max, wc, &first);

	if (!count)
		return 0;
	/* Whoever has read a purged entry must see the mark that came before it. */
	atomic_thread_fence(memory_order_acquire);
	if (unlikely(first < atomic_load_explicit(&cq->purged_below, memory_order_relaxed)))
		return skip_purged(cq, max, wc, count);
	return count;
}
