/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP as it was at one instant, and that in words. */
#ifndef DPV_WORKER_STATUS_H
#define DPV_WORKER_STATUS_H

#include <stdio.h>

#include "transport/wait.h"
#include "worker/qp.h"

struct qp_status {
	uint32_t num;
	unsigned int worker;
	const char *type; /* "RC", say. These three strings are static. */
	const char *state;
	const char *error; /* NULL unless it has failed. */
	enum wait wait;
	bool has_peer;
	union dpv_gid peer_ip;
	uint32_t peer_qp;
	uint32_t mtu;   /* 0 before RTR. */
	uint32_t sends; /* Posted, and not done. */
	uint32_t receives;
	struct psns psns;
	uint64_t counts[QP_COUNTER_COUNT];
	uint64_t taken_at;
};

struct wait_text {
	const char *name;
	const char *sentence; /* It follows "waiting for". */
};

extern const struct wait_text wait_texts[WAIT_COUNT];

const char *qp_state_name(enum dpv_qp_state state);

/* status.c: needs the QP's role. journal may be NULL. */
void qp_take_status(const struct worker_qp *wqp, struct qp_status *status, struct journal *journal);

/* words.c: these write no newline, but for the last. */

/* Such as "RC QP 0x000012 (to QP 0x000013 at 192.0.2.2, path MTU 1024)". */
void print_qp_name(FILE *out, const struct qp_status *status);
void print_packet(FILE *out, const struct packet_digest *packet);
void print_send(FILE *out, const struct send_wqe *send);

/* Several lines: all of status, and the events of its journal. */
void print_qp(FILE *out, const struct qp_status *status, const struct journal *journal);

#endif
