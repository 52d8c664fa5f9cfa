/* SPDX-License-Identifier: BSD-3-Clause */
/* A receive queue that several QPs draw on. */
#ifndef DPV_QUEUE_SHARED_QUEUE_H
#define DPV_QUEUE_SHARED_QUEUE_H

#include "queue/notifier.h"
#include "queue/work_queue.h"

struct shared_queue {
	struct work_queue wq;
	uint32_t limit; /* The role guards it. */
	struct event_source events;
};

/* The oldest WQE has been taken. For the worker. */
void srq_consume(struct shared_queue *srq);

#endif
