/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The event loop of a host or controller: one send CQ, one receive CQ and a CM channel, whose
 * handlers all run under one lock.
 *
 * Completions come on the device's callback thread. CM events and ticks come on a thread of the
 * pump's, the keeper, which alone makes and destroys ids and QPs. So a handler that sees a
 * connection fail only marks it, and the next tick takes it down.
 */
#ifndef DPV_ULP_COMMON_PUMP_H
#define DPV_ULP_COMMON_PUMP_H

#include <stdatomic.h>
#include <sys/types.h>

#include <dpverbs/cm.h>

#include "common/base.h"

#define PUMP_TICK (50 * MSEC)

struct pump;

/* Each is called with the lock. */
struct pump_ops {
	void (*complete)(struct pump *pump, const struct dpv_wc *wc);
	/* Post what has been gathered. It comes before the lock is given up. */
	void (*flush)(struct pump *pump);
	/*
	 * Call the user back, between pump_unlock() and pump_lock(), and return whether there was
	 * anything to tell. One thread at a time does so. May be NULL.
	 */
	bool (*deliver)(struct pump *pump);
	/* The keeper's. A failure's sentence is still in dpv_last_error(). */
	void (*cm_event)(struct pump *pump, const struct dpv_cm_event *event);
	/* The keeper's: at its start, after each CM event, and otherwise every PUMP_TICK. */
	void (*tick)(struct pump *pump, uint64_t now);
};

struct pump_config {
	const struct pump_ops *ops;
	const char *thread_name;
	/* The places in all send queues, and in all receive queues. */
	uint32_t sends, receives;
	/* The user's, for pump_notice(). May be NULL. */
	void (*notice)(void *context, const char *sentence);
	void *context;
};

struct pump {
	struct pump_config config;
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_cq *send_cq, *recv_cq;
	struct dpv_cm_channel *channel;
	pthread_mutex_t lock;
	pthread_mutex_t polling; /* Held, before lock, from a poll until its handlers have run. */
	atomic_bool keeper_waits;
	atomic_bool stopping;
	bool is_delivering;
	bool has_keeper;
	pthread_t keeper;
	pid_t owner;
};

/* Make the PD, the CQs and the channel. Returns 0 or fail(); either way pump_fini() must follow. */
int pump_init(struct pump *pump, struct dpv_device *device, const struct pump_config *config);

/* Start calling the handlers. Returns 0 or fail(). */
int pump_start(struct pump *pump);

/*
 * Stop them. The caller, who must not hold the lock, is then the keeper, and works between
 * pump_lock() and pump_leave(). It does no harm after a failed pump_init() or pump_start().
 */
void pump_stop(struct pump *pump);

/* After pump_stop(), once the ids, QPs and regions are gone. It keeps errno and the sentence. */
void pump_fini(struct pump *pump);

void pump_lock(struct pump *pump);
void pump_unlock(struct pump *pump);

/* Flush and unlock. From a user's callback the flush is put off, so that posts go in groups. */
void pump_leave(struct pump *pump);

/* With the lock: flush, and call the user back unless another thread is doing so. */
void pump_deliver(struct pump *pump);

/* The keeper's, after destroying QPs: handle what they left in the CQs, so that none names them. */
void pump_drain(struct pump *pump);

/* True, with EDEADLK set, if this thread is inside a pump's deliver(), and so must not wait. */
bool pump_would_deadlock(const char *call);

/* Whether the pump is a parent process's, in which case the error is set to ENODEV. */
bool pump_is_inherited(const struct pump *pump);

/* Tell the user of something that no call can report. With the lock. */
void pump_notice(struct pump *pump, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* An id on the pump's channel, or fail_null(). */
struct dpv_cm_id *pump_create_id(struct pump *pump, void *context);

/* An RC QP for an id, on the pump's CQs, or fail_null(). */
struct dpv_qp *pump_create_qp(struct pump *pump, struct dpv_cm_id *id,
			      const struct dpv_qp_cap *cap);

#endif
