/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * SRD keeps no order, so its counts are of the messages before the first gap. A ring of flags holds
 * those beyond it. A requester stays within a window of its first gap, which bounds both rings.
 */
#ifndef DPV_APP_PERF_ORDER_H
#define DPV_APP_PERF_ORDER_H

#include "perf/plan.h"

static inline bool *order_flag(const struct plan *plan, bool *ring, uint64_t message)
{
	return &ring[message & (plan->flags - 1)];
}

/* Clear the flags that are set in a row from this message on, and return how many they were. */
static inline uint32_t order_advance(const struct plan *plan, bool *ring, uint64_t first)
{
	uint32_t count = 0;

	while (*order_flag(plan, ring, first + count))
		*order_flag(plan, ring, first + count++) = false;
	return count;
}

#endif
