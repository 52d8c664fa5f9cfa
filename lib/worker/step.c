/* SPDX-License-Identifier: BSD-3-Clause */
/* The step: receive a burst, acknowledge it, run ready QPs, fire timers, flush and notify. */
#include <rte_common.h>

#include "worker/internal.h"
#include "worker/schedule.h"

/* Under a flood the port is never drained, and timers must still fire. */
enum { MAX_TIMER_DELAYS = 64 };
/* More frames than wait in any port. */
enum { MAX_WAITING = 1 << 15 };

/* How soon to offer frames again to a link that was full, or to ask again for buffers. */
#define OUTBOX_RETRY (20 * USEC)
/* How long posts alone may keep the worker from receiving. */
#define STEP_INTERVAL (2 * USEC)
/* How long a full link may keep it from receiving. The other end may be waiting for just that. */
#define BACK_PRESSURE (1 * MSEC)

void worker_take_doorbells(struct worker *worker)
{
	struct worker_qp *wqp = atomic_exchange(&worker->doorbells, NULL);

	while (wqp) {
		struct worker_qp *next = wqp->next_rung;

		if (likely(worker_of(wqp) == worker)) {
			/* An exchange, so that we see the WQEs of posters that found it rung. */
			atomic_exchange(&wqp->rung, false);
			worker_make_ready(worker, wqp);
		} else {
			worker_push_doorbell(worker_of(wqp), wqp);
			worker_nudge(worker_of(wqp));
		}
		wqp = next;
	}
}

void worker_release_acks(struct worker *worker)
{
	worker_send_held_acks(worker);
	worker_flush(worker);
}

void worker_send(struct worker *worker, struct worker_qp *wqp)
{
	worker_read_clock(worker);
	if (unlikely(worker->now - worker->stepped_at > STEP_INTERVAL ||
		     outbox_built(&worker->outbox) || !TAILQ_EMPTY(&worker->ready))) {
		worker_make_ready(worker, wqp);
		worker_step(worker);
		return;
	}
	worker_run_one(worker, wqp);
	worker_flush(worker);
	notifier_publish(&worker->notifier);
	worker->busy_at = worker->now;
}

static void take_in(struct worker *worker, struct frame *frames, unsigned int count)
{
	worker->counters.value[COUNT_rx_frames] += count;
	worker->counters.value[COUNT_rx_bytes] += frames_len(frames, frames + count);
	worker->rx_burst = burst_after(worker, frames, count);
	worker->site.arrived_after =
		atomic_load_explicit(&worker->waiting.since, memory_order_relaxed);
	if (worker->crew->size > 1)
		count = handover_sort(worker, frames, count);
	if (unlikely(worker->crew->is_promiscuous))
		worker_receive_everything(worker, frames, count);
	else
		worker_receive(worker, frames, count, FROM_LINK);
	link_release(worker->link, frames, count);
}

/* It goes by the step before, after which the link may have found a new peer's frames. */
static void note_burst(struct worker *worker, unsigned int count, bool is_drained,
		       uint64_t step_before)
{
	worker->waiting.frames += count;
	if (!is_drained && worker->waiting.frames < MAX_WAITING)
		return;
	atomic_store_explicit(&worker->waiting.since,
			      is_drained ? step_before : worker->waiting.counted_from,
			      memory_order_release);
	worker->waiting.counted_from = step_before;
	worker->waiting.frames = 0;
}

bool worker_settle(struct worker *worker, bool receives)
{
	struct frame frames[LINK_BURST];
	unsigned int room = receives ? handover_room(worker) : 0;
	unsigned int received = room ? link_receive(worker->link, frames, room) : 0;
	bool busy = received || (receives && (!room || outbox_built(&worker->outbox)));

	worker_read_clock(worker);
	if (received)
		take_in(worker, frames, received);
	while (handover_serve(worker))
		busy = true;
	worker_release_acks(worker);
	notifier_publish(&worker->notifier);
	return busy;
}

static bool is_nudged(struct worker *worker)
{
	return unlikely(atomic_load_explicit(&worker->nudged, memory_order_relaxed)) &&
	       atomic_exchange(&worker->nudged, false);
}

/* Returns whether the CM or the host link had work. */
static bool run_agents(struct worker *worker)
{
	bool has_news = worker->fabric && unlikely(worker->fabric->has_news);

	if (unlikely(worker_has_ip_news(worker) || worker->unpark_at <= worker->now))
		worker_unpark(worker);
	if (has_news)
		worker_take_news(worker);
	if (likely(worker->cm_at > worker->now))
		return has_news;
	worker_run_cm(worker);
	return true;
}

/* Relayed data and SRD's READ data are lost unless there is a frame for them as they come. */
static unsigned int receive_room(const struct worker *worker)
{
	const struct outbox *outbox = &worker->outbox;
	unsigned int room = RTE_MIN(handover_room(worker), worker->rx_burst);

	if (likely(!outbox_built(outbox)) || !worker->site.answers_at_once ||
	    (outbox->refused_since != NEVER && worker->now - outbox->refused_since > BACK_PRESSURE))
		return room;
	return RTE_MIN(room, supply_left(&outbox->supply));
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
	unsigned int room = receive_room(worker);
	unsigned int received = likely(room) ? link_receive(worker->link, frames, room) : 0;
	bool busy;

	if (atomic_load_explicit(&worker->doorbells, memory_order_relaxed))
		worker_take_doorbells(worker);
	worker_read_clock(worker);
	if (worker->held)
		worker_send_held_acks(worker);
	if (received)
		take_in(worker, frames, received);
	note_burst(worker, received, received < room, worker->stepped_at);
	worker->stepped_at = worker->now;
	busy = is_nudged(worker) && handover_serve(worker);
	if (unlikely(timers_next(&worker->timers) <= drained_at) &&
	    (received < room || ++worker->timer_delays > MAX_TIMER_DELAYS))
		worker_fire_timers(worker, drained_at);
	busy |= run_agents(worker);
	busy |= received || !room || !TAILQ_EMPTY(&worker->ready) ||
		outbox_built(&worker->outbox) || timers_next(&worker->timers) <= worker->now;
	if (!TAILQ_EMPTY(&worker->ready) && link_has_room)
		worker_run_ready(worker);
	worker_flush(worker);
	if (unlikely(RTE_MIN(worker->maintain_at, worker->check_link_at) <= worker->now))
		worker_tend_link(worker);
	notifier_publish(&worker->notifier);
	if (busy)
		worker->busy_at = worker->now;
	return busy;
}

uint64_t worker_next_deadline(const struct worker *worker)
{
	uint64_t deadline = RTE_MIN(worker->unpark_at, worker->maintain_at);

	deadline = RTE_MIN(deadline, worker->cm_at);
	deadline = RTE_MIN(deadline, worker->check_link_at);
	if (outbox_needs_flush(&worker->outbox))
		deadline = RTE_MIN(deadline, worker->now + OUTBOX_RETRY);
	return RTE_MIN(deadline, timers_next(&worker->timers));
}
