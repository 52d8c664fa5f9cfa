/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/completion_queue.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

int cq_init(struct completion_queue *cq, uint32_t depth, bool one_poller)
{
	size_t slots = rte_align32pow2(depth);

	*cq = (struct completion_queue){ .mask = slots - 1,
					 .depth = depth,
					 .one_poller = one_poller };
	cq->entries = aligned_alloc(sizeof(struct dpv_wc), slots * sizeof(struct dpv_wc));
	return cq->entries ? 0 : -ENOMEM;
}

void cq_fini(struct completion_queue *cq)
{
	free(cq->entries);
}

/*
 * Copy first and claim afterwards, so that a preempted poller holds nothing up. If another took the
 * entries meanwhile the copy may be torn, but then the claim fails and it is done again.
 */
uint32_t cq_take(struct completion_queue *cq, uint32_t max, struct dpv_wc *wc)
{
	uint64_t tail = cq_tail(cq);
	uint32_t count;

	do {
		count = RTE_MIN(atomic_load_explicit(&cq->head, memory_order_acquire) - tail, max);
		if (!count)
			break;
		for (uint32_t i = 0; i < count; i++)
			wc[i] = cq->entries[(tail + i) & cq->mask];
		if (cq->one_poller) {
			atomic_store_explicit(&cq->tail, tail + count, memory_order_release);
			break;
		}
	} while (!atomic_compare_exchange_weak(&cq->tail, &tail, tail + count));
	return count;
}
