/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim.h"

#include "app.h"
#include "model.h"
#include "seed.h"
#include "world.h"

/* Far more than any seed needs, so that endless activity fails too. */
enum { MAX_TICKS = 5000000 };

static void tick(struct world *world)
{
	for (uint32_t i = 0; i < world->scenario.hosts; i++) {
		if (network_suffers(&world->network, i, OUTAGE_STALL))
			continue;
		MUST(dpv_progress(world->hosts[i].device) >= 0);
		app_step(world, &world->hosts[i]);
		world->hosts[i].ran_at = sim_now;
	}
	network_advance_clock(&world->network);
}

/* How long a flow can rightly stand still: through every retry, RNR wait and outage. */
static uint64_t patience(const struct flow *flow)
{
	const struct scenario *scenario = &flow->world->scenario;
	uint64_t round = 4 * ack_timeout_ns(scenario->timeout + TIMEOUT_SPREAD) +
			 rnr_wait_ns(flow->responder->attr.min_rnr_timer) +
			 2 * (scenario->latency_ns + scenario->jitter_ns);

	return 4 * (MAX_RETRY + 1) * round + 100 * MSEC +
	       (uint64_t)scenario->faults.max_outages * scenario->faults.max_outage_ns;
}

static const struct flow *unfinished_flow(struct world *world)
{
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++)
		if (flow->completed < flow->count)
			return flow;
	return NULL;
}

static void run_workload(struct world *world)
{
	const struct flow *waiting;
	uint64_t limit = 0;
	uint32_t ticks = 0;

	for (struct flow *flow = world->flows; flow < flows_end(world); flow++)
		if (patience(flow) > limit)
			limit = patience(flow);
	while ((waiting = unfinished_flow(world))) {
		EXPECT_OF(waiting, sim_now - world->progress_at < limit && ticks++ < MAX_TICKS,
			  "request %u never completes", waiting->completed);
		tick(world);
	}
}

/* Let stragglers arrive and forgotten timers fire: neither may change anything now. */
static void linger(struct world *world)
{
	uint64_t quiet = 5 * ack_timeout_ns(world->scenario.timeout + TIMEOUT_SPREAD) +
			 world->scenario.faults.max_outage_ns;
	uint64_t until = sim_now + quiet;

	for (uint32_t ticks = 0; sim_now < until || network_next_due(&world->network) != NEVER;) {
		EXPECT(ticks++ < MAX_TICKS, "the network never falls quiet");
		tick(world);
	}
}

static void drain(struct world *world)
{
	for (uint32_t i = 0; i < world->scenario.hosts; i++)
		app_drain(world, &world->hosts[i]);
}

static void flush_all(struct world *world)
{
	const struct dpv_qp_attr attr = { .qp_state = DPV_QPS_ERR };

	for (struct flow *flow = world->flows; flow < flows_end(world); flow++)
		MUST(!dpv_modify_qp(flow->requester->qp, &attr, DPV_QP_STATE));
	drain(world);
}

static void drive(void)
{
	struct world *world = world_create();

	run_workload(world);
	linger(world);
	drain(world);
	model_check_states(world);
	flush_all(world);
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++)
		model_finish(flow);
	world_destroy(world);
}

uint64_t sim_run(uint64_t seed, enum trace_mode mode)
{
	return seed_run(drive, "", seed, mode);
}
