/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/plan.h"

#include "cli/util.h"

#define CACHE_LINE       64
#define MIN_FOOTPRINT    MIB
#define MAX_FOOTPRINT    (256 * MIB)
#define PING_PONG_WINDOW 64
#define MAX_INLINE       256
#define WARM_UP_MESSAGES 1000
#define WARM_UP_BYTES    (16 * MIB)

/* Slots are shared by messages in flight, except where their content matters. */
static bool needs_own_slots(const struct test *test)
{
	return test->verify || (test->kind == TEST_LAT && test->op == OP_WRITE);
}

static uint32_t count_slots(const struct test *test, const struct plan *plan)
{
	uint64_t row = plan->stride * test->qps, slots = 1;

	while (slots * row < MIN_FOOTPRINT)
		slots *= 2;
	/* One window is in flight while the one before it is being checked. */
	if (test->verify && test->kind == TEST_BW)
		while (slots < 2 * plan->window && 2 * slots * row <= MAX_FOOTPRINT)
			slots *= 2;
	return slots;
}

static uint64_t count_warm_up(const struct test *test, const struct plan *plan)
{
	uint64_t messages = max(WARM_UP_MESSAGES / test->qps, 1);

	messages = min(messages, WARM_UP_BYTES / (plan->stride * test->qps));
	return test->nanoseconds ? messages : min(messages, test->iterations);
}

struct plan plan_test(const struct test *test, const struct dpv_device_attr *limits)
{
	struct plan plan = {
		.stride = max((test->size + CACHE_LINE - 1) / CACHE_LINE, 1) * CACHE_LINE,
		.window = test_is_ping_pong(test) ? PING_PONG_WINDOW : test->depth,
		.inline_data = test_is_ping_pong(test) &&
			       test->size <= min(MAX_INLINE, limits->max_inline_data),
		.uses_notes = test->verify && test->op != OP_SEND && !test_is_ping_pong(test),
	};

	plan.slots = count_slots(test, &plan);
	plan.receives = min(max(2 * plan.window, MAX_BATCH), limits->max_qp_wr);
	if (needs_own_slots(test)) {
		plan.window = min(plan.window, plan.slots);
		plan.receives = min(plan.receives, plan.slots);
	}
	plan.batch = clamp(plan.window / 4, 1, MAX_BATCH);
	plan.warm_up = count_warm_up(test, &plan);
	return plan;
}
