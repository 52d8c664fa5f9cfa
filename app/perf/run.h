/* SPDX-License-Identifier: BSD-3-Clause */
/* One test at one end: its queues, its memory, and how far each QP has come. */
#ifndef DPV_APP_PERF_RUN_H
#define DPV_APP_PERF_RUN_H

#include "perf/end.h"
#include "perf/plan.h"

#define NO_LIMIT UINT64_MAX

/* A QP and its rings. Counts are of messages, and go on from the warm-up. */
struct lane {
	struct dpv_qp *qp;
	uint32_t index;

	/* As a requester. */
	uint8_t *local;
	uint64_t remote;
	uint64_t limit; /* Where this phase ends. */
	uint64_t posted, signalled, completed;

	/* As a responder. */
	uint8_t *target;
	uint64_t receives_posted;
	uint64_t served;

	/* The counts that notes have carried. */
	uint64_t peer_served, told_completed, told_served;
	bool note_in_flight;
};

/* What a phase asks for, and what the slow path between polls has noticed. */
struct phase {
	uint64_t iterations; /* For each QP, or NO_LIMIT. */
	uint64_t start_ns, deadline_ns;
	uint64_t first_message; /* The run's count of completed messages at the start. */
	bool measured;
	bool time_is_up;
	bool peer_has_spoken;
};

struct run {
	struct test test;
	struct plan plan;
	struct end *end;
	enum side side;
	bool requests, responds;
	struct dpv_cq *cq;
	struct dpv_mr *mr;
	struct lane *lanes;
	struct lane *turn; /* The lane of the next round trip. */

	struct phase phase;
	uint64_t posted, completed, served, verified; /* Over all lanes. */
	uint32_t polls;
	uint64_t next_look_ns;

	/* Built once. A list of n is the last n of these, so its end is always in one place. */
	struct dpv_send_wr sends[MAX_BATCH];
	struct dpv_sge send_sges[MAX_BATCH];
	struct dpv_recv_wr receives[MAX_BATCH];
	struct dpv_sge receive_sges[MAX_BATCH];
	struct dpv_wc wcs[2 * MAX_BATCH];
};

/* Make and connect everything, in step with the peer. run_close() is due even if this fails. */
int run_open(struct run *run, struct end *end, const struct test *test);
int run_close(struct run *run);

#endif
