/* SPDX-License-Identifier: BSD-3-Clause */
/* The monitor's thread: when it exists, and that it keeps a device still while it looks. */
#include <stdlib.h>
#include <unistd.h>

#include "holdings.h"
#include "reading.h"
#include "verbs/device.h"

static void await_threads(int count)
{
	double limit = seconds() + PATIENCE_SECONDS;

	while (running_threads() != count && !usleep(1000))
		cr_assert_lt(seconds(), limit);
}

Test(visits, one_thread_serves_all_devices_and_goes_with_the_last)
{
	int before = running_threads(), fds = open_descriptors();
	struct dpv_device *first = open_device(&(struct setup){ 0 });
	struct dpv_device *second = open_device(&(struct setup){ 0 });

	assert_ok(dpv_close_device(first));
	cr_assert_eq(running_threads(), before + 1);
	assert_ok(dpv_close_device(second));
	await_threads(before);
	cr_assert_eq(open_descriptors(), fds);
}

Test(visits, a_flag_or_a_variable_does_without)
{
	int before = running_threads();
	struct dpv_device *flagged =
		open_device(&(struct setup){ .device.flags = DPV_DEVICE_NO_MONITOR });
	struct dpv_device *plain;

	setenv("DPV_MONITOR", " Off", 1);
	plain = open_device(&(struct setup){ 0 });
	cr_assert_eq(running_threads(), before);
	setenv("DPV_MONITOR", "maybe", 1);
	assert_refused(dpv_open_device(NULL), EINVAL, "DPV_MONITOR is 'maybe'");
	assert_ok(dpv_close_device(flagged));
	assert_ok(dpv_close_device(plain));
}

enum { VISITS = 100 };

struct visitor {
	struct crew *crew;
	atomic_uint visits;
	unsigned int disturbed;
};

static void *visit(void *arg)
{
	struct visitor *visitor = arg;
	const volatile uint64_t *now = &visitor->crew->workers->now;

	for (; visitor->visits < VISITS; visitor->visits++) {
		uint64_t before;

		cr_assert_eq(crew_visit(visitor->crew), 0);
		before = *now;
		usleep(100);
		visitor->disturbed += *now != before;
		crew_end_visit(visitor->crew);
		usleep(100);
	}
	return NULL;
}

Test(visits, a_caller_that_takes_no_lock_still_keeps_out)
{
	struct pair pair = pair_open((struct setup){ .device.flags = DPV_DEVICE_SINGLE_THREADED });
	struct visitor visitor = { .crew = &pair.a.device->crew };
	pthread_t thread;

	cr_assert(visitor.crew->workers->alone);
	pthread_create(&thread, NULL, visit, &visitor);
	for (uint64_t round = 0; visitor.visits < VISITS; round++) {
		fill_pattern(pair.a.bytes, 5000, round);
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 5000));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		cr_assert(!memcmp(pair.a.bytes, pair.b.bytes, 5000));
	}
	pthread_join(thread, NULL);
	cr_assert_eq(visitor.disturbed, 0);
	pair_close(&pair);
}
