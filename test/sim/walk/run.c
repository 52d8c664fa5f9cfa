/* SPDX-License-Identifier: BSD-3-Clause */
/* The walk's main loop. */
#include "../seed.h"
#include "../sim.h"
#include "walk.h"

enum {
	MAX_ACTIONS = 4 * MAX_MESSAGES,
	/* Far more than any seed needs. */
	MAX_TICKS = 1000000,
};

static void tick(struct walk *walk)
{
	for (uint32_t i = 0; i < walk->scenario.hosts; i++) {
		if (network_suffers(&walk->network, i, OUTAGE_STALL))
			continue;
		MUST(dpv_progress(walk->nodes[i].device) >= 0);
		if (chance(0.5))
			completions_drain(walk, &walk->nodes[i]);
	}
	FOR_STATIONS(walk, station)
		if (!is_down(station) && chance(walk->receive_rate))
			station_post_receive(walk, station);
	network_advance_clock(&walk->network);
}

static void wander(struct walk *walk)
{
	uint32_t pace = draw_scale(1, 2 * walk->scenario.latency_ns);

	for (int i = 0; i < MAX_ACTIONS && walk->message_count < MAX_MESSAGES; i++) {
		struct station *station = &walk->stations[draw(0, walk->station_count - 1)];
		uint64_t until = sim_now + draw_scale(0, pace);

		station_post_receive(walk, station);
		if (chance(0.5))
			station_post_sends(walk, station);
		else if (chance(0.15))
			station_post_bind(walk, station);
		if (walk->has_groups && chance(0.2))
			groups_change(walk, station);
		control_step(walk, station);
		while (sim_now < until)
			tick(walk);
	}
}

static const struct station *busy_station(struct walk *walk)
{
	FOR_STATIONS(walk, station)
		if (completions_awaited(station))
			return station;
	return NULL;
}

/* A message whose end will never come keeps its receive, and a small SRQ may have no other. */
static bool starves_srq(const struct station *station)
{
	const struct pool *shared = &station->node->shared;

	return station->pool == shared && station->current && STAILQ_EMPTY(&shared->posted) &&
	       (!is_reliable(station) || is_down(station->peer));
}

/* With no more interference, everything that was posted must complete. */
static void settle(struct walk *walk)
{
	uint64_t limit = sim_now + 600 * SEC;
	const struct station *busy;

	for (uint32_t ticks = 0; (busy = busy_station(walk)); ticks++) {
		EXPECT_AT(busy, ticks < MAX_TICKS && sim_now < limit, "a send never completes");
		FOR_STATIONS(walk, station) {
			control_resume(walk, station);
			if (ticks > MAX_TICKS / 100 && starves_srq(station))
				control_fail(walk, station);
		}
		tick(walk);
	}
}

/* Let full rings empty and stragglers arrive. */
static void linger(struct walk *walk)
{
	uint64_t quiet = 2 * (uint64_t)walk->scenario.faults.max_outage_ns + MSEC;

	for (uint32_t ticks = 0;
	     sim_now - trace_latest() < quiet || network_next_due(&walk->network) != NEVER;
	     ticks++) {
		EXPECT(ticks < MAX_TICKS, "the network never falls quiet");
		tick(walk);
	}
}

static void drive(void)
{
	struct walk *walk = walk_create();

	wander(walk);
	settle(walk);
	linger(walk);
	FOR_STATIONS(walk, station)
		control_fail(walk, station);
	walk_destroy(walk);
}

uint64_t walk_run(uint64_t seed, enum trace_mode mode)
{
	return seed_run(drive, " --walk", seed, mode);
}
