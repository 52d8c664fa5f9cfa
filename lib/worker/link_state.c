/* SPDX-License-Identifier: BSD-3-Clause */
/* A link's housekeeping, and what follows when it goes down or comes up. */
#include "worker/internal.h"

/* Between looks at the link's state, each of which may be a system call. */
#define LINK_CHECK (100 * MSEC)

/* One at each look, as a switch or bridge may not pass the first. */
enum { ANNOUNCEMENTS = 5 };

static void maintain_link(struct worker *worker)
{
	if (worker->maintain_at <= worker->now)
		worker->maintain_at = link_maintain(worker->link, worker->now);
}

static void announce(struct worker *worker)
{
	if (!worker->crew->announces || worker->announced == ANNOUNCEMENTS)
		return;
	worker->announced++;
	ip_announce(worker_ip(worker), &worker->outbox.supply);
	worker_flush(worker);
}

static void check_link(struct worker *worker)
{
	bool up = link_is_up(worker->link);

	if (up != worker->crew->link_is_up)
		event_raise(&worker->port_events, up ? DPV_EVENT_PORT_ACTIVE : DPV_EVENT_PORT_ERR);
	worker->crew->link_is_up = up;
	if (up)
		announce(worker);
	else
		worker->announced = 0;
	if (worker->check_link_at != NEVER)
		worker->check_link_at = worker->now + LINK_CHECK;
}

/* A port that loops back is also full while one of our own workers is kept off its CPU. */
bool worker_link_is_dead(struct worker *worker)
{
	uint64_t refused_since = worker->outbox.refused_since;
	bool is_dead = true;

	if (worker->now <
	    refused_since + link_patience(&worker->link->info, worker->crew->link_is_up))
		return false;
	FOR_EACH_WORKER(receiver, worker->crew) {
		if (receiver->waiting.since <= refused_since) {
			worker_nudge(receiver);
			is_dead = false;
		}
	}
	return is_dead;
}

void worker_tend_link(struct worker *worker)
{
	maintain_link(worker);
	if (worker->check_link_at <= worker->now)
		check_link(worker);
}

/* A caller that only waits for the link takes no steps, and the link may need help to connect. */
bool worker_link_is_up(struct worker *worker)
{
	worker_read_clock(worker);
	maintain_link(worker);
	check_link(worker);
	return worker->crew->link_is_up;
}
