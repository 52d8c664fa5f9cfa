/* SPDX-License-Identifier: BSD-3-Clause */
/* How the application's threads share the role with each other and with the worker's thread. */
#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/error.h"
#include "util/spin.h"
#include "worker/internal.h"

/* After this many steps for others' posts, the next poll or the background thread goes on. */
enum { MAX_FAVOURS = 16 };

bool role_try(struct worker *worker)
{
	if (likely(!atomic_load(&worker->lock_waiters)))
		return spin_try(&worker->role_taken);
	atomic_store_explicit(&worker->step_wanted, true, memory_order_relaxed);
	return false;
}

/*
 * Give up the role, and serve any post that was left to us while we held it. If we changed what
 * another thread went to sleep on, it must look again.
 */
static void leave(struct worker *worker, bool changed)
{
	role_release(worker);
	for (int favours = 0; unlikely(atomic_load(&worker->doorbells)); favours++) {
		changed = true;
		if (favours == MAX_FAVOURS || !role_try(worker))
			break;
		worker_step(worker);
		role_release(worker);
	}
	if (changed)
		worker_rouse(worker);
}

static __attribute__((cold, noinline)) void await_visitor(struct worker *worker)
{
	do {
		worker->is_inside = false;
		while (worker->is_visited)
			sched_yield();
		worker->is_inside = true;
	} while (worker->is_visited);
}

/* The fence that belongs between this store and this load is the visitor's membarrier(). */
static void enter_alone(struct worker *worker)
{
	atomic_store_explicit(&worker->is_inside, true, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(&worker->is_visited, memory_order_acquire)))
		await_visitor(worker);
}

static void leave_alone(struct worker *worker)
{
	atomic_store_explicit(&worker->is_inside, false, memory_order_release);
}

bool worker_poll(struct worker *worker)
{
	bool busy;

	if (worker->alone) {
		enter_alone(worker);
		busy = worker_step(worker);
		leave_alone(worker);
		return busy;
	}
	if (worker->mode == DPV_PROGRESS_DEDICATED)
		return false;
	/* A lost increment does not matter: the background thread only looks for a change. */
	atomic_store_explicit(&worker->polls,
			      atomic_load_explicit(&worker->polls, memory_order_relaxed) + 1,
			      memory_order_relaxed);
	if (!role_try(worker))
		return false;
	busy = worker_step(worker);
	leave(worker, busy);
	return busy;
}

void worker_push_doorbell(struct worker *worker, struct worker_qp *wqp)
{
	wqp->next_rung = atomic_load_explicit(&worker->doorbells, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&worker->doorbells, &wqp->next_rung, wqp))
		;
}

/* Fails as role_try() does, or if the QP has just moved to another worker. */
static bool send_now(struct worker *worker, struct worker_qp *wqp)
{
	bool is_ours;

	if (worker->mode == DPV_PROGRESS_DEDICATED || unlikely(!role_try(worker)))
		return false;
	is_ours = worker_of(wqp) == worker;
	if (likely(is_ours))
		worker_send(worker, wqp);
	leave(worker, is_ours);
	return is_ours;
}

void worker_ring(struct worker_qp *wqp)
{
	struct worker *worker = worker_of(wqp);

	if (worker->alone) {
		enter_alone(worker);
		worker_send(worker, wqp);
		leave_alone(worker);
	} else if (!send_now(worker, wqp)) {
		if (!atomic_exchange(&wqp->rung, true))
			worker_push_doorbell(worker, wqp);
		/* The holder may have left just before we rang. */
		worker_poll(worker);
	}
}

void worker_ring_softly(struct worker_qp *wqp)
{
	struct worker *worker = worker_of(wqp);

	if (worker->alone) {
		enter_alone(worker);
		worker_make_ready(worker, wqp);
		leave_alone(worker);
	} else if (!atomic_exchange(&wqp->rung, true)) {
		worker_push_doorbell(worker, wqp);
		worker_rouse(worker);
	}
}

static void role_take(struct worker *worker)
{
	worker->lock_waiters++;
	spin_take(&worker->role_taken);
	worker->lock_waiters--;
}

void worker_lock(struct worker *worker)
{
	role_take(worker);
	if (worker->held)
		worker_release_acks(worker);
}

void worker_unlock(struct worker *worker)
{
	/* Control goes first, so it owes a step to whoever it turned away, lest they starve. */
	bool busy = atomic_exchange(&worker->step_wanted, false) && worker_step(worker);

	notifier_publish(&worker->notifier);
	if (worker->mode == DPV_PROGRESS_DEDICATED)
		role_release(worker);
	else
		leave(worker, busy || !TAILQ_EMPTY(&worker->ready) || worker_has_ip_news(worker));
}

static bool membarrier(int command)
{
	return !syscall(SYS_membarrier, command, 0, 0);
}

int worker_visit(struct worker *worker)
{
	/* The first time this takes milliseconds, so it comes before the role. */
	if (!membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED))
		return fail(errno,
			    "a single-threaded device in caller mode cannot be watched "
			    "without membarrier(): %s",
			    strerror(errno));
	role_take(worker);
	worker->is_visited = true;
	membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
	while (worker->is_inside)
		sched_yield();
	return 0;
}

void worker_end_visit(struct worker *worker)
{
	worker->is_visited = false;
	role_release(worker);
}
