/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/latency.h"

#include "cli/clock.h"
#include "perf/pace.h"
#include "perf/post.h"
#include "perf/reap.h"
#include "perf/verify.h"
#include "perf/watch.h"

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
	if (test_spins_on_memory(&run->test))
		*last_byte(run, lane->local, lane->posted) = marker(lane->posted);
	return post_requests(run, lane, 1, lane->posted + 1 - lane->signalled == run->plan.batch);
}

/* The waits below return 1 when their message has come, and 0 if it never will. */

static int await_count(struct run *run, const uint64_t *count, uint64_t wanted)
{
	while (*count < wanted) {
		if (unlikely(!run->phase.peer_is_running) && run->side == SERVER)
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
		if (unlikely(!run->phase.peer_is_running) && run->side == SERVER)
			return 0;
		if (reap(run) < 0)
			return -1;
	}
	return reap_arrival(run, lane) ? -1 : 1;
}

/* Copies and broken messages take receives too, but the fast path replaces them after its send. */
static int reap_strays(struct run *run)
{
	uint64_t served = run->served;
	int count = reap(run);

	for (int i = 0; run->served == served && i < count; i++)
		if (post_receives(run, wc_lane(run, &run->wcs[i])))
			return -1;
	return count < 0 ? -1 : 0;
}

static int await_patiently(struct run *run, const struct lane *lane)
{
	run->silence.length_ns = 0;
	while (lane->served < lane->posted) {
		if (unlikely(pace_is_overdue(run)))
			return 0;
		if (reap_strays(run))
			return -1;
	}
	return 1;
}

/* A server that is only slow must not pass for a loss, so it is asked before we give up. */
static int await_unreliable(struct run *run, struct lane *lane)
{
	int arrived = await_patiently(run, lane);

	if (arrived)
		return arrived;
	if (pace_mark(run))
		return -1;
	while (run->pace.unanswered)
		if (reap_strays(run) || watch_peer(run))
			return -1;
	arrived = await_patiently(run, lane);
	pace_give_up(lane, lane->posted);
	return arrived;
}

/* Wait until count of the peer's messages, or of its responses, have come on the lane. */
static int await(struct run *run, struct lane *lane, uint64_t count)
{
	if (!test_is_reliable(&run->test))
		return await_unreliable(run, lane);
	if (test_spins_on_memory(&run->test))
		return await_write(run, lane);
	return await_count(run, test_pushes(&run->test) ? &lane->served : &lane->completed, count);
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
	int arrived = 0;

	for (; left && !run->phase.time_is_up; left--) {
		struct lane *lane = take_turn(run);

		if (send_one(run, lane))
			return -1;
		if (arrived)
			histogram_add(times, elapsed);
		arrived = post_receives(run, lane) ? -1 : await(run, lane, lane->posted);
		if (arrived < 0)
			return -1;
		now = clock_ticks();
		elapsed = now - start;
		start = now;
	}
	if (arrived)
		histogram_add(times, elapsed);
	return 0;
}

/* An answer bears its ping's number, so those of lost pings are passed over. */
static int answer_latest(struct run *run, struct lane *lane)
{
	uint64_t lost = lane->served - 1 - lane->posted;

	lane->posted += lost;
	lane->signalled += lost;
	lane->completed += lost;
	return send_one(run, lane) || post_receives(run, lane) ? -1 : 0;
}

static int pong_unreliably(struct run *run)
{
	while (run->phase.peer_is_running) {
		struct lane *lane = run->latest;

		run->latest = NULL;
		if (lane && answer_latest(run, lane))
			return -1;
		if ((unlikely(run->pace.owed) && pace_answer(run)) || reap_strays(run))
			return -1;
	}
	return 0;
}

int latency_pong(struct run *run)
{
	if (!test_is_reliable(&run->test))
		return pong_unreliably(run);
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
