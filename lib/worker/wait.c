/* SPDX-License-Identifier: BSD-3-Clause */
/* How one of the application's threads waits for a mailbox. */
#include <errno.h>

#include <rte_common.h>

#include "worker/internal.h"

enum { STEPS_PER_SIGNAL_CHECK = 256 };

static uint64_t time_left(uint64_t deadline)
{
	uint64_t now = clock_now();

	if (deadline == NEVER)
		return NEVER;
	return deadline > now ? deadline - now : 0;
}

/* Signals get in only while we are in ppoll(), or one that came during a step would go unseen. */
static void hold_signals(sigset_t *saved)
{
	static const int faults[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t held;

	sigfillset(&held);
	for (size_t i = 0; i < RTE_DIM(faults); i++)
		sigdelset(&held, faults[i]);
	pthread_sigmask(SIG_BLOCK, &held, saved);
}

static int step_or_sleep(struct worker *worker, struct mailbox *mailbox, uint64_t limit,
			 const sigset_t *signals)
{
	bool busy = false;

	if (role_try(worker)) {
		busy = worker_step(worker);
		if (worker_may_sleep(worker))
			return worker_sleep(worker, mailbox->fd, limit, signals);
		role_release(worker);
	}
	if (!busy && !mailbox->has_mail)
		sched_yield();
	return 0;
}

static int work_and_wait(struct worker *worker, struct mailbox *mailbox, uint64_t deadline)
{
	sigset_t signals;
	int error = 0;

	hold_signals(&signals);
	worker->waiters++;
	for (unsigned int steps = 1; !error && !mailbox->has_mail; steps++) {
		uint64_t limit = time_left(deadline);

		if (!limit)
			error = -EAGAIN;
		else if (steps % STEPS_PER_SIGNAL_CHECK)
			error = step_or_sleep(worker, mailbox, limit, &signals);
		else
			error = poll_for(NULL, 0, 0, &signals);
	}
	/* The others may have gone to sleep before the work and timers that we leave behind. */
	if (--worker->waiters)
		worker_wake(worker);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	return error;
}

static int only_wait(struct worker *worker, struct mailbox *mailbox, uint64_t deadline)
{
	struct pollfd readable = { .fd = mailbox->fd, .events = POLLIN };
	int ready;

	worker_summon(worker);
	ready = poll_for(&readable, 1, time_left(deadline), NULL);
	return ready ? RTE_MIN(ready, 0) : -EAGAIN;
}

int worker_wait(struct worker *worker, struct mailbox *mailbox, uint64_t deadline)
{
	bool caller_works = worker->mode == DPV_PROGRESS_CALLER;

	if (caller_works && !mailbox->has_mail)
		worker_poll(worker);
	if (mailbox->has_mail)
		return 0;
	if (!time_left(deadline))
		return -EAGAIN;
	return caller_works ? work_and_wait(worker, mailbox, deadline)
			    : only_wait(worker, mailbox, deadline);
}
