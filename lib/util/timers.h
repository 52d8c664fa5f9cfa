/* SPDX-License-Identifier: BSD-3-Clause */
/* A binary heap of deadlines, which allocates nothing after timers_init(). */
#ifndef DPV_UTIL_TIMERS_H
#define DPV_UTIL_TIMERS_H

#include <stdint.h>

#include "util/clock.h"

struct timer {
	uint64_t when; /* NEVER while it is not in the heap. */
	uint32_t position;
};

struct timers {
	struct timer **heap;
	uint32_t count;
};

/* Returns 0 or -ENOMEM. Either way timers_fini() may follow. */
int timers_init(struct timers *timers, uint32_t capacity);
void timers_fini(struct timers *timers);

/* Start, move, or with NEVER stop, a timer. */
void timer_set(struct timers *timers, struct timer *timer, uint64_t when);

static inline uint64_t timers_next(const struct timers *timers)
{
	return timers->count ? timers->heap[0]->when : NEVER;
}

/* The timer that timers_next() speaks of. */
static inline struct timer *timers_first(const struct timers *timers)
{
	return timers->heap[0];
}

#endif
