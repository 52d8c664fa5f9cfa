/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/shared_queue.h"

void srq_consume(struct shared_queue *srq)
{
	wq_drop(&srq->wq);
	if (unlikely(srq->limit) && wq_count(&srq->wq) < srq->limit) {
		srq->limit = 0;
		event_raise(&srq->events, DPV_EVENT_SRQ_LIMIT_REACHED);
	}
}
