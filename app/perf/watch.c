/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/watch.h"

#include "cli/clock.h"
#include "cli/interrupt.h"
#include "cli/util.h"
#include "perf/meter.h"
#include "perf/pace.h"

/* Rare enough that the system call stays out of the 99.9th percentile. */
#define LOOK_INTERVAL_NS (4 * MILLISECOND)
/* Well within a round, so that a mark is answered before the peer needs that. */
#define PACED_LOOK_INTERVAL_NS (MILLISECOND / 10)
#define SLEEP_MS               100
/* Polls for each reading of the clock. An unreliable stream's also tell when it ended. */
#define POLLS        256
#define STREAM_POLLS 16
/* A longer gap between readings means that we were not running. */
#define MAX_GAP_NS (2 * MILLISECOND)
#define STALL_NS   (MILLISECOND / 20)

static int take_word(struct run *run)
{
	struct message message;

	if (channel_receive(&run->end->channel, &message))
		return -1;
	if (message.type != MSG_STOP)
		return pace_take(run, &message);
	run->phase.peer_is_running = false;
	run->phase.peer_posted = message.posted;
	return 0;
}

/* What the peer says outside a phase is left for whoever expects it. */
static int look(struct run *run, int milliseconds)
{
	int spoken = interrupt_check() ? -1 : channel_poll(&run->end->channel, milliseconds);

	if (spoken > 0 && (run->phase.peer_is_running || run->pace.unanswered))
		return take_word(run);
	return spoken < 0 ? -1 : 0;
}

static void time_silence(struct run *run, uint64_t now)
{
	struct silence *silence = &run->silence;

	if (silence->served == run->served)
		silence->length_ns += min(now - silence->watched_ns, MAX_GAP_NS);
	else
		*silence = (struct silence){ .served = run->served, .since_ns = now };
	silence->watched_ns = now;
}

/* Between hosts nobody deals out CPUs, and ours may be the one that the peer or dpv share needs. */
static void give_way_if_stalled(struct run *run, uint64_t now)
{
	uint64_t moved = run->completed + run->served;

	if (moved != run->moved) {
		run->moved = moved;
		run->moved_ns = now;
	} else if (now - run->moved_ns > STALL_NS) {
		end_give_way(run->end);
	}
}

static void show_progress(const struct run *run, uint64_t now)
{
	const struct test *test = &run->test;
	uint64_t elapsed = now - run->phase.start_ns;
	uint64_t messages = run->completed - run->phase.first_message;

	meter_show(elapsed, messages,
		   test->nanoseconds ? (double)elapsed / test->nanoseconds
				     : (double)messages / (test->iterations * test->qps));
}

int watch(struct run *run)
{
	uint64_t now = clock_ns();

	run->polls_left = run->end->config->crowded ? 0 : run->plan.round ? STREAM_POLLS : POLLS;
	time_silence(run, now);
	if (end_is_remote(run->end))
		give_way_if_stalled(run, now);
	run->phase.time_is_up = now >= run->phase.deadline_ns;
	if (now < run->next_look_ns)
		return 0;
	run->next_look_ns = now + (run->plan.paced ? PACED_LOOK_INTERVAL_NS : LOOK_INTERVAL_NS);
	if (run->side == CLIENT && run->phase.measured)
		show_progress(run, now);
	return look(run, 0);
}

int watch_while_busy(struct run *run)
{
	dpv_progress(run->end->device);
	return watch(run);
}

int watch_peer(struct run *run)
{
	return look(run, 0);
}

int watch_asleep(struct run *run)
{
	return look(run, SLEEP_MS);
}
