/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/latency.h"

#include "perf/clock.h"
#include "perf/post.h"
#include "perf/reap.h"
#include "perf/verify.h"

/* Never 0, and never what the slot held before, since 255 divides no ring's size. */
static uint8_t marker(uint64_t message)
{
	return 1 + message % 255;
}

static uint8_t *last_byte(const struct run *run, uint8_t *ring, uint64_t message)
{
	return ring + slot_offset(&run->plan, message) + run->test.size - 1;
}

static struct lane *take_turn(struct run *run)
{
	struct lane *lane = run->turn;

	run->turn = lane->index + 1 < run->test.qps ? lane + 1 : run->lanes;
	return lane;
}

/* Notes may come on any lane, and the server waits for their answers. */
static int reap_and_answer(struct run *run)
{
	int count = reap(run);

	for (int i = 0; unlikely(run->plan.uses_notes) && i < count; i++)
		if (verify_send_note(run, wc_lane(run, &run->wcs[i])))
			return -1;
	return count < 0 ? -1 : 0;
}

static int send_one(struct run *run, struct lane *lane)
{
	while (unlikely(!post_room(run, lane)))
		if (reap_and_answer(run))
			return -1;
	if (run->test.op == OP_WRITE)
		*last_byte(run, lane->local, lane->posted) = marker(lane->posted);
	return post_requests(run, lane, 1, lane->posted + 1 - lane->signalled == run->plan.batch);
}

/* The waits below return 1 when their message has come, and 0 if the peer speaks first. */

static int await_count(struct run *run, const uint64_t *count, uint64_t wanted)
{
	while (*count < wanted) {
		if (unlikely(run->phase.peer_has_spoken) && run->side == SERVER)
			return 0;
		if (reap_and_answer(run))
			return -1;
	}
	return 1;
}

static int await_write(struct run *run, struct lane *lane)
{
	const uint8_t *byte = last_byte(run, lane->target, lane->served);
	uint8_t wanted = marker(lane->served);

	while (__atomic_load_n(byte, __ATOMIC_ACQUIRE) != wanted) {
		if (unlikely(run->phase.peer_has_spoken) && run->side == SERVER)
			return 0;
		if (reap(run) < 0)
			return -1;
	}
	return reap_arrival(run, lane) ? -1 : 1;
}

/* Wait until count of the peer's messages, or of its responses, have come on the lane. */
static int await(struct run *run, struct lane *lane, uint64_t count)
{
	if (run->test.op == OP_WRITE)
		return await_write(run, lane);
	return await_count(run, run->test.op == OP_SEND ? &lane->served : &lane->completed, count);
}

/*
 * One round trip ends where the next begins, so each takes one timestamp. All other chores are
 * done while the message is on its way.
 */
int latency_ping(struct run *run, struct histogram *times)
{
	uint64_t each = run->phase.iterations;
	uint64_t left = each == NO_LIMIT ? NO_LIMIT : each * run->test.qps;
	uint64_t start = clock_ticks(), elapsed = 0, now;

	if (!left)
		return 0;
	for (bool first = true; left && !run->phase.time_is_up; left--, first = false) {
		struct lane *lane = take_turn(run);

		if (send_one(run, lane))
			return -1;
		if (!first)
			histogram_add(times, elapsed);
		if (post_receives(run, lane) || await(run, lane, lane->posted) < 0)
			return -1;
		now = clock_ticks();
		elapsed = now - start;
		start = now;
	}
	histogram_add(times, elapsed);
	return 0;
}

int latency_pong(struct run *run)
{
	for (;;) {
		struct lane *lane = run->turn;
		int arrived = await(run, lane, lane->posted + 1);

		if (arrived <= 0)
			return arrived;
		if (send_one(run, lane) || post_receives(run, lane))
			return -1;
		take_turn(run);
	}
}
