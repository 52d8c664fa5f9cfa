/* SPDX-License-Identifier: BSD-3-Clause */
/* QPs as their worker schedules them. */
#ifndef DPV_WORKER_QP_H
#define DPV_WORKER_QP_H

#include <sys/queue.h>

#include "ip/ip.h"
#include "transport/qp.h"
#include "worker/timers.h"

struct worker;

/* The top six bits of a QP number are left for a process's slot on a shared device. */
enum { FIRST_QP_NUM = 2, QP_NUMS = 1 << 18 };

TAILQ_HEAD(qp_list, worker_qp);

/* A QP with what its worker needs to schedule it. */
struct worker_qp {
	struct qp qp;
	struct qp_list *list; /* The ready list, the parked list or NULL. */
	TAILQ_ENTRY(worker_qp) entry;
	struct timer
		timer; /* At or before the QP's deadline: it is moved back only when it fires. */
	struct neighbour *neighbour;
	uint32_t neighbour_version; /* That of the MAC in the QP's header template. */

	/* Written by posters. */
	alignas(RTE_CACHE_LINE_SIZE) atomic_bool rung;
	struct worker_qp *next_rung;
};

/* These need worker_lock(). */
void worker_attach(struct worker *worker, struct worker_qp *wqp);
void worker_detach(struct worker *worker, struct worker_qp *wqp);
/* Take over a held neighbour as the QP's next hop, and start ARP if need be. */
void worker_connect(struct worker *worker, struct worker_qp *wqp, struct neighbour *neighbour);
void worker_reset(struct worker *worker, struct worker_qp *wqp);

#endif
