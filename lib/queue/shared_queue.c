/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/shared_queue.h"

#include <string.h>

void srq_consume(struct shared_queue *srq)
{
	wq_drop(&srq->wq);
	if (unlikely(srq->limit) && wq_count(&srq->wq) < srq->limit) {
		srq->limit = 0;
		event_raise(&srq->events, DPV_EVENT_SRQ_LIMIT_REACHED);
	}
}

void srq_move(struct shared_queue *srq, struct work_queue *to)
{
	memcpy(wq_slot(to, wq_tail(to)), wq_slot(&srq->wq, wq_tail(&srq->wq)), to->stride);
	atomic_store_explicit(&to->head, wq_tail(to) + 1, memory_order_relaxed);
	srq_consume(srq);
}
