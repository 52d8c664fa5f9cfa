/* SPDX-License-Identifier: BSD-3-Clause */
/* Which QP sends next, and which waits for a timer or for a MAC. */
#include "worker/schedule.h"

#include <rte_common.h>

#include "worker/internal.h"

/* How long a UC or UD send waits for a MAC. */
#define PATIENCE (1000 * MSEC)

static void follow_deadline(struct worker *worker, struct worker_qp *wqp)
{
	if (unlikely(qp_deadline(&wqp->qp) < wqp->timer.when))
		timer_set(&worker->timers, &wqp->timer, qp_deadline(&wqp->qp));
}

/* Bring the header template up to date. False while the next hop's MAC is unknown. */
static bool refresh_path(struct worker_qp *wqp)
{
	struct path *path = &wqp->qp.conn.path;
	packed_mac mac = likely(wqp->next_hop) ? wqp->next_hop->mac : 0;

	if (unlikely(mac != wqp->mac)) {
		template_set_mac(&path->headers, mac);
		wqp->mac = mac;
		path->resolved = true;
	}
	return path->resolved;
}

/* The ACK timer runs meanwhile, so behind thousands of QPs a resend would use up its retries. */
static void line_up(struct worker *worker, struct worker_qp *wqp)
{
	if (likely(!qp_owes_resend(&wqp->qp))) {
		worker_make_ready(worker, wqp);
		return;
	}
	qp_move(wqp, NULL);
	TAILQ_INSERT_HEAD(&worker->ready, wqp, entry);
	wqp->list = &worker->ready;
}

/* ACKs do not queue behind other QPs' data, and one covers all that the burst brought its QP. */
static void answer(struct worker *worker, struct worker_qp *wqp)
{
	struct frame_supply *supply = &worker->outbox.supply;
	const struct frame *first = supply->next;

	if (likely(refresh_path(wqp)))
		qp_acknowledge(&wqp->qp, supply);
	else if (wqp->qp.kind == QP_SRD)
		srd_acknowledge(&wqp->qp, supply);
	qp_count_sent(&wqp->qp, first, supply);
	if (qp_has_work(&wqp->qp))
		line_up(worker, wqp);
	follow_deadline(worker, wqp);
}

void worker_answer(struct worker *worker, struct worker_qp *wqp)
{
	if (worker->holds_acks && qp_hold_ack(&wqp->qp) && !wqp->ack_is_held) {
		wqp->ack_is_held = true;
		wqp->next_held = worker->held;
		worker->held = wqp;
	}
	answer(worker, wqp);
}

void worker_send_held_acks(struct worker *worker)
{
	for (struct worker_qp *wqp = worker->held; wqp; wqp = wqp->next_held) {
		wqp->ack_is_held = false;
		qp_renew_ack(&wqp->qp);
		answer(worker, wqp);
	}
	worker->held = NULL;
}

static void park(struct worker *worker, struct worker_qp *wqp, uint64_t until)
{
	qp_move(wqp, &worker->parked);
	worker->unpark_at = RTE_MIN(worker->unpark_at, until);
}

/* The QP runs as ever, with its checks and completions, but its frames stay here. */
static void lose_burst(struct worker *worker, struct qp *qp, struct frame_supply supply)
{
	const struct traffic before = qp->traffic;
	uint32_t lost;

	qp_transmit(qp, &supply, worker->now);
	lost = qp->traffic.tx_frames - before.tx_frames;
	qp->traffic = before;
	worker->counters.value[COUNT_tx_unresolved] += lost;
	if (lost)
		qp_note(qp, COUNT_tx_unresolved, lost);
}

static void await_mac(struct worker *worker, struct worker_qp *wqp, struct neighbour *neighbour,
		      struct frame_supply *supply)
{
	struct qp *qp = &wqp->qp;

	neighbour_solicit(worker_ip(worker), neighbour, supply, worker->now);
	qp_await_path(qp, worker->now);
	if (!qp_has_work(qp))
		return;
	if (!wqp->patient_until)
		wqp->patient_until = worker->now + PATIENCE;
	if (!qp_is_reliable(qp) &&
	    (neighbour_is_silent(neighbour) || worker->now > wqp->patient_until)) {
		wqp->patient_until = 0;
		lose_burst(worker, qp, *supply);
		park(worker, wqp, worker->now);
		return;
	}
	park(worker, wqp, neighbour->next_request);
}

void worker_unpark(struct worker *worker)
{
	struct ip_host *ip = worker_ip(worker);

	while (!TAILQ_EMPTY(&worker->parked))
		qp_move(TAILQ_FIRST(&worker->parked), &worker->ready);
	groups_report(ip, &worker->outbox.supply, worker->now);
	worker->unpark_at = ip->report_at;
	if (!worker_has_ip_news(worker))
		return;
	worker->ip_news = ip->news;
	/* Others may be asleep, with QPs that wait for the same news. */
	FOR_EACH_WORKER(other, worker->crew)
		if (other != worker)
			worker_nudge(other);
}

static void keep_mac_fresh(struct worker *worker, struct neighbour *neighbour,
			   struct frame_supply *supply)
{
	if (unlikely(neighbour_is_stale(neighbour, worker->now)))
		neighbour_solicit(worker_ip(worker), neighbour, supply, worker->now);
}

static void run_connected_qp(struct worker *worker, struct worker_qp *wqp,
			     struct frame_supply *supply)
{
	if (unlikely(!refresh_path(wqp))) {
		await_mac(worker, wqp, wqp->next_hop, supply);
		return;
	}
	if (!qp_is_reliable(&wqp->qp))
		keep_mac_fresh(worker, wqp->next_hop, supply);
	qp_transmit(&wqp->qp, supply, worker->now);
}

/* Workers share address handles, so the MAC goes into frames. The ICRC does not cover it. */
static void transmit_to(struct worker *worker, struct qp *qp, packed_mac mac,
			struct frame_supply *supply)
{
	struct frame *frame = supply->next;

	qp_transmit(qp, supply, worker->now);
	for (; frame < supply->next; frame++)
		mac_unpack(frame->data, mac);
}

/* Returns false if the QP must wait for other workers to take in their copies. */
static bool send_to_group(struct worker *worker, struct worker_qp *wqp, packed_mac mac,
			  struct frame_supply *supply)
{
	unsigned int room = RTE_MIN(handover_room(worker), supply_left(supply));
	struct frame_supply part = { supply->next, supply->next + room };

	if (!room) {
		park(worker, wqp, worker->now);
		return false;
	}
	transmit_to(worker, &wqp->qp, mac, &part);
	worker_loop_to_group(worker, supply->next, (unsigned int)(part.next - supply->next));
	supply->next = part.next;
	return true;
}

/* Returns false if the QP must wait. */
static bool send_datagrams(struct worker *worker, struct worker_qp *wqp, struct neighbour *next_hop,
			   struct frame_supply *supply)
{
	packed_mac mac = next_hop->mac;

	if (unlikely(!mac)) {
		await_mac(worker, wqp, next_hop, supply);
		return false;
	}
	wqp->patient_until = 0;
	if (unlikely(next_hop->is_group))
		return send_to_group(worker, wqp, mac, supply);
	keep_mac_fresh(worker, next_hop, supply);
	transmit_to(worker, &wqp->qp, mac, supply);
	return true;
}

static void run_datagram_qp(struct worker *worker, struct worker_qp *wqp,
			    struct frame_supply *supply)
{
	while (supply_left(supply) && qp_has_work(&wqp->qp)) {
		struct path *path = qp_datagram_path(&wqp->qp);

		if (unlikely(!path))
			qp_transmit(&wqp->qp, supply, worker->now);
		else if (!send_datagrams(worker, wqp,
					 container_of(path, struct worker_ah, path)->next_hop,
					 supply))
			return;
	}
}

static void run_qp(struct worker *worker, struct worker_qp *wqp, struct frame_supply *supply)
{
	struct qp *qp = &wqp->qp;

	qp_move(wqp, NULL);
	if (unlikely(atomic_load_explicit(&wqp->must_end, memory_order_relaxed)))
		worker_end(wqp);
	if (likely(wqp->next_hop && !qp_has_failed(qp)))
		run_connected_qp(worker, wqp, supply);
	else if (qp_is_one_of(qp, KIND(UD) | KIND(RAW_IPV6)) && !qp_has_failed(qp))
		run_datagram_qp(worker, wqp, supply);
	else
		qp_transmit(qp, supply, worker->now);
	if (!wqp->list && !supply_left(supply) && qp_has_work(qp))
		qp_move(wqp, &worker->ready);
	follow_deadline(worker, wqp);
}

static struct frame_supply begin_burst(const struct worker *worker)
{
	const struct frame_supply *all = &worker->outbox.supply;

	return (struct frame_supply){ all->next, RTE_MIN(all->end, all->next + worker->tx_burst) };
}

static void end_burst(struct worker *worker, struct frame_supply rest)
{
	struct frame_supply *all = &worker->outbox.supply;

	if (rest.next != all->next)
		worker->tx_burst =
			burst_after(worker, all->next, (uint32_t)(rest.next - all->next));
	all->next = rest.next;
}

/* A QP is fetched two turns ahead, and then its WQE, whose address is in it. */
static void prefetch_next(const struct worker_qp *wqp)
{
	const struct worker_qp *next = TAILQ_NEXT(wqp, entry);
	const char *wqe;

	if (!next)
		return;
	if (TAILQ_NEXT(next, entry))
		qp_prefetch(TAILQ_NEXT(next, entry));
	if (!next->qp.sq.slots)
		return;
	wqe = wq_slot(&next->qp.sq, next->qp.conn.requester.current);
	__builtin_prefetch(wqe);
	__builtin_prefetch(wqe + RTE_CACHE_LINE_SIZE);
}

void worker_run_ready(struct worker *worker)
{
	struct frame_supply budget = begin_burst(worker);

	while (!TAILQ_EMPTY(&worker->ready) && supply_left(&budget)) {
		if (unlikely(worker_has_cold_qps(worker)))
			prefetch_next(TAILQ_FIRST(&worker->ready));
		run_qp(worker, TAILQ_FIRST(&worker->ready), &budget);
	}
	end_burst(worker, budget);
}

void worker_run_one(struct worker *worker, struct worker_qp *wqp)
{
	struct frame_supply budget = begin_burst(worker);

	run_qp(worker, wqp, &budget);
	/* An RD QP has only woken its EE context. */
	if (unlikely(!TAILQ_EMPTY(&worker->ready)) && supply_left(&budget))
		run_qp(worker, TAILQ_FIRST(&worker->ready), &budget);
	end_burst(worker, budget);
}

static void fire(struct worker *worker, struct worker_qp *wqp, uint64_t until)
{
	while (qp_deadline(&wqp->qp) <= until) {
		enum expiry expiry = qp_expire(&wqp->qp, worker->now);

		if (expiry == EXPIRY_SPENT) {
			worker_drop_stand_in(wqp);
			return;
		}
		/* Silence may mean that the next hop has a new MAC. */
		if (expiry == EXPIRY_SILENCE)
			neighbour_solicit(worker_ip(worker), wqp->next_hop, &worker->outbox.supply,
					  worker->now);
		line_up(worker, wqp);
	}
	timer_set(&worker->timers, &wqp->timer, qp_deadline(&wqp->qp));
}

void worker_fire_timers(struct worker *worker, uint64_t until)
{
	while (timers_next(&worker->timers) <= until)
		fire(worker, container_of(timers_first(&worker->timers), struct worker_qp, timer),
		     until);
	worker->timer_delays = 0;
}
