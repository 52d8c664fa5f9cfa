/* SPDX-License-Identifier: BSD-3-Clause */
/* What the worker's files share among themselves. */
#ifndef DPV_WORKER_INTERNAL_H
#define DPV_WORKER_INTERNAL_H

#include <poll.h>
#include <signal.h>

#include "worker/crew.h"

/* worker.c */

/* Returns 0 or fail(). */
int worker_init(struct worker *worker, struct crew *crew, struct link *link,
		const struct worker_config *config);
void worker_fini(struct worker *worker);

/* The IP host, which is this worker's to change until it next flushes. Needs the role. */
static inline struct ip_host *worker_ip(struct worker *worker)
{
	lazy_lock_need(&worker->commons);
	return &worker->crew->ip;
}

static inline bool worker_has_ip_news(const struct worker *worker)
{
	return worker->ip_news !=
	       atomic_load_explicit(&worker->crew->ip.news, memory_order_relaxed);
}

static inline void worker_read_clock(struct worker *worker)
{
	worker->now = unlikely(worker->clock) ? *worker->clock : clock_now();
}

/*
 * How many frames like those of this burst the next should have. Fewer long ones stay in the
 * nearest cache between one pass and the next, let the peer start sooner, and keep other QPs
 * waiting less.
 */
static inline uint32_t burst_after(const struct worker *worker, const struct frame *frames,
				   uint32_t count)
{
	uint32_t bytes = (worker->now < worker->site.hurried_until ? 8 : 16) * FRAME_ROOM;
	uint32_t len = RTE_MAX(frames[0].len, frames[count - 1].len);

	return likely(len <= bytes / LINK_BURST) ? LINK_BURST : bytes / len;
}

/* link_state.c: these need the role. */

/* Do the link's housekeeping and look at its state, as far as either is due. */
void worker_tend_link(struct worker *worker);

/* Whether a link that is refusing frames has had long enough. */
bool worker_link_is_dead(struct worker *worker);

/* Offer the link what is built. Needs the role. */
static inline void worker_flush(struct worker *worker)
{
	lazy_lock_drop(&worker->commons);
	if (outbox_needs_flush(&worker->outbox))
		outbox_flush(&worker->outbox, worker->link, &worker->counters, worker->now,
			     unlikely(worker->outbox.refused_since != NEVER) &&
				     worker_link_is_dead(worker));
}

/* step.c: these need the role. */

/* Returns true if it found work. */
bool worker_step(struct worker *worker);

/* Send what was posted to a QP, with a whole step only if one is due. */
void worker_send(struct worker *worker, struct worker_qp *wqp);

/* Send the ACKs that are held. */
void worker_release_acks(struct worker *worker);

/* Part of a step, which starts nothing and leaves nothing handed over. True if it found work. */
bool worker_settle(struct worker *worker, bool receives);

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

/* Whether it has more QPs than stay in the cache. */
static inline bool worker_has_cold_qps(const struct worker *worker)
{
	return worker->qp_count > 512;
}

/* All that a connection's packets use, which would otherwise miss one line after another. */
static inline void qp_prefetch(const struct worker_qp *wqp)
{
	for (size_t at = 0; at < offsetof(struct qp, events); at += RTE_CACHE_LINE_SIZE)
		__builtin_prefetch((const char *)wqp + at);
	__builtin_prefetch(&wqp->list);
}

static inline void worker_make_ready(struct worker *worker, struct worker_qp *wqp)
{
	if (wqp->list != &worker->ready)
		qp_move(wqp, &worker->ready);
}

/* Give a QP a packet, with a supply as for qp_receive(). */
static inline void worker_deliver(struct worker *worker, struct worker_qp *wqp,
				  const struct frame *frame, const struct packet *packet,
				  struct frame_supply *supply)
{
	qp_count_received(&wqp->qp, frame);
	worker->site.packet = packet;
	qp_receive(&wqp->qp, packet, supply, worker->now);
	worker->site.packet = NULL;
}

/* agents.c: these need the role. */

extern const struct cm_hooks worker_cm_hooks;

void worker_receive_mad(struct worker *worker, const struct frame *frame,
			const struct packet *packet) __attribute__((noinline));
void worker_run_cm(struct worker *worker);

/* Act on what the worker's fabric has to tell. */
void worker_take_news(struct worker *worker);

/* failure.c */

void worker_log_failure(struct qp *qp, const struct send_wqe *send);
void worker_log_failed_send(struct qp *qp, const struct send_wqe *send, enum dpv_wc_status status,
			    const char *why);

/* site.c */

extern const struct site worker_site;

/* qp.c: these need the role. */

/* Make a QP use a worker's counters, lock and site. */
void worker_equip(struct worker *worker, struct worker_qp *wqp);
void worker_drop_stand_in(struct worker_qp *wqp);

/* role.c */

/* Wait for the end of any step in progress, and hold the role for a control operation. */
void worker_lock(struct worker *worker);
void worker_unlock(struct worker *worker);

/* The same, for another thread than the one caller of a worker that is alone. It runs no step. */
int worker_visit(struct worker *worker);
void worker_end_visit(struct worker *worker);

/* Add a QP whose rung flag the caller has set. For any thread. */
void worker_push_doorbell(struct worker *worker, struct worker_qp *wqp);

/* Fails if the role is taken, or if a control operation is waiting for it. */
bool role_try(struct worker *worker);

/* The caller must then look at the doorbells, which others ring in place of waiting. */
static inline void role_release(struct worker *worker)
{
	atomic_store(&worker->role_taken, false);
}

/* sleep.c */

/* Whether steps have found no work for long enough, and the link agrees. Needs the role. */
bool worker_may_sleep(struct worker *worker);

/*
 * Give up the role, and sleep until a step is needed, fd is readable or the limit has passed.
 * Returns 0, or the negative errno of ppoll(), whose signal mask is the last argument.
 */
int worker_sleep(struct worker *worker, int fd, uint64_t limit, const sigset_t *signals);

void worker_wake(struct worker *worker);

/* Wake whoever sleeps in worker_sleep(). */
static inline void worker_rouse(struct worker *worker)
{
	if (unlikely(atomic_load(&worker->asleep)) && atomic_exchange(&worker->asleep, false))
		worker_wake(worker);
}

/* Have a worker look at what another has left for it. */
void worker_nudge(struct worker *worker);

/* ppoll() for a time that may be NEVER. It fails with a negative errno. */
int poll_for(struct pollfd *fds, nfds_t count, uint64_t time, const sigset_t *signals);

/* thread.c */

/* Each returns 0 or fail(). The first starts none in caller mode, and cpus may be NULL. */
int worker_start_background(struct worker *worker, const cpu_set_t *cpus);
int worker_start_dedicated(struct worker *worker, int cpu);

void worker_stop_thread(struct worker *worker);

/* Whether the application has hardly polled since it last called worker_summon(). */
bool worker_is_summoned(const struct worker *worker);

/* wait.c */

/*
 * Wait for a mailbox to have mail, and run the transport meanwhile if no other thread would.
 * Returns 0, -EAGAIN at the deadline, or the negative errno of ppoll().
 */
int worker_wait(struct worker *worker, struct mailbox *mailbox, uint64_t deadline);

#endif
