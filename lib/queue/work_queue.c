/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/work_queue.h"

#include <errno.h>
#include <stdlib.h>

#include "util/dpdk.h"

int wq_init(struct work_queue *wq, struct completion_queue *cq, uint32_t depth, size_t wqe_size,
	    bool one_poster)
{
	size_t slots = rte_align32pow2(depth);

	*wq = (struct work_queue){
		.cq = cq,
		.stride = RTE_ALIGN_CEIL(wqe_size, RTE_CACHE_LINE_SIZE / 2),
		.mask = slots - 1,
		.depth = depth,
		.one_poster = one_poster,
	};
	/* Unlike aligned_alloc() and memset(), this leaves a deep queue's pages untouched. */
	wq->held_until =
		calloc(1, slots * (sizeof(*wq->held_until) + wq->stride) + RTE_CACHE_LINE_SIZE);
	if (!wq->held_until)
		return -ENOMEM;
	wq->slots = (uint8_t *)RTE_PTR_ALIGN_CEIL(wq->held_until + slots, RTE_CACHE_LINE_SIZE);
	return 0;
}

void wq_fini(struct work_queue *wq)
{
	free(wq->held_until);
}
