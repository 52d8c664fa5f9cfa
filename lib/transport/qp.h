/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The transport as its worker sees it. It does no I/O: it is handed the time, parsed packets and
 * empty frames. Only the holder of the worker's role may call it.
 */
#ifndef DPV_TRANSPORT_QP_H
#define DPV_TRANSPORT_QP_H

#include <dpverbs/verbs.h>

#include "memory/keys.h"
#include "queue/shared_queue.h"
#include "queue/wqe.h"
#include "transport/connection.h"
#include "util/counters.h"

/* A loop over packets: all that it calls is inlined, across files too. */
#define FAST_PATH __attribute__((flatten))

struct qp {
	/* Any thread may read these two. The reason is set before the state. */
	_Atomic enum dpv_qp_state state;
	_Atomic(const char *) error;

	uint32_t num;
	uint8_t service;       /* SERVICE_RC, SERVICE_UC or SERVICE_UD. */
	atomic_bool has_heard; /* A packet has been admitted since RESET. */
	bool owes_drained;     /* SQD was entered with a wish for its event. */
	uint32_t access;       /* The remote operations that the peer may use. */
	uint32_t qkey;
	uint16_t pkey;
	struct domain domain;
	struct domain recv_domain; /* An SRQ has a PD of its own. */
	struct shared_queue *srq;
	struct counters *counters;
	struct connection conn;
	struct work_queue sq;
	struct work_queue rq; /* With an SRQ, it holds only the WQE of a message in progress. */
	struct event_source events;
};

static inline enum dpv_qp_state qp_state(const struct qp *qp)
{
	return atomic_load_explicit(&qp->state, memory_order_acquire);
}

static inline bool qp_is_reliable(const struct qp *qp)
{
	return qp->service == SERVICE_RC;
}

static inline bool qp_is_datagram(const struct qp *qp)
{
	return qp->service == SERVICE_UD;
}

/* Whether sends are flushed, for which qp_transmit() needs no path. */
static inline bool qp_has_failed(const struct qp *qp)
{
	return qp_state(qp) >= DPV_QPS_SQE;
}

/* Whether a send has started and not completed. */
static inline bool qp_is_sending(const struct qp *qp)
{
	return !qp_is_datagram(qp) && wq_tail(&qp->sq) != qp->conn.requester.unstarted;
}

/* Enter RESET, from any state or from all zeros. Posted work is dropped. */
void qp_reset(struct qp *qp);

/* Enter ERR and flush both queues. why must be static. */
void qp_enter_error(struct qp *qp, const char *why);

/* Make room for the peer's READs and atomics. Returns 0, or -ENOMEM with nothing changed. */
int qp_reserve_resources(struct qp *qp, uint8_t max_rd_atomic);

/* Get ready for RTR. */
void qp_start_responder(struct qp *qp, enum dpv_mtu mtu, uint32_t psn);

/* Get ready for RTS. */
void qp_start_requester(struct qp *qp, uint32_t psn);

/* Get ready to leave SQE for RTS. */
void qp_restart_requester(struct qp *qp);

/* Enter SQD. */
void qp_drain(struct qp *qp, bool wants_event);

void qp_receive(struct qp *qp, const struct packet *packet, uint64_t now);

/* Build the ACK or NAK that is owed, unless READ data must go first. The path must be resolved. */
void qp_acknowledge(struct qp *qp, struct frame_supply *supply);

/* If a plain ACK is owed, put it off until qp_renew_ack() and return true. */
static inline bool qp_hold_ack(struct qp *qp)
{
	if (qp->conn.responder.reply != REPLY_ACK)
		return false;
	qp->conn.responder.reply = REPLY_NONE;
	return true;
}

/* Owe an ACK for the newest SEND or WRITE packet, unless a NAK is owed, which covers it. */
void qp_renew_ack(struct qp *qp);

/*
 * Build whatever is due, until the supply runs out; or flush, in ERR. Unless it does run out, the
 * QP has no more to send until a post, a packet or its deadline. A UD QP stops where the path
 * changes, and needs only that of its oldest send resolved.
 */
void qp_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now);

/* The path of a UD QP's next send; NULL if it has none, or qp_transmit() would only fail it. */
struct path *qp_datagram_path(const struct qp *qp);

/* Whether qp_transmit() may have anything to do. */
bool qp_has_work(const struct qp *qp);

/* For qp_transmit() while the path is unresolved: do what needs none, and time RC's wait. */
void qp_await_path(struct qp *qp, uint64_t now);

/* When to call qp_expire(), or NEVER. Any call above may change it. */
static inline uint64_t qp_deadline(const struct qp *qp)
{
	return qp->conn.requester.deadline;
}

/* Returns true if the peer has been silent, and false if this was only the end of an RNR wait. */
bool qp_expire(struct qp *qp, uint64_t now);

#endif
