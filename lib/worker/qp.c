/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving a worker its QPs, and taking them away. */
#include "worker/internal.h"

void worker_attach(struct worker *worker, struct worker_qp *wqp)
{
	wqp->qp.counters = &worker->counters;
	wqp->timer.when = NEVER;
	qp_reset(&wqp->qp);
	worker->qps[wqp->qp.num] = wqp;
}

void worker_connect(struct worker *worker, struct worker_qp *wqp, struct neighbour *neighbour)
{
	wqp->neighbour = neighbour;
	wqp->neighbour_version = 0;
	worker_make_ready(worker, wqp);
}

void worker_reset(struct worker *worker, struct worker_qp *wqp)
{
	worker_take_doorbells(worker);
	qp_move(wqp, NULL);
	timer_set(&worker->timers, &wqp->timer, NEVER);
	if (wqp->neighbour)
		neighbour_put(&worker->ip, wqp->neighbour);
	wqp->neighbour = NULL;
	qp_reset(&wqp->qp);
}

void worker_detach(struct worker *worker, struct worker_qp *wqp)
{
	worker_reset(worker, wqp);
	worker->qps[wqp->qp.num] = NULL;
}
