/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The transport as its worker sees it. It does no I/O: it is handed the time, parsed packets and
 * empty frames. Only the holder of the worker's role may call it.
 */
#ifndef DPV_TRANSPORT_QP_H
#define DPV_TRANSPORT_QP_H

#include <dpverbs/verbs.h>

#include "memory/keys.h"
#include "queue/completion_queue.h"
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
	uint32_t access; /* The remote operations that the peer may use. */
	struct domain domain;
	struct counters *counters;
	struct connection conn;
	struct work_queue sq;
	struct work_queue rq;
};

static inline enum dpv_qp_state qp_state(const struct qp *qp)
{
	return atomic_load_explicit(&qp->state, memory_order_acquire);
}

/* Enter RESET, from any state or from all zeros. Posted work is dropped. */
void qp_reset(struct qp *qp);

/* Enter ERR and flush both queues. why must be static. */
void qp_enter_error(struct qp *qp, const char *why);

/* Get ready for RTR. Returns 0, or -ENOMEM with nothing changed. */
int qp_start_responder(struct qp *qp, const struct route *route, enum dpv_mtu mtu, uint32_t psn,
		       uint8_t max_rd_atomic);

/* Get ready for RTS. */
void qp_start_requester(struct qp *qp, uint32_t psn);

void qp_receive(struct qp *qp, const struct packet *packet, uint64_t now);

/* Build the ACK or NAK that is owed, unless READ data must go first. The path must be resolved. */
void qp_acknowledge(struct qp *qp, struct frame_supply *supply);

/*
 * Build whatever is due, until the supply runs out; or flush, in ERR. Unless it does run out, the
 * QP has no more to send until a post, a packet or its deadline.
 */
void qp_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now);

/* Whether qp_transmit() may have anything to do. */
bool qp_has_work(const struct qp *qp);

/* In place of qp_transmit() while the path is unresolved, so that the wait cannot be endless. */
void qp_await_path(struct qp *qp, uint64_t now);

/* When to call qp_expire(), or NEVER. Any call above may change it. */
static inline uint64_t qp_deadline(const struct qp *qp)
{
	return qp->conn.requester.deadline;
}

/* Returns true if the peer has been silent, and false if this was only the end of an RNR wait. */
bool qp_expire(struct qp *qp, uint64_t now);

#endif
