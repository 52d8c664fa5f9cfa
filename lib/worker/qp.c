/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving a worker its QPs, and taking them away. */
#include "worker/internal.h"

void worker_attach(struct worker *worker, struct worker_qp *wqp, void *handle)
{
	event_source_init(&wqp->qp.events, &worker->notifier, handle);
	wqp->qp.counters = &worker->counters;
	wqp->timer.when = NEVER;
	qp_reset(&wqp->qp);
	worker->qps[wqp->qp.num] = wqp;
}

static void set_next_hop(struct worker *worker, struct worker_qp *wqp, struct neighbour *neighbour)
{
	if (wqp->hop.neighbour)
		neighbour_put(&worker->ip, wqp->hop.neighbour);
	wqp->hop = (struct next_hop){ .neighbour = neighbour };
	wqp->patient_until = 0;
}

void worker_connect(struct worker *worker, struct worker_qp *wqp, struct neighbour *neighbour)
{
	set_next_hop(worker, wqp, neighbour);
	worker_make_ready(worker, wqp);
}

void worker_resume(struct worker *worker, struct worker_qp *wqp)
{
	wqp->patient_until = 0;
	if (qp_has_work(&wqp->qp))
		worker_make_ready(worker, wqp);
}

void worker_reset(struct worker *worker, struct worker_qp *wqp)
{
	worker_take_doorbells(worker);
	qp_move(wqp, NULL);
	timer_set(&worker->timers, &wqp->timer, NEVER);
	set_next_hop(worker, wqp, NULL);
	qp_reset(&wqp->qp);
}

void worker_detach(struct worker *worker, struct worker_qp *wqp)
{
	worker_reset(worker, wqp);
	event_source_fini(&wqp->qp.events);
	worker->qps[wqp->qp.num] = NULL;
}
