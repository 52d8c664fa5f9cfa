/* SPDX-License-Identifier: BSD-3-Clause */
/* Which QP sends next, and which waits for a timer or for ARP. */
#include "worker/schedule.h"

#include <rte_common.h>

#include "worker/internal.h"

static void follow_deadline(struct worker *worker, struct worker_qp *wqp)
{
	if (unlikely(qp_deadline(&wqp->qp) < wqp->timer.when))
		timer_set(&worker->timers, &wqp->timer, qp_deadline(&wqp->qp));
}

/* Bring the header template up to date. False while the next hop's MAC is unknown. */
static bool refresh_path(struct worker_qp *wqp)
{
	const struct neighbour *neighbour = wqp->neighbour;
	struct path *path = &wqp->qp.conn.path;

	if (likely(neighbour) && unlikely(neighbour->version != wqp->neighbour_version)) {
		template_set_mac(&path->headers, neighbour->mac);
		wqp->neighbour_version = neighbour->version;
		path->resolved = true;
	}
	return path->resolved;
}

/* ACKs do not queue behind other QPs' data, and one covers all that the burst brought its QP. */
void worker_answer(struct worker *worker, struct worker_qp *wqp)
{
	if (likely(refresh_path(wqp)))
		qp_acknowledge(&wqp->qp, &worker->outbox.supply);
	if (qp_has_work(&wqp->qp))
		worker_make_ready(worker, wqp);
	follow_deadline(worker, wqp);
}

static void park(struct worker *worker, struct worker_qp *wqp, struct frame_supply *supply)
{
	arp_solicit(&worker->ip, wqp->neighbour, supply, worker->now);
	if (!qp_has_work(&wqp->qp))
		return;
	qp_await_path(&wqp->qp, worker->now);
	qp_move(wqp, &worker->parked);
	worker->unpark_at = RTE_MIN(worker->unpark_at, wqp->neighbour->next_request);
}

void worker_unpark(struct worker *worker)
{
	while (!TAILQ_EMPTY(&worker->parked))
		qp_move(TAILQ_FIRST(&worker->parked), &worker->ready);
	worker->unpark_at = NEVER;
	worker->ip.learned = false;
}

static void run_qp(struct worker *worker, struct worker_qp *wqp, struct frame_supply *supply)
{
	struct qp *qp = &wqp->qp;

	qp_move(wqp, NULL);
	if (likely(refresh_path(wqp)) || qp_state(qp) == DPV_QPS_ERR) {
		qp_transmit(qp, supply, worker->now);
		if (!supply_left(supply) && qp_has_work(qp))
			qp_move(wqp, &worker->ready);
	} else if (wqp->neighbour) {
		park(worker, wqp, supply);
	}
	follow_deadline(worker, wqp);
}

void worker_run_ready(struct worker *worker)
{
	struct frame_supply *all = &worker->outbox.supply;
	struct frame_supply budget = { all->next, all->next + RTE_MIN(supply_left(all),
								      (uint32_t)LINK_BURST) };

	while (!TAILQ_EMPTY(&worker->ready) && supply_left(&budget))
		run_qp(worker, TAILQ_FIRST(&worker->ready), &budget);
	all->next = budget.next;
}

void worker_fire_timers(struct worker *worker, uint64_t until)
{
	while (timers_next(&worker->timers) <= until) {
		struct worker_qp *wqp =
			container_of(timers_first(&worker->timers), struct worker_qp, timer);

		if (qp_deadline(&wqp->qp) <= until) {
			/* Silence may mean that the next hop has a new MAC. */
			if (qp_expire(&wqp->qp, worker->now))
				arp_solicit(&worker->ip, wqp->neighbour, &worker->outbox.supply,
					    worker->now);
			worker_make_ready(worker, wqp);
		}
		timer_set(&worker->timers, &wqp->timer, qp_deadline(&wqp->qp));
	}
	worker->timer_delays = 0;
}
