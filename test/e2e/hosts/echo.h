/* SPDX-License-Identifier: BSD-3-Clause */
/* The two ends of an RC connection on which every message comes back, and is then compared. */
#ifndef DPV_TEST_HOSTS_ECHO_H
#define DPV_TEST_HOSTS_ECHO_H

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <dpverbs/cm.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

/* A CQ on which a thread can sleep. */
struct completions {
	struct dpv_comp_channel *channel;
	struct dpv_cq *cq;
};

struct echo {
	struct dpv_cm_id *id;
	struct dpv_qp *qp;
	struct dpv_mr *mr;
	struct completions completions;
	pthread_t thread;
	uint64_t salt; /* So that no other connection's message passes for one of ours. */
	atomic_ulong verified;
	atomic_bool must_stop;
	_Atomic(const char *) failure;
};

struct completions completions_create(struct dpv_device *device);
struct dpv_wc completions_await(const struct completions *completions);

/* Give the id a QP, with its receives posted. It lasts as long as the process. */
struct echo *echo_create(struct dpv_device *device, struct dpv_pd *pd, struct dpv_cm_id *id);

/* Send back whatever comes, on a thread that ends with the connection. */
void echo_serve(struct echo *echo);

/* Keep messages in flight, on a thread, until echo_stop() has seen the last come back. */
void echo_start(struct echo *echo);
void echo_stop(struct echo *echo);

#endif
