/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker owns a link, its QPs and their timers. It is a role, not a thread: whichever thread
 * holds the role runs the step, and nothing else touches that state.
 */
#ifndef DPV_WORKER_WORKER_H
#define DPV_WORKER_WORKER_H

#include <pthread.h>
#include <sched.h>

#include "queue/notifier.h"
#include "worker/handover.h"
#include "worker/outbox.h"
#include "worker/qp.h"

struct crew;

struct worker_config {
	enum dpv_progress_mode mode;
	bool one_caller;       /* The application's calls never overlap. */
	bool late_ack;         /* It keeps polling after a message has come. */
	const uint64_t *clock; /* Virtual time, or NULL for real. */
};

struct worker {
	/* Fixed. */
	struct crew *crew;
	unsigned int index;
	enum dpv_progress_mode mode;
	bool alone; /* The role is always free, but for visits: see crew_visit(). */
	bool holds_acks;
	struct link *link;
	struct fabric *fabric; /* The link's, if this is the worker that takes its news. */
	const uint64_t *clock;
	pthread_t thread;
	bool has_thread;
	int wake_fd;
	int cpu; /* Of a dedicated thread, or -1. */

	/* Shared among threads. */
	alignas(RTE_CACHE_LINE_SIZE) atomic_bool role_taken;
	atomic_bool asleep;   /* A thread is in worker_sleep(), or about to be. */
	atomic_bool watching; /* The background thread pauses between looks at the polls. */
	atomic_bool nudged;   /* Another worker has something for this one. */
	atomic_bool stopping;
	atomic_bool is_inside;  /* The one caller runs the worker, without having taken the role. */
	atomic_bool is_visited; /* It must keep out. */
	atomic_bool step_wanted; /* By a thread that gave way to a control operation. */
	atomic_uint lock_waiters;
	atomic_uint waiters; /* The application's threads that wait by running the transport. */
	atomic_uint excused; /* Polls up to this count come just before the application sleeps. */
	atomic_uint polls;   /* Moves while the application does the work. */
	_Atomic(struct worker_qp *) doorbells; /* A stack of the QPs that were posted to. */

	/* The role holder's. */
	alignas(RTE_CACHE_LINE_SIZE) uint64_t now;
	uint64_t busy_at;               /* When a step last found work. */
	_Atomic uint64_t crowded_until; /* While so, polling idly would cost a whole time slice. */
	uint64_t stepped_at;
	struct worker_qp **qps; /* By number. */
	uint32_t qp_count;
	unsigned int ip_news; /* As last seen. */
	struct lazy_lock commons;
	struct site site;
	struct qp_list ready;   /* They may have something to send. */
	struct qp_list parked;  /* They wait for ARP. */
	struct worker_qp *held; /* A stack of those whose ACK is held. */
	uint64_t unpark_at;
	uint64_t cm_at; /* The CM's deadline, when this worker last dealt with it. */
	uint64_t maintain_at;
	uint64_t check_link_at;
	uint32_t announced; /* Times, since the link came up. */
	uint32_t timer_delays;
	uint32_t rx_burst, tx_burst; /* The most frames in the next of each. */
	bool hears_many;             /* The latest burst received was for several QPs. */
	/* How long frames may have waited in the port. */
	struct {
		/* All that came before this have been taken in. Other workers may read it. */
		_Atomic uint64_t since;
		uint64_t counted_from; /* The time from which it has taken in so many frames. */
		uint32_t frames;
	} waiting;
	struct timers timers;
	struct outbox outbox;
	struct counters counters;
	struct notifier notifier;
	struct event_source port_events;
	struct handover handover;
};

/* link_state.c: this needs the role. */

/* Ask the link, and raise an event if the answer has changed. */
bool worker_link_is_up(struct worker *worker);

/* role.c: for any thread. */

/* Run a step, unless another thread holds the role or it is dedicated. True if it found work. */
bool worker_poll(struct worker *worker);

/* See to it that a QP's new WQEs are noticed. */
void worker_ring(struct worker_qp *wqp);

/* The same, by the next step. */
void worker_ring_softly(struct worker_qp *wqp);

/* thread.c: for any thread, without the role. */

/* The application is about to sleep, so any background thread must take over now. */
void worker_summon(struct worker *worker);

#endif
