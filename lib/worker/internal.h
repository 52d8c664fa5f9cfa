/* SPDX-License-Identifier: BSD-3-Clause */
/* What the worker's files share among themselves. */
#ifndef DPV_WORKER_INTERNAL_H
#define DPV_WORKER_INTERNAL_H

#include <poll.h>
#include <signal.h>

#include "worker/worker.h"

/* step.c: these need the role. */

/* Returns true if it found work. */
bool worker_step(struct worker *worker);

/* Send what was posted to a QP, with a whole step only if one is due. */
void worker_send(struct worker *worker, struct worker_qp *wqp);

/* Send the ACKs that are held. */
void worker_release_acks(struct worker *worker);

/* When a step is next needed, if no frame arrives and nothing is posted. */
uint64_t worker_next_deadline(const struct worker *worker);

void worker_take_doorbells(struct worker *worker);

/* Put a QP at the end of a list, or with NULL on none. */
static inline void qp_move(struct worker_qp *wqp, struct qp_list *list)
{
	if (wqp->list)
		TAILQ_REMOVE(wqp->list, wqp, entry);
	if (list)
		TAILQ_INSERT_TAIL(list, wqp, entry);
	wqp->list = list;
}

static inline void worker_make_ready(struct worker *worker, struct worker_qp *wqp)
{
	if (wqp->list != &worker->ready)
		qp_move(wqp, &worker->ready);
}

/* role.c */

/* Fails if the role is taken, or if a control operation is waiting for it. */
bool role_try(struct worker *worker);

/* The caller must then look at the doorbells, which others ring in place of waiting for the role.
 */
static inline void role_release(struct worker *worker)
{
	atomic_store(&worker->role_taken, false);
}

/* sleep.c */

/* Whether steps have found no work for long enough. Needs the role. */
bool worker_may_sleep(const struct worker *worker);

/*
 * Give up the role, and sleep until a step is needed, fd is readable or the limit has passed.
 * Returns 0, or the negative errno of ppoll(), whose signal mask is the last argument.
 */
int worker_sleep(struct worker *worker, int fd, uint64_t limit, const sigset_t *signals);

void worker_wake(struct worker *worker);

/* ppoll() for a time that may be NEVER. It fails with a negative errno. */
int poll_for(struct pollfd *fds, nfds_t count, uint64_t time, const sigset_t *signals);

/* thread.c */

/* Start the thread that the mode needs, if any. Returns 0 or fail(). */
int worker_thread_start(struct worker *worker, const cpu_set_t *cpus);
void worker_thread_stop(struct worker *worker);

/* Whether the application has hardly polled since it last called worker_summon(). */
bool worker_is_summoned(const struct worker *worker);

#endif
