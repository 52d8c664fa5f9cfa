/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which worker has a QP. Only one may fill a CQ or draw on an SRQ, so those tie QPs together,
 * as do XRC and RD domains.
 */
#include "verbs/objects.h"

static struct worker *srq_worker(const struct dpv_qp *qp)
{
	return qp->srq && qp->srq->users ? qp->srq->worker : NULL;
}

static struct worker *cq_worker(const struct dpv_cq *cq)
{
	return cq && cq->users ? cq->worker : NULL;
}

static struct worker *domain_worker(const struct dpv_qp *qp)
{
	return qp->domain && qp->domain->users ? qp->domain->worker : NULL;
}

static bool is_elsewhere(const struct worker *tie, const struct worker *worker)
{
	return tie && tie != worker;
}

static bool has_tie_elsewhere(const struct dpv_qp *qp, const struct worker *worker)
{
	return is_elsewhere(cq_worker(qp->send_cq), worker) ||
	       is_elsewhere(cq_worker(qp->recv_cq), worker) ||
	       is_elsewhere(srq_worker(qp), worker) || is_elsewhere(domain_worker(qp), worker);
}

static void move_cq(struct dpv_cq *cq, struct worker *worker)
{
	if (!cq)
		return;
	cq->worker = worker;
	cq->queue.trigger.notes = &worker->notifier.triggers;
	cq->queue.events.notifier = &worker->notifier;
}

static void move_queues(const struct dpv_qp *qp, struct worker *worker)
{
	move_cq(qp->send_cq, worker);
	move_cq(qp->recv_cq, worker);
	if (qp->srq) {
		qp->srq->worker = worker;
		qp->srq->queue.events.notifier = &worker->notifier;
	}
	if (qp->domain && qp->domain->worker != worker) {
		qp->domain->worker = worker;
		worker_adopt_stand_ins(worker, &qp->domain->group);
	}
}

/* Have the QPs whose queues went to a worker follow them, with their other queues, and so on. */
static void follow_queues(struct dpv_device *device, struct worker *worker)
{
	struct dpv_qp *qp;
	bool moved;

	do {
		moved = false;
		LIST_FOREACH(qp, &device->qps, in_device) {
			if (!has_tie_elsewhere(qp, worker_of(&qp->wqp)))
				continue;
			move_queues(qp, worker);
			worker_adopt(worker, &qp->wqp);
			moved = true;
		}
	} while (moved);
}

struct worker *qp_place(const struct dpv_qp *qp)
{
	struct crew *crew = &qp->device->crew;
	struct worker *worker = srq_worker(qp);
	bool joins_workers;

	if (!worker)
		worker = domain_worker(qp);
	if (!worker)
		worker = cq_worker(qp->recv_cq);
	if (!worker)
		worker = cq_worker(qp->send_cq);
	if (!worker)
		worker = crew_idlest(crew);
	joins_workers = has_tie_elsewhere(qp, worker);
	if (joins_workers)
		crew_settle(crew);
	move_queues(qp, worker);
	if (joins_workers)
		follow_queues(qp->device, worker);
	return worker;
}
