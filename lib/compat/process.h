/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a process has once: its device, which all its contexts share and which stays open until it
 * exits; a lock for all but the data path; and a thread that hands out the device's events.
 */
#ifndef DPV_COMPAT_PROCESS_H
#define DPV_COMPAT_PROCESS_H

#include <sys/queue.h>

#include <dpverbs/cm.h>

#include "abi.h"
#include "common/base.h"

struct process {
	struct dpv_device *device; /* NULL until process_start(), and again in a forked child. */
	struct dpv_device_attr limits;
	struct dpv_cm_channel *cm_channel;
	LIST_HEAD(, context) contexts;
	LIST_HEAD(, id) ids;
	/* What librdmacm's ids share. */
	struct ibv_context *cm_context;
	struct ibv_pd *cm_pd;
	struct ibv_xrcd *cm_xrcd;
	/* One more than the parent's. What has another was inherited, and must be left alone. */
	unsigned int generation;
};

extern struct process process;

/* With the lock, open the device unless it is open. Returns 0 or fail(), and logs why. */
int process_start(void);

/*
 * Until the end of the block, keep the thread from being cancelled. libibverbs' calls are safe
 * against that, and dpverbs' are not.
 */
#define UNCANCELLED \
	__attribute__((cleanup(cancel_restore), unused)) const int cancel_state_ = cancel_disable()

/* The same, with the lock. Blocks may nest. */
#define LOCKED \
	__attribute__((cleanup(process_unlock), unused)) const int cancel_state_ = process_lock()

static inline int cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void cancel_restore(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

int process_lock(void);
void process_unlock(const int *cancel_state);

/* The events of one object that the program has taken, less those that it has acknowledged. */
typedef int64_t unacked_t;

/* Both need the lock, which the second gives up until the count is no longer positive. */
void process_ack(unacked_t *unacked, unsigned int count);
void process_await_acks(const unacked_t *unacked);

/*
 * A program shows at most an errno, so these log the sentence of the latest failure. Programs probe
 * by failing, so the first does that only if DPV_LOG asks. Both return errno, and keep it.
 */
int log_failure(void) __attribute__((cold));
int warn_of_failure(void) __attribute__((cold));

/* From dpverbs' way of failing to the three of rdma-core. */
#define as_errno(result)     ((result) ? log_failure() : 0)
#define as_minus_one(result) ((result) ? (log_failure(), -1) : 0)
#define as_null(result)      ((void)(result), log_failure(), NULL)

/* The thread calls these with the lock, when there may be events, and as the process exits. */
void async_dispatch(void);
void cm_dispatch(void);
void cm_hang_up(void);

#endif
