/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/watch.h"

#include "cli/interrupt.h"
#include "perf/clock.h"
#include "perf/meter.h"

/* Rare enough that the system call stays out of the 99.9th percentile. */
#define LOOK_INTERVAL_NS (4 * MILLISECOND)
#define SLEEP_MS         100

static int look(struct run *run, int milliseconds)
{
	int spoken = interrupt_check() ? -1 : channel_poll(&run->end->channel, milliseconds);

	run->phase.peer_has_spoken = spoken > 0;
	return spoken < 0 ? -1 : 0;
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

	run->phase.time_is_up = now >= run->phase.deadline_ns;
	if (now < run->next_look_ns)
		return 0;
	run->next_look_ns = now + LOOK_INTERVAL_NS;
	if (run->side == CLIENT && run->phase.measured)
		show_progress(run, now);
	return look(run, 0);
}

int watch_while_busy(struct run *run)
{
	dpv_progress(run->end->device);
	return watch(run);
}

int watch_asleep(struct run *run)
{
	return look(run, SLEEP_MS);
}
