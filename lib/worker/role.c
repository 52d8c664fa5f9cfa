/* SPDX-License-Identifier: BSD-3-Clause */
/* How the application's threads share the role with each other and with the worker's thread. */
#include <rte_pause.h>

#include "worker/internal.h"

/* Before yielding: about as long as a step takes, if its thread is running. */
enum { LOCK_SPINS = 256 };

static bool role_grab(struct worker *worker)
{
	return !atomic_load(&worker->role_taken) && !atomic_exchange(&worker->role_taken, true);
}

bool role_try(struct worker *worker)
{
	return !atomic_load(&worker->lock_waiters) && role_grab(worker);
}

/*
 * Give up the role, and serve any post that was left to us while we held it. If we changed what
 * the background thread went to sleep on, it must look again.
 */
static void leave(struct worker *worker, bool changed)
{
	role_release(worker);
	while (unlikely(atomic_load(&worker->doorbells)) && role_try(worker)) {
		worker_step(worker);
		role_release(worker);
		changed = true;
	}
	if (changed && unlikely(atomic_load(&worker->asleep)) &&
	    atomic_exchange(&worker->asleep, false))
		worker_thread_wake(worker);
}

bool worker_poll(struct worker *worker)
{
	bool busy;

	if (worker->alone)
		return worker_step(worker);
	if (worker->mode == DPV_PROGRESS_DEDICATED || !role_try(worker))
		return false;
	busy = worker_step(worker);
	leave(worker, busy);
	return busy;
}

static void push_doorbell(struct worker *worker, struct worker_qp *wqp)
{
	if (atomic_exchange(&wqp->rung, true))
		return;
	wqp->next_rung = atomic_load_explicit(&worker->doorbells, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&worker->doorbells, &wqp->next_rung, wqp))
		;
}

void worker_ring(struct worker *worker, struct worker_qp *wqp)
{
	if (worker->alone || (worker->mode != DPV_PROGRESS_DEDICATED && likely(role_try(worker)))) {
		worker_make_ready(worker, wqp);
		worker_step(worker);
		if (!worker->alone)
			leave(worker, true);
		return;
	}
	push_doorbell(worker, wqp);
	/* The holder may have left just before we rang. */
	worker_poll(worker);
}

void worker_lock(struct worker *worker)
{
	worker->lock_waiters++;
	for (unsigned int spins = 0; !role_grab(worker); spins++) {
		if (spins < LOCK_SPINS)
			rte_pause();
		else
			sched_yield();
	}
	worker->lock_waiters--;
}

void worker_unlock(struct worker *worker)
{
	if (worker->mode == DPV_PROGRESS_DEDICATED)
		role_release(worker);
	else
		leave(worker, !TAILQ_EMPTY(&worker->ready) || worker->ip.learned);
}
