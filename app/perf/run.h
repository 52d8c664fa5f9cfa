/* SPDX-License-Identifier: BSD-3-Clause */
/* One test at one end: its queues, its memory, and how far each QP has come. */
#ifndef DPV_APP_PERF_RUN_H
#define DPV_APP_PERF_RUN_H

#include "perf/end.h"
#include "perf/plan.h"

#define NO_LIMIT  UINT64_MAX
#define SEEN_BITS 64
#define QKEY      0x11111111
/* A line for what is received outside the rings, and one for the first slot's frame header. */
#define SCRATCH_SIZE ((size_t)2 * CACHE_LINE)

/* A QP and its rings. Counts are of messages, and go on from the warm-up. */
struct lane {
	struct dpv_qp *qp, *xrc_target;
	struct dpv_srq *srq; /* Where its receives go, if not to the QP. */
	uint32_t index;
	uint32_t qpn;      /* Of the QP that receives. */
	uint32_t selector; /* How the peer names it: an XRC SRQ's number, or an Ethertype. */

	/* As a requester. */
	uint8_t *local;
	uint64_t remote;
	uint32_t remote_qpn, remote_selector;
	uint64_t limit; /* Where this phase ends. */
	uint64_t posted, signalled, completed;
	bool *done; /* See order.h. */

	/* As a responder. */
	uint8_t *target;
	uint64_t receives_posted, receives_taken;
	uint64_t served; /* If unreliable, one past the latest that came or was given up. */
	uint64_t seen;   /* Bit n: message served - 1 - n has come, or was given up. */
	bool *arrived;   /* See order.h. */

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
	bool peer_is_running; /* Its STOP is yet to come. */
	uint64_t peer_posted; /* What that said. */
};

/* See pace.h. */
struct pace {
	uint32_t unanswered; /* Our marks. */
	uint32_t owed;       /* The peer's, which are in marks[], oldest first. */
	uint64_t marks[ROUNDS_AHEAD];
	uint32_t lanes_ready; /* Those known to have reached the oldest. */
};

/* When the peer's messages stopped coming, as far as the slow path can tell. */
struct silence {
	uint64_t served, since_ns;
	uint64_t watched_ns, length_ns; /* The length leaves out time that we did not run. */
};

/* The receives of an SRQ, and the way from their completions to the lanes. */
struct shared {
	struct dpv_srq *srq;
	struct lane **by_number; /* An open hash table. */
	uint32_t mask;
	uint32_t gathered; /* Receives at the start of the run's list, yet to be posted. */
	uint64_t next_slot;
};

/* See raw.h. */
struct raw {
	uint8_t header[16]; /* The MACs and the tag. */
	uint32_t token, peer_token;
	uint32_t next_type;
};

struct run {
	struct test test;
	struct plan plan;
	struct end *end;
	enum side side;
	bool requests, responds;
	struct dpv_comp_channel *events;
	bool armed;
	struct dpv_cq *cqs[MAX_WORKERS]; /* One for each worker, since a CQ ties its QPs to one. */
	uint32_t cq_count;
	struct dpv_xrcd *xrcds[MAX_WORKERS];
	uint32_t xrcd_count;
	struct dpv_rdd *rdd;
	struct dpv_eec *eec; /* All lanes share it. */
	struct dpv_ah *ah;
	struct raw raw;
	struct shared shared;
	struct dpv_mr *mr;
	uint8_t *scratch;
	uint32_t header; /* The bytes in a receive buffer before the payload. */
	bool *flags;
	struct lane *lanes;
	struct lane *turn;   /* The lane of the next round trip. */
	struct lane *latest; /* The lane of the latest numbered message. */

	struct phase phase;
	struct pace pace;
	struct silence silence;
	uint64_t posted, completed, served, verified; /* Over all lanes. */
	uint32_t polls_left;                          /* Until the slow path is due. */
	uint64_t next_look_ns;
	uint64_t moved, moved_ns; /* completed + served, and when that last changed. */

	/* Built once. A list of n is the last n of these, so its end is always in one place. */
	struct dpv_send_wr sends[MAX_BATCH];
	struct dpv_sge send_sges[MAX_BATCH];
	struct dpv_recv_wr receives[MAX_BATCH];
	struct dpv_sge receive_sges[MAX_BATCH];
	struct dpv_wc wcs[2 * MAX_BATCH];
};

static inline bool run_takes_receives(const struct run *run)
{
	return run->responds && test_uses_receives(&run->test);
}

/* A request's length. Only a raw frame's header is sent from the buffer. */
static inline uint32_t run_send_size(const struct run *run)
{
	return run->test.size + (test_has(&run->test, FRAMED) ? run->header : 0);
}

/* Make and connect everything, in step with the peer. run_close() is due even if this fails. */
int run_open(struct run *run, struct end *end, const struct test *test);
int run_close(struct run *run);

#endif
