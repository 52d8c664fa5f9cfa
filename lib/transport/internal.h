/* SPDX-License-Identifier: BSD-3-Clause */
/* What the transport's files share among themselves. */
#ifndef DPV_TRANSPORT_INTERNAL_H
#define DPV_TRANSPORT_INTERNAL_H

#include "memory/sgl.h"
#include "transport/qp.h"
#include "util/clock.h"
#include "wire/aeth.h"

static inline void qp_count_many(struct qp *qp, enum counter counter, uint32_t times)
{
	qp->counters->value[counter] += times;
	if (times && (int)counter < QP_COUNTER_COUNT)
		qp_note(qp, counter, times);
}

static inline void qp_count(struct qp *qp, enum counter counter)
{
	qp_count_many(qp, counter, 1);
}

/* Stop waiting for a gap to be filled. */
static inline void qp_clear_early(struct qp *qp, struct early *early)
{
	qp_count_many(qp, COUNT_rx_out_of_sequence, early_clear(&qp->site->early, early));
}

/* early_take(), once the packets whose turn has passed are dropped. */
static inline struct held_packet *qp_take_early(struct qp *qp, struct early *early, uint32_t psn)
{
	qp_count_many(qp, COUNT_rx_stale, early_drop_before(&qp->site->early, early, psn));
	return early_take(&qp->site->early, early, psn);
}

struct fault;

/* How a service departs from the plain ones. What it has no use for is NULL. */
struct service_ops {
	/* It makes its own checks, with qp_admit() or without. */
	void (*receive)(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
			uint64_t now);
	/* Choose the receiver of the request at the expected PSN, or find a fault. */
	const struct fault *(*aim)(struct qp *qp, const struct packet *packet);
	bool (*has_work)(const struct qp *qp);
	void (*transmit)(struct qp *qp, struct frame_supply *supply, uint64_t now);
	enum expiry (*expire)(struct qp *qp, uint64_t now);
	/* Let go of all work in progress: before a flush, or in RESET without completions. */
	void (*stop)(struct qp *qp);
};

extern const struct service_ops rd_ops, eec_ops, xrc_target_ops, xrc_srq_ops, stand_in_ops, srd_ops;

/* In a work request, it asks for the QP's own Q_Key. */
#define QKEY_CONTROLLED (UINT32_C(1) << 31)

static inline uint32_t qkey_to_send(const struct qp *qp, uint32_t qkey)
{
	return qkey & QKEY_CONTROLLED ? qp->qkey : qkey;
}

static inline bool qp_is_receiving(const struct qp *qp)
{
	enum dpv_qp_state state = qp_state(qp);

	return state >= DPV_QPS_RTR && state <= DPV_QPS_SQE;
}

static inline bool qp_is_requesting(const struct qp *qp)
{
	enum dpv_qp_state state = qp_state(qp);

	return state == DPV_QPS_RTS || state == DPV_QPS_SQD;
}

static inline void qp_wake(struct qp *qp)
{
	qp->site->wake(qp);
}

/* journal.c */

void qp_note_refusal(struct qp *qp, const struct packet *request) SLOW_PATH;
void qp_note_send_error(struct qp *qp, enum dpv_wc_status status) SLOW_PATH;

/* kinds.c */

/* For a queue that a QP lacks. Nothing is ever added to it. */
extern struct completion_queue no_cq;

/* qp.c */

/* The checks whose failure draws no answer. It counts what it drops. */
bool qp_admit(struct qp *qp, const struct packet *packet);

/* Give up all that is outstanding, and go on from a PSN with the oldest WQE. */
void requester_skip_to(struct qp *qp, uint32_t psn);

/* Draw the consequences of the latest completions. */
void qp_settle(struct qp *qp);

/* qp_has_work() and qp_transmit(), for RC's or UC's requester and responder. */
bool connection_has_work(const struct qp *qp);
void connection_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now);

/* connection_transmit(), whatever the rate limit. */
void connection_build(struct qp *qp, struct frame_supply *supply, uint64_t now);

/* Enter ERR without flushing, so that the WQE at fault can complete first, with ERR in view. */
void qp_fail(struct qp *qp, const char *why) SLOW_PATH;

/* qp_fail() for a send's fault, which on an unreliable QP leads only to SQE. */
void qp_fail_send(struct qp *qp, const char *why) SLOW_PATH;

/* Flush the send queue and, in ERR, the receive queue. */
void qp_flush(struct qp *qp);

/* Retire the oldest send WQE, with a completion if it failed or is signalled. */
void sq_complete(struct qp *qp, const struct send_wqe *wqe, enum dpv_wc_status status);

/* receives.c: the receive queue, be it the QP's own or shared. */

/* The queue that it draws on, if that is not its own. */
static inline struct work_queue *rq_source(const struct qp *qp)
{
	struct qp *receiver = qp->receiver;

	if (receiver->srq)
		return &receiver->srq->wq;
	return receiver != qp ? &receiver->rq : NULL;
}

/* The WQE for the message in progress or the next one, or NULL. Looking does not take it. */
static inline const struct recv_wqe *rq_peek(const struct qp *qp)
{
	const struct recv_wqe *wqe = wq_oldest(&qp->rq);

	return wqe || !rq_source(qp) ? wqe : wq_oldest(rq_source(qp));
}

/* Keep that WQE from other QPs, beyond the current packet. */
void rq_hold(struct qp *qp);

/* Retire that WQE as the message that ends with packet, and is length bytes long in all. */
void rq_complete(struct qp *qp, const struct recv_wqe *wqe, const struct packet *packet,
		 uint32_t length);

/* Retire that WQE in error. */
void rq_fail(struct qp *qp, enum dpv_wc_status status) SLOW_PATH;

/* Forget the message in progress. A receive that it holds ends with status. */
void rq_abort(struct qp *qp, enum dpv_wc_status status);

/* group.c: borrowing another QP's receives and keys. */

extern const struct fault fault_no_receiver;

void qp_borrow_from(struct qp *qp, struct qp *receiver);

/* An EE context or stand-in does not go to ERR for a fault. It keeps it, and repeats its NAK. */
static inline bool qp_outlives_faults(const struct qp *qp)
{
	return qp_is_one_of(qp, KIND(EEC) | KIND(STAND_IN));
}

/* Whether its connection's packets may wait for their turn here, and need no other QP's word. */
static inline bool qp_holds_early(const struct qp *qp)
{
	if (qp->kind == QP_XRC_TARGET)
		return !qp->group->id || !qp->site->has_siblings;
	return !qp_outlives_faults(qp);
}

/* responder_receive() for one that has no fault yet. Returns any new one that draws a fatal NAK. */
const struct fault *borrower_receive(struct qp *qp, const struct packet *packet);

/* Stop a QP's borrowers. The receives that they hold are flushed, or in RESET dropped. */
void qp_recall(struct qp *receiver);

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

/* retry.c: timers and retry counts. */

extern const char no_mac_cause[];

enum expiry requester_expire(struct qp *qp, uint64_t now);
void requester_restart_timer(struct requester *requester, uint64_t now);

/* The oldest WQE ends with status, and the QP, or its send queue, with it. */
void requester_fail(struct qp *qp, enum dpv_wc_status status, const char *why) SLOW_PATH;

/* requester_fail(), for a buffer of the oldest WQE. */
void requester_fail_lkey(struct qp *qp, enum key_verdict verdict) SLOW_PATH;

/* A response shows that something from the oldest unacknowledged PSN on was lost. */
void requester_recover(struct qp *qp, uint64_t now);

void requester_await_receive(struct qp *qp, uint8_t timer_code, uint64_t now);

/* recovery.c: what to send again, and probes. */

void recovery_go_back(struct qp *qp) SLOW_PATH;

/* Send again as little as may mend the loss at the oldest unacknowledged PSN. */
void recovery_repair(struct qp *qp) SLOW_PATH;

/* Whether the repair under way, if there is one, will mend a loss at that PSN. */
bool recovery_covers_oldest(const struct qp *qp);

/* A packet has been sent again, and psn has moved past it. */
void recovery_note_resend(struct qp *qp) SLOW_PATH;

static inline bool recovery_is_idle(const struct recovery *recovery)
{
	return !(recovery->repair | recovery->is_behind | recovery->probes | recovery->old_probes);
}

/* unacked has moved, and with at_gap the peer has come no further. An idle one need not know. */
void recovery_note_progress(struct qp *qp, bool at_gap) SLOW_PATH;

void recovery_plan_probe(struct requester *requester, uint64_t now);
void recovery_probe_is_due(struct qp *qp, uint64_t now);

/* How much longer to wait after an RNR NAK, so that those drawn by probes spend no retry. */
uint64_t recovery_echo_time(const struct requester *requester);

/* The peer has answered a probe, and still lacks what was sent before it. */
void recovery_take_probe_answer(struct qp *qp) SLOW_PATH;

/* An ACK has brought neither progress nor credits, so a probe may have drawn it. */
void recovery_take_idle_ack(struct qp *qp) SLOW_PATH;

/* ecn.c */

void ecn_take_mark(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
		   uint64_t now) SLOW_PATH;
void ecn_take_cnp(struct qp *qp, const struct packet *packet, uint64_t now) SLOW_PATH;

/* connection_transmit() under a rate limit. */
void ecn_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
	__attribute__((noinline));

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

/* Find a range in the receiver's memory. An empty one needs no key, and leaves target as it is. */
const struct fault *rkey_resolve(const struct qp *qp, uint32_t rkey, uint32_t access, uint64_t va,
				 uint32_t length, uint8_t **target);

/* No receive is posted, or no memory is left, which ends no connection. */
extern const struct fault not_ready;

/* Check the packet at the expected PSN, and execute it unless it has a fault. */
const struct fault *responder_execute(struct qp *qp, const struct packet *packet);

/* Whether the message had a receive WQE when that packet met that fault. */
bool fault_hits_receive(const struct qp *qp, const struct packet *packet,
			const struct fault *fault);

/* Enter ERR, and report a fault by the receive WQE or else by its event. */
void responder_fail(struct qp *qp, const struct fault *fault, bool fails_receive) SLOW_PATH;

/* responder.c: RC's sequence rules. */

void responder_receive(struct qp *qp, const struct packet *packet);

/* Drop early requests that have waited too long. Call it around each packet while there are any. */
void responder_time_gap(struct qp *qp, uint64_t now) SLOW_PATH;

/* unreliable.c: UC's sequence rules. */

void unreliable_receive(struct qp *qp, const struct packet *packet);

/* datagram.c: UD, and what SRD and raw QPs share with it. */

enum { GRH_LEN = sizeof(struct dpv_grh) };

/* Fill a receive that is long enough with a packet's IP header and payload. */
enum key_verdict datagram_deliver(const struct qp *qp, const struct recv_wqe *wqe,
				  const struct packet *packet);

/* The receive for a message, or NULL if it is to be dropped. */
const struct recv_wqe *datagram_find_receive(struct qp *qp, uint32_t length);

/* Complete that receive, or fail for the verdict on its L_Key. */
void datagram_finish(struct qp *qp, const struct packet *packet, uint32_t length,
		     enum key_verdict verdict);

void datagram_receive(struct qp *qp, const struct packet *packet);
void datagram_transmit(struct qp *qp, struct frame_supply *supply);

/* raw.c */

void raw_build(const struct qp *qp, struct frame *frame, const struct send_wqe *wqe,
	       const struct span *spans, unsigned int span_count);

/* eec.c: what becomes of the one message that an EE context's requester has. */

void eec_finish(struct qp *eec) __attribute__((noinline));
void eec_fail(struct qp *eec, enum dpv_wc_status status, const char *why);
void eec_suspend(struct qp *eec, uint8_t timer_code, uint64_t now) __attribute__((noinline));

/* An RD QP with a send that has started joins the context's queue, or leaves it. */
void eec_enlist(struct qp *eec, struct qp *sender);
void eec_withdraw(struct qp *sender);

/* eec_responder.c */

void eec_take_request(struct qp *eec, const struct packet *packet);
const struct fault *eec_aim(struct qp *eec, const struct packet *packet);

/* srd/ */

int srd_init(struct qp *qp);
void srd_fini(struct qp *qp);
void srd_start_life(struct qp *qp, uint64_t now, uint64_t random);
bool srd_uses_path(const struct qp *qp, const struct path *path);
void srd_turn_away(const struct packet *packet, struct frame_supply *supply);

/* response.c: answers requests, in PSN order. */

/* Keep a new READ or atomic, and owe its response. */
void resource_add(struct qp *qp, const struct packet *request, uint64_t original);

/* Make the room that was reserved, if it is not there yet. False if memory has run out. */
bool resources_exist(struct responder *responder);
bool resources_full(const struct responder *responder);

/* Neither answer nor replay any of them. */
static inline void resources_forget(struct responder *responder)
{
	responder->resource_cursor = responder->resource_head;
	responder->resources_kept = 0;
}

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
