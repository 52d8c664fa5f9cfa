/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One thread's hold on a shared flag. It is taken at the first need and kept until the thread is
 * done with its burst, so that the code which needs it has nothing to undo.
 */
#ifndef DPV_UTIL_LAZY_LOCK_H
#define DPV_UTIL_LAZY_LOCK_H

#include <rte_branch_prediction.h>

#include "util/spin.h"

struct lazy_lock {
	atomic_bool *taken;
	bool held;
};

static inline void lazy_lock_need(struct lazy_lock *lock)
{
	if (!lock->held)
		spin_take(lock->taken);
	lock->held = true;
}

static inline void lazy_lock_drop(struct lazy_lock *lock)
{
	if (likely(!lock->held))
		return;
	lock->held = false;
	spin_drop(lock->taken);
}

#endif
