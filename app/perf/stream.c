/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/stream.h"

#include "perf/pace.h"
#include "perf/post.h"
#include "perf/reap.h"
#include "perf/verify.h"
#include "perf/watch.h"

/* Only whole batches, but for the last of a phase. */
static int top_up(struct run *run, struct lane *lane)
{
	for (;;) {
		uint32_t count = min(run->plan.batch, lane->limit - lane->posted);

		if (!count || post_room(run, lane) < count)
			return 0;
		if (post_requests(run, lane, count, true))
			return -1;
	}
}

static int tend(struct run *run, struct lane *lane)
{
	return post_receives(run, lane) || verify_send_note(run, lane) || top_up(run, lane) ? -1
											    : 0;
}

/* Only lanes with news are visited, so idle QPs cost nothing. */
int stream_step(struct run *run)
{
	int count = reap(run);
	struct lane *tended = NULL;

	for (int i = 0; i < count; i++) {
		struct lane *lane = wc_lane(run, &run->wcs[i]);

		if (lane != tended && tend(run, lane))
			return -1;
		tended = lane;
	}
	if (count < 0)
		return -1;
	return unlikely(run->pace.owed) ? pace_answer(run) : 0;
}

static void stop_posting(struct run *run)
{
	for (uint32_t i = 0; i < run->test.qps; i++)
		run->lanes[i].limit = run->lanes[i].posted;
}

static int start_posting(struct run *run, uint64_t each)
{
	for (struct lane *lane = run->lanes; lane < run->lanes + run->test.qps; lane++) {
		lane->limit = each == NO_LIMIT ? NO_LIMIT : lane->posted + each;
		if (top_up(run, lane))
			return -1;
	}
	return 0;
}

static int complete(struct run *run, uint64_t goal)
{
	while (run->completed < goal)
		if (stream_step(run))
			return -1;
	return 0;
}

static int stream_reliably(struct run *run)
{
	uint64_t each = run->phase.iterations;
	uint64_t goal = each == NO_LIMIT ? NO_LIMIT : run->posted + each * run->test.qps;

	if (start_posting(run, each))
		return -1;
	while (run->posted < goal && !run->phase.time_is_up)
		if (stream_step(run))
			return -1;
	if (run->phase.time_is_up)
		stop_posting(run);
	return complete(run, run->posted);
}

static int await_echoes(struct run *run, uint32_t may_remain)
{
	while (run->pace.unanswered > may_remain)
		if (watch_peer(run) || (run->pace.unanswered > may_remain && stream_step(run)))
			return -1;
	return 0;
}

static int stream_in_rounds(struct run *run)
{
	for (uint64_t left = run->phase.iterations; left;) {
		uint64_t each = min(left, run->plan.round);
		uint64_t goal = run->posted + each * run->test.qps;

		if (await_echoes(run, ROUNDS_AHEAD - 1) || start_posting(run, each) ||
		    complete(run, goal) || watch(run))
			return -1;
		left = run->phase.time_is_up ? 0 : left - each;
		if ((run->plan.paced || !left) && pace_mark(run))
			return -1;
	}
	return 0;
}

int stream_requests(struct run *run)
{
	return test_is_reliable(&run->test) ? stream_reliably(run) : stream_in_rounds(run);
}

int stream_settle(struct run *run)
{
	struct lane *last = run->lanes + run->test.qps;

	stop_posting(run);
	if (!run->plan.uses_notes)
		return await_echoes(run, 0);
	for (struct lane *lane = run->lanes; lane < last; lane++)
		if (verify_send_note(run, lane))
			return -1;
	for (struct lane *lane = run->lanes; lane < last; lane++)
		while (lane->peer_served < lane->posted)
			if (stream_step(run))
				return -1;
	return 0;
}
