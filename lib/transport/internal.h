/* SPDX-License-Identifier: BSD-3-Clause */
/* What the transport's files share among themselves. */
#ifndef DPV_TRANSPORT_INTERNAL_H
#define DPV_TRANSPORT_INTERNAL_H

#include "memory/sgl.h"
#include "transport/qp.h"
#include "util/clock.h"
#include "wire/aeth.h"

static inline void qp_count(const struct qp *qp, enum counter counter)
{
	qp->counters->value[counter]++;
}

/* qp.c */

/* Enter ERR without flushing, so that the WQE at fault can complete first, with ERR in view. */
void qp_fail(struct qp *qp, const char *why) __attribute__((cold));
void qp_flush(struct qp *qp);

/* Retire the oldest send WQE, with a completion if it failed or is signalled. */
void sq_complete(struct qp *qp, const struct send_wqe *wqe, enum dpv_wc_status status);

/* Retire the oldest receive WQE, with a completion of which wr_id and qp_num are filled in here. */
void rq_complete(struct qp *qp, const struct recv_wqe *wqe, struct dpv_wc wc);

/* requester.c: sends requests. */

void requester_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now);
bool requester_has_work(const struct qp *qp);

/* retry.c: timers, and going back. */

void requester_restart_timer(struct requester *requester, uint64_t now);

/* The oldest WQE ends with status, and the QP with it. */
void requester_fail(struct qp *qp, enum dpv_wc_status status, const char *why)
	__attribute__((cold));

/* requester_fail(), for a buffer of the oldest WQE. */
void requester_fail_lkey(struct qp *qp, enum key_verdict verdict) __attribute__((cold));

/* A response shows that something from the oldest unacknowledged PSN on was lost. */
void requester_recover(struct qp *qp, uint64_t now);

void requester_await_receive(struct qp *qp, uint8_t timer_code, uint64_t now);

/* completer.c: takes responses, and completes requests. */

void completer_receive(struct qp *qp, const struct packet *packet, uint64_t now);

/* responder.c: checks and executes requests. */

/* A fault that ends the connection, with all that follows from it. */
struct fault {
	uint8_t syndrome;
	enum dpv_wc_status status; /* Of the receive WQE, if the message was using one. */
	const char *why;
};

extern const struct fault rkey_faults[KEY_VERDICTS];

void responder_receive(struct qp *qp, const struct packet *packet);

/* response.c: answers them, in PSN order. */

/* Keep a new READ or atomic, and owe its response. */
void resource_add(struct responder *responder, const struct packet *request, uint64_t original);
bool resources_full(const struct responder *responder);

/* Owe a duplicate's response again. False if it matches nothing that is kept. */
bool resource_replay(struct qp *qp, const struct packet *request);

/* The QP fails once earlier requests are answered and this NAK has left. */
void responder_owe_fatal_nak(struct responder *responder, const struct fault *fault, uint32_t psn,
			     bool fails_receive);

void responder_transmit(struct qp *qp, struct frame_supply *supply);

static inline bool responder_has_responses(const struct responder *responder)
{
	return responder->resource_cursor != responder->resource_head;
}

#endif
