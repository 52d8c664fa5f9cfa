/* SPDX-License-Identifier: BSD-3-Clause */
/* The step: receive a burst, acknowledge it, run ready QPs, fire timers and flush. */
#include <string.h>

#include <rte_common.h>

#include "worker/internal.h"

/* Under a flood the port is never drained, and timers must still fire. */
enum { MAX_TIMER_DELAYS = 64 };

/* How soon to offer frames again to a link that was full, or to ask again for buffers. */
#define OUTBOX_RETRY (20 * USEC)

static void count(struct worker *worker, enum counter counter)
{
	worker->counters.value[counter]++;
}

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

static struct worker_qp *receive_roce(struct worker *worker, const struct frame *frame,
				      const struct packet *packet)
{
	struct worker_qp *wqp = packet->dest_qp < QP_NUMS ? worker->qps[packet->dest_qp] : NULL;

	if (unlikely(packet->dest_ip != worker->ip.config.addr ||
		     memcmp(frame->data, worker->ip.self.mac, MAC_LEN) != 0)) {
		count(worker, COUNT_rx_not_for_us);
		return NULL;
	}
	if (likely(wqp))
		qp_receive(&wqp->qp, packet, worker->now);
	else
		count(worker, COUNT_rx_unknown_qp);
	return wqp;
}

/* Returns the QP that the frame was for, if any. */
static struct worker_qp *receive_frame(struct worker *worker, const struct frame *frame)
{
	struct packet packet;
	enum frame_kind kind = packet_parse(frame, &packet);

	if (likely(kind == FRAME_ROCE))
		return receive_roce(worker, frame, &packet);
	if (kind == FRAME_ARP)
		arp_receive(&worker->ip, frame, &worker->outbox.supply);
	else if (kind == FRAME_ICMP)
		icmp_receive(&worker->ip, frame, &worker->outbox.supply);
	else if (kind == FRAME_BAD_ICRC)
		count(worker, COUNT_rx_bad_icrc);
	else
		count(worker, kind == FRAME_MALFORMED ? COUNT_rx_malformed : COUNT_rx_not_for_us);
	return NULL;
}

/* ACKs do not queue behind other QPs' data, and one covers all that the burst brought its QP. */
static void answer(struct worker *worker, struct worker_qp *wqp)
{
	if (likely(refresh_path(wqp)))
		qp_acknowledge(&wqp->qp, &worker->outbox.supply);
	if (qp_has_work(&wqp->qp))
		worker_make_ready(worker, wqp);
	follow_deadline(worker, wqp);
}

static FAST_PATH void receive_burst(struct worker *worker, const struct frame *frames,
				    unsigned int received)
{
	struct worker_qp *touched[LINK_BURST];
	unsigned int touched_count = 0;

	for (unsigned int i = 0; i < received; i++) {
		struct worker_qp *wqp = receive_frame(worker, &frames[i]);

		if (wqp && (!touched_count || touched[touched_count - 1] != wqp))
			touched[touched_count++] = wqp;
	}
	link_release(worker->link, frames, received);
	worker->counters.value[COUNT_rx_frames] += received;
	for (unsigned int i = 0; i < touched_count; i++)
		answer(worker, touched[i]);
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

static void unpark(struct worker *worker)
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

/* One burst, from the QPs in turn. */
static void run_ready(struct worker *worker)
{
	struct frame_supply *all = &worker->outbox.supply;
	struct frame_supply budget = { all->next, all->next + RTE_MIN(supply_left(all),
								      (uint32_t)LINK_BURST) };

	while (!TAILQ_EMPTY(&worker->ready) && supply_left(&budget))
		run_qp(worker, TAILQ_FIRST(&worker->ready), &budget);
	all->next = budget.next;
}

static void fire_timers(struct worker *worker, uint64_t until)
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

void worker_take_doorbells(struct worker *worker)
{
	struct worker_qp *wqp = atomic_exchange(&worker->doorbells, NULL);

	while (wqp) {
		struct worker_qp *next = wqp->next_rung;

		/* An exchange, so that we see the WQEs of posters that found it already rung. */
		atomic_exchange(&wqp->rung, false);
		worker_make_ready(worker, wqp);
		wqp = next;
	}
}

static void read_clock(struct worker *worker)
{
	worker->now = unlikely(worker->clock) ? *worker->clock : clock_now();
}

static void maintain_link(struct worker *worker)
{
	if (unlikely(worker->maintain_at <= worker->now))
		worker->maintain_at = link_maintain(worker->link, worker->now);
}

/* A caller that only waits for the link takes no steps, and the link may need help to connect. */
bool worker_link_is_up(struct worker *worker)
{
	read_clock(worker);
	maintain_link(worker);
	return link_is_up(worker->link);
}

/*
 * The thread may stall at any point. So what starts now is dated after its cause was seen, and a
 * timer fires only if the port was drained after it ran out, since its ACK may be waiting there.
 */
bool worker_step(struct worker *worker)
{
	struct frame frames[LINK_BURST];
	uint64_t drained_at = worker->now;
	bool link_has_room = !outbox_built(&worker->outbox);
	unsigned int received = link_receive(worker->link, frames, LINK_BURST);
	bool busy;

	if (atomic_load_explicit(&worker->doorbells, memory_order_relaxed))
		worker_take_doorbells(worker);
	read_clock(worker);
	if (received)
		receive_burst(worker, frames, received);
	if (unlikely(timers_next(&worker->timers) <= drained_at) &&
	    (received < LINK_BURST || ++worker->timer_delays > MAX_TIMER_DELAYS))
		fire_timers(worker, drained_at);
	if (unlikely(worker->ip.learned || worker->unpark_at <= worker->now))
		unpark(worker);

	busy = received || !TAILQ_EMPTY(&worker->ready) || outbox_built(&worker->outbox) ||
	       timers_next(&worker->timers) <= worker->now;
	if (!TAILQ_EMPTY(&worker->ready) && link_has_room)
		run_ready(worker);
	if (outbox_needs_flush(&worker->outbox))
		outbox_flush(&worker->outbox, worker->link, &worker->counters, worker->now);
	maintain_link(worker);
	return busy;
}

uint64_t worker_next_deadline(const struct worker *worker)
{
	uint64_t deadline = RTE_MIN(worker->unpark_at, worker->maintain_at);

	if (outbox_needs_flush(&worker->outbox))
		deadline = RTE_MIN(deadline, worker->now + OUTBOX_RETRY);
	return RTE_MIN(deadline, timers_next(&worker->timers));
}
