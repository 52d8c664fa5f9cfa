/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/measure.h"

#include <inttypes.h>

#include "cli/clock.h"
#include "cli/util.h"
#include "perf/latency.h"
#include "perf/meter.h"
#include "perf/stream.h"
#include "perf/watch.h"

/* How long a SEND that was acknowledged may take to show in the CQ. */
#define STRAGGLER_NS SECOND

/* A dedicated worker serves one-sided requests by itself. */
static bool has_nothing_to_do(const struct run *run)
{
	return run->end->limits.progress == DPV_PROGRESS_DEDICATED && !run_takes_receives(run) &&
	       !run->plan.uses_notes;
}

/* The last SENDs were acknowledged, but their completions may not have been taken yet. */
static int await_stragglers(struct run *run)
{
	run->silence.length_ns = 0;
	while (run->served < run->phase.peer_posted) {
		if (run->silence.length_ns > STRAGGLER_NS)
			return fail("%" PRIu64 " of the peer's messages completed, but never came",
				    run->phase.peer_posted - run->served);
		if (stream_step(run))
			return -1;
	}
	return 0;
}

/* Say that our requests are done, and serve the peer's until it says the same. */
static int stop_together(struct run *run)
{
	struct message message = { .type = MSG_STOP, .posted = run->posted };
	bool asleep = has_nothing_to_do(run);

	if (end_is_alone(run->end))
		return 0;
	if (channel_send(&run->end->channel, &message))
		return -1;
	while (run->phase.peer_is_running)
		if (asleep ? watch_asleep(run) : stream_step(run))
			return -1;
	return test_is_reliable(&run->test) && run_takes_receives(run) ? await_stragglers(run) : 0;
}

static int drive(struct run *run, struct histogram *times)
{
	if (!run->requests)
		return 0;
	if (run->test.kind == TEST_BW)
		return stream_requests(run);
	return run->side == CLIENT ? latency_ping(run, times) : latency_pong(run);
}

/* An unreliable stream is over when its last message lands, which only the responder sees. */
static void count_arrivals(const struct run *run, uint64_t first, struct tally *tally)
{
	const struct silence *silence = &run->silence;
	uint64_t last_ns = silence->served == run->served ? silence->since_ns : clock_ns();

	tally->arrived = run->served - first;
	if (tally->arrived && run->plan.round)
		tally->nanoseconds = max(tally->nanoseconds, last_ns - run->phase.start_ns);
}

static int run_phase(struct run *run, bool measured, struct histogram *times, struct tally *tally)
{
	bool timed = measured && run->test.nanoseconds;
	uint64_t first_posted = run->posted, first_served = run->served;
	struct phase *phase = &run->phase;
	int failed;

	histogram_reset(times);
	/* The client starts last, so that its clock never runs while the server is not ready. */
	if (end_agree(run->end, MSG_START))
		return -1;
	*phase = (struct phase){
		.iterations = measured ? run->test.iterations : run->plan.warm_up,
		.deadline_ns = NO_LIMIT,
		.first_message = run->completed,
		.measured = measured,
		.peer_is_running = true,
		.start_ns = clock_ns(),
	};
	if (timed) {
		phase->iterations = NO_LIMIT;
		phase->deadline_ns = phase->start_ns + run->test.nanoseconds;
	}
	failed = drive(run, times);
	if (measured) {
		tally->nanoseconds = clock_ns() - phase->start_ns;
		tally->messages = run->test.kind == TEST_BW ? run->completed - phase->first_message
							    : times->samples;
		/* Round trips that were lost have no sample. */
		if (run->test.kind == TEST_LAT && !failed)
			tally->messages = run->posted - first_posted;
	}
	if (failed || stream_settle(run) || stop_together(run))
		return -1;
	if (measured)
		count_arrivals(run, first_served, tally);
	return 0;
}

/* If the warm-up fails, its retransmissions are all that there is to report. */
static int run_phases(struct run *run, struct result *result)
{
	static struct histogram times;
	uint64_t before, after;
	int failed = 0;

	for (int measured = 0; measured <= 1 && !failed; measured++) {
		run->verified = 0;
		if (end_count_retransmits(run->end, &before))
			return -1;
		failed = run_phase(run, measured, &times, &result->tally);
		if (end_count_retransmits(run->end, &after))
			return -1;
		result->tally.retransmits = after - before;
	}
	if (run->phase.measured)
		result->tally.verified = run->verified;
	else
		histogram_reset(&times);
	result->latency = histogram_summary(&times, test_is_ping_pong(&run->test) ? 0.5 : 1);
	return failed;
}

int measure(struct end *end, const struct test *test, struct result *result)
{
	struct run run;
	int failed = run_open(&run, end, test);

	*result = (struct result){
		.started = !failed,
		.hugepages = dpv_mr_on_hugepages(run.mr),
		.depth = min(test->depth, run.plan.window),
	};
	/* RD and SRD refuse a request for a QP that has gone, so the peer hears from us first. */
	if (failed || run_phases(&run, result) || end_agree(end, MSG_DONE)) {
		channel_close(&end->channel);
		failed = -1;
	}
	meter_clear();
	return run_close(&run) ? -1 : failed;
}

void result_merge(struct result *result, const struct test *test, const struct tally *server)
{
	struct tally *tally = &result->tally;

	tally->retransmits += server->retransmits;
	/* A round trip is one message, and is verified if both of its halves were. */
	if (test_is_ping_pong(test))
		tally->verified = min(tally->verified, server->verified);
	else
		tally->verified += server->verified;
	if (test->kind == TEST_BW) {
		tally->messages += server->messages;
		tally->arrived += server->arrived;
		tally->nanoseconds = max(tally->nanoseconds, server->nanoseconds);
	}
	if (!test_is_reliable(test))
		result->lost = tally->messages - min(tally->arrived, tally->messages);
}
