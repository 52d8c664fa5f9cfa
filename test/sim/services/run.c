/* SPDX-License-Identifier: BSD-3-Clause */
/* The main loop, which fails a run that stands still. */
#include <stdlib.h>

#include "../packet.h"
#include "../seed.h"
#include "services.h"

enum { MAX_TICKS = 5000000 };

struct stage stage;

static void see_frame(uint32_t host, const uint8_t *frame, uint32_t length, bool arrives)
{
	const char *verb = arrives ? "gets" : "sends";

	if (packet_is_roce(frame)) {
		const uint8_t *bth = packet_bth(frame);
		uint32_t psn = packet_field(bth + 9, 3);

		trace("h%u %s opcode %#04x for %#x, PSN %#x, %u bytes", host, verb, bth[0],
		      (uint32_t)packet_field(bth + 5, 3), psn, length);
		if (psn == PSN_SPACE - 1)
			tally("last PSN");
	} else {
		trace("h%u %s a frame of %u bytes", host, verb, length);
	}
	if (stage.service->see_frame)
		stage.service->see_frame(host, frame, length, arrives);
}

static void see_departure(void *context, uint32_t host, const uint8_t *frame, uint32_t length)
{
	(void)context;
	see_frame(host, frame, length, false);
}

static bool see_arrival(void *context, uint32_t host, const uint8_t *frame, uint32_t length)
{
	(void)context;
	see_frame(host, frame, length, true);
	return true;
}

const struct tap stage_tap = { .departure = see_departure, .arrival = see_arrival };

void see_syndrome(uint8_t syndrome)
{
	if (syndrome < SYNDROME_RNR)
		return;
	trace("it is NAK %#x", syndrome);
	if (syndrome <= SYNDROME_SEQUENCE)
		tally(syndrome == SYNDROME_SEQUENCE ? "sequence NAK" : "RNR NAK");
}

uint64_t frame_lifetime(void)
{
	const struct scenario *scenario = &stage.scenario;

	return MSEC + scenario->latency_ns + scenario->jitter_ns + scenario->faults.max_lag_ns +
	       (uint64_t)scenario->faults.max_outages * scenario->faults.max_outage_ns;
}

static void run_node(struct node *node)
{
	int worked;

	stage.network.paused = false;
	worked = dpv_progress(node->device);
	stage.network.paused = true;
	MUST(worked >= 0);
	if (worked)
		watch_memory(node);
	FOR_EACH_PARTY(party) {
		if (party->node != node || !now_and_then(party->poll_rate * (worked ? 1 : 0.1)))
			continue;
		while (poll_receive(party) || (party->pending && poll_send(party)))
			;
		party_post_receives(party);
		party_post_sends(party);
	}
}

/* Returns whether anything is left to do. */
static bool tick(void)
{
	bool busy;

	FOR_EACH_NODE(node)
		if (node->device && !network_suffers(&stage.network, node->index, OUTAGE_STALL))
			run_node(node);
	busy = trouble_step();
	if (stage.service->step)
		busy |= stage.service->step();
	FOR_EACH_PARTY(party)
		busy |= party->oldest < party->end;
	network_advance_clock(&stage.network);
	return busy;
}

static _Noreturn void fail_stalled(void)
{
	FOR_EACH_PARTY(party)
		FOR_EACH_PENDING(message, party)
			trace("m%u from p%u to p%u is pending", message->id, party->index,
			      message->to->index);
	sim_fail("the run stands still");
}

/* Once all is done, stragglers arrive and forgotten timers fire: neither may change anything. */
static void play(void)
{
	const struct scenario *scenario = &stage.scenario;
	uint64_t round = 4 * ack_timeout_ns(scenario->timeout) +
			 rnr_wait_ns(stage.timers.min_rnr_timer) +
			 4 * (scenario->latency_ns + scenario->jitter_ns);
	uint64_t patience = 64 * round + 2 * frame_lifetime() + 2 * SEC, quiet_at = NEVER;

	/* Retries may go on for as long as frames are lost. */
	if (!stage.timers.timeout)
		patience += 60 * SEC;
	for (uint32_t ticks = 0, overdue = 0; sim_now < quiet_at; ticks++) {
		bool busy = tick();

		if (busy || quiet_at == NEVER)
			quiet_at = busy ? NEVER : sim_now + 16 * round + frame_lifetime();
		/* One leap of an idle clock can be longer than that. */
		overdue = busy && sim_now > stage.progress_at + patience ? overdue + 1 : 0;
		if (ticks == MAX_TICKS || overdue > 8)
			fail_stalled();
	}
}

static void set_stage(void)
{
	struct scenario *scenario = &stage.scenario;

	scenario_draw(scenario);
	scenario->uses_ipv6 = chance(0.4);
	tally(scenario->uses_ipv6 ? "IPv6" : "IPv4");
	stage.mtu = DPV_MTU_BYTES(scenario->max_mtu);
	stage.timers = (struct dpv_qp_attr){
		.path_mtu = scenario->max_mtu,
		.timeout = scenario->timeout,
		.retry_cnt = 7,
		.rnr_retry = chance(0.75) ? RNR_FOR_EVER : draw(0, 6),
		.min_rnr_timer = draw(1, 14),
	};
	network_init(&stage.network, scenario);
	stage.network.paused = true;
	for (uint32_t i = 0; i < MAX_PORTS; i++)
		stage.nodes[i].index = i;
	stage.service->cast();
	plan_trouble();
	plan_messages();
	FOR_EACH_NODE(node)
		node_open(node);
	FOR_EACH_PARTY(party)
		EXPECT(stage.service->start(party), "p%u cannot start", party->index);
	sim_now += 20 * MSEC;
	stage.progress_at = sim_now;
}

/* A process learns only by asking, and ever more rarely, that an XRC message will not end. */
static void await_receives(void)
{
	uint64_t until = sim_now + (stage.scenario.processes ? 600 * SEC : 0);

	stage.harms_left = 0;
	FOR_EACH_PARTY(party) {
		while (poll_receive(party) || poll_send(party))
			;
		while (has_begun_receive(party) &&
		       !(stage.scenario.processes && stage.network.dead)) {
			EXPECT(sim_now < until, "p%u: a receive was begun, and never completes",
			       party->index);
			tick();
		}
	}
}

static void clear_stage(void)
{
	FOR_EACH_NODE(node)
		node_close(node);
	FOR_EACH_MESSAGE(message) {
		if (message->remote.placed)
			release_remote(message);
		free(message->data);
	}
	FOR_EACH_PARTY(party)
		arena_close(&party->arena);
	FOR_EACH_NODE(node)
		arena_close(&node->arena);
	free(stage.messages);
	network_free(&stage.network);
}

static void drive(void)
{
	set_stage();
	play();
	await_receives();
	clear_stage();
}

uint64_t service_run(const struct service *service, uint64_t seed, enum trace_mode mode)
{
	stage = (struct stage){ .service = service };
	return seed_run(drive, service->options, seed, mode);
}
