/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving a worker its QPs, and taking them away. */
#include <stdlib.h>

#include "worker/internal.h"

void worker_equip(struct worker *worker, struct worker_qp *wqp)
{
	struct qp *qp = &wqp->qp;

	qp->counters = &worker->counters;
	qp->site = &worker->site;
	qp->domain.window_lock = qp->recv_domain.window_lock = &worker->commons;
	wqp->worker = worker;
}

static void enrol(struct worker *worker, struct worker_qp *wqp)
{
	struct qp *qp = &wqp->qp;

	worker_equip(worker, wqp);
	qp->events.notifier = &worker->notifier;
	worker->qps[qp->num % QP_NUMS] = wqp;
	worker->qp_count++;
	worker->crew->qp_index_end = RTE_MAX(worker->crew->qp_index_end, qp->num % QP_NUMS + 1);
	worker->crew->owners[qp->num % QP_NUMS] = worker->index;
}

static void unschedule(struct worker_qp *wqp)
{
	qp_move(wqp, NULL);
	timer_set(&worker_of(wqp)->timers, &wqp->timer, NEVER);
}

static void strike_off(struct worker_qp *wqp)
{
	struct worker *worker = worker_of(wqp);

	worker->qps[wqp->qp.num % QP_NUMS] = NULL;
	worker->qp_count--;
	worker->crew->owners[wqp->qp.num % QP_NUMS] = 0;
}

void worker_attach(struct worker *worker, struct worker_qp *wqp, void *handle)
{
	event_source_init(&wqp->qp.events, &worker->notifier, handle);
	wqp->timer.when = NEVER;
	enrol(worker, wqp);
	qp_reset(&wqp->qp);
}

/* Its first turn with the new worker sets its timer again. */
void worker_adopt(struct worker *worker, struct worker_qp *wqp)
{
	unschedule(wqp);
	qp_drop_early(&wqp->qp);
	strike_off(wqp);
	enrol(worker, wqp);
	worker_make_ready(worker, wqp);
}

void worker_drop_stand_in(struct worker_qp *wqp)
{
	unschedule(wqp);
	stand_in_fini(&wqp->qp);
	worker_of(wqp)->crew->stand_ins--;
	free(wqp);
}

void worker_adopt_stand_ins(struct worker *worker, struct qp_group *group)
{
	for (struct qp *qp = LIST_FIRST(&group->borrowers), *next; qp; qp = next) {
		struct worker_qp *wqp = worker_qp_of(qp);

		next = LIST_NEXT(qp, in_group);
		if (qp->kind != QP_STAND_IN)
			continue;
		if (!worker) {
			worker_drop_stand_in(wqp);
			continue;
		}
		unschedule(wqp);
		worker_equip(worker, wqp);
		worker_make_ready(worker, wqp);
	}
}

static void set_next_hop(struct worker_qp *wqp, struct neighbour *neighbour)
{
	if (wqp->next_hop)
		neighbour_put(&worker_of(wqp)->crew->ip, wqp->next_hop);
	wqp->next_hop = neighbour;
	wqp->mac = 0;
	wqp->patient_until = 0;
}

void worker_connect(struct worker_qp *wqp, struct neighbour *neighbour)
{
	set_next_hop(wqp, neighbour);
	worker_make_ready(worker_of(wqp), wqp);
}

void worker_resume(struct worker_qp *wqp)
{
	wqp->patient_until = 0;
	if (qp_has_work(&wqp->qp))
		worker_make_ready(worker_of(wqp), wqp);
}

void worker_end(struct worker_qp *wqp)
{
	wqp->must_end = false;
	qp_enter_error(&wqp->qp, "the QP's connection has ended");
}

void worker_reset(struct worker_qp *wqp)
{
	/* Its doorbell may be with a worker that it has left, which passes it on. */
	FOR_EACH_WORKER(worker, worker_of(wqp)->crew)
		worker_take_doorbells(worker);
	worker_take_doorbells(worker_of(wqp));
	unschedule(wqp);
	set_next_hop(wqp, NULL);
	wqp->must_end = false;
	worker_read_clock(worker_of(wqp));
	qp_reset(&wqp->qp);
}

void worker_detach(struct worker_qp *wqp)
{
	worker_reset(wqp);
	event_source_fini(&wqp->qp.events);
	strike_off(wqp);
}
