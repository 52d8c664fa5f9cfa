/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/timers.h"

#include <errno.h>
#include <stdlib.h>

int timers_init(struct timers *timers, uint32_t capacity)
{
	*timers = (struct timers){ .heap = calloc(capacity, sizeof(struct timer *)) };
	return timers->heap ? 0 : -ENOMEM;
}

void timers_fini(struct timers *timers)
{
	free(timers->heap);
}

static void put(struct timers *timers, struct timer *timer, uint32_t position)
{
	timers->heap[position] = timer;
	timer->position = position;
}

/* Move a hole up or down until the timer belongs in it. */
static void settle(struct timers *timers, struct timer *timer, uint32_t hole)
{
	struct timer **heap = timers->heap;

	for (; hole && timer->when < heap[(hole - 1) / 2]->when; hole = (hole - 1) / 2)
		put(timers, heap[(hole - 1) / 2], hole);
	for (uint32_t child; (child = 2 * hole + 1) < timers->count; hole = child) {
		if (child + 1 < timers->count && heap[child + 1]->when < heap[child]->when)
			child++;
		if (timer->when <= heap[child]->when)
			break;
		put(timers, heap[child], hole);
	}
	put(timers, timer, hole);
}

void timer_set(struct timers *timers, struct timer *timer, uint64_t when)
{
	uint64_t before = timer->when;

	timer->when = when;
	if (when != NEVER)
		settle(timers, timer, before == NEVER ? timers->count++ : timer->position);
	else if (before != NEVER && timer->position != --timers->count)
		settle(timers, timers->heap[timers->count], timer->position);
}
