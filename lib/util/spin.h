/* SPDX-License-Identifier: BSD-3-Clause */
/* A flag that one thread at a time holds, for microseconds. */
#ifndef DPV_UTIL_SPIN_H
#define DPV_UTIL_SPIN_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <rte_pause.h>

static inline bool spin_try(atomic_bool *taken)
{
	return !atomic_load(taken) && !atomic_exchange(taken, true);
}

/* Unlike rte_spinlock it yields, since the application's threads may share a core. */
static inline void spin_take(atomic_bool *taken)
{
	enum { SPINS_BEFORE_YIELD = 256 };

	for (unsigned int spins = 0; !spin_try(taken); spins++) {
		if (spins < SPINS_BEFORE_YIELD)
			rte_pause();
		else
			sched_yield();
	}
}

static inline void spin_drop(atomic_bool *taken)
{
	atomic_store_explicit(taken, false, memory_order_release);
}

#endif
