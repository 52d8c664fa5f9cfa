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

/* qp_fail() for a send's fault, which on an unreliable QP leads only to SQE. */
void qp_fail_send(struct qp *qp, const char *why) __attribute__((cold));

/* Flush the send queue and, in ERR, the receive queue. */
void qp_flush(struct qp *qp);

/* Retire the oldest send WQE, with a completion if it failed or is signalled. */
void sq_complete(struct qp *qp, const struct send_wqe *wqe, enum dpv_wc_status status);

/* receives.c: the receive queue, be it the QP's own or shared. */

/* The WQE for the message in progress or the next one, or NULL. Looking does not take it. */
static inline const struct recv_wqe *rq_peek(const struct qp *qp)
{
	const struct recv_wqe *wqe = wq_oldest(&qp->rq);

	return wqe || !qp->srq ? wqe : wq_oldest(&qp->srq->wq);
}

/* Keep that WQE from other QPs, beyond the current packet. */
void rq_hold(struct qp *qp);

/* Retire that WQE as the message that ends with packet, and is length bytes long in all. */
void rq_complete(struct qp *qp, const struct recv_wqe *wqe, const struct packet *packet,
		 uint32_t length);

/* Retire that WQE in error. */
void rq_fail(struct qp *qp, enum dpv_wc_status status) __attribute__((cold));

/* requester.c: sends requests. */

void requester_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now);
bool requester_has_work(const struct qp *qp);

/* Run the next requests as far as they need no path. */
void requester_run_locals(struct qp *qp);

/* Find part of a SEND's or WRITE's data, as sgl_resolve() does. */
static inline int wqe_gather(const struct qp *qp, struct send_wqe *wqe, uint32_t offset,
			     uint32_t length, struct span *spans)
{
	if (!(wqe->flags & DPV_SEND_INLINE))
		return sgl_resolve(&qp->domain, wqe->sgl, 0, offset, length, spans);
	spans[0] = (struct span){ (uint8_t *)wqe->sgl + offset, length };
	return length != 0;
}

/* retry.c: timers, and going back. */

void requester_restart_timer(struct requester *requester, uint64_t now);

/* The oldest WQE ends with status, and the QP, or its send queue, with it. */
void requester_fail(struct qp *qp, enum dpv_wc_status status, const char *why)
	__attribute__((cold));

/* requester_fail(), for a buffer of the oldest WQE. */
void requester_fail_lkey(struct qp *qp, enum key_verdict verdict) __attribute__((cold));

/* A response shows that something from the oldest unacknowledged PSN on was lost. */
void requester_recover(struct qp *qp, uint64_t now);

void requester_await_receive(struct qp *qp, uint8_t timer_code, uint64_t now);

/* completer.c: takes responses, and completes requests. */

void completer_receive(struct qp *qp, const struct packet *packet, uint64_t now);

/* execute.c: checks and executes requests. */

/* A fault that ends the connection, with all that follows from it. */
struct fault {
	uint8_t syndrome;
	enum dpv_wc_status status; /* Of the receive WQE, if the message was using one. */
	enum dpv_event_type event; /* If it was not. */
	const char *why;
};

extern const struct fault rkey_faults[KEY_VERDICTS], lkey_faults[KEY_VERDICTS];

/* No receive is posted, which ends no connection. */
extern const struct fault not_ready;

/* Check the packet at the expected PSN, and execute it unless it has a fault. */
const struct fault *responder_execute(struct qp *qp, const struct packet *packet);

/* Whether the message had a receive WQE when that packet met that fault. */
bool fault_hits_receive(const struct qp *qp, const struct packet *packet,
			const struct fault *fault);

/* Enter ERR, and report a fault by the receive WQE or else by its event. */
void responder_fail(struct qp *qp, const struct fault *fault, bool fails_receive)
	__attribute__((cold));

/* responder.c: RC's sequence rules. */

void responder_receive(struct qp *qp, const struct packet *packet);

/* unreliable.c: UC's. */

void unreliable_receive(struct qp *qp, const struct packet *packet);

/* datagram.c: UD, which has none. */

void datagram_receive(struct qp *qp, const struct packet *packet);
void datagram_transmit(struct qp *qp, struct frame_supply *supply);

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
