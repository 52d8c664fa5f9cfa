/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that sleeps until it is notified. */
#include <signal.h>
#include <unistd.h>

#include "rig.h"

enum { LENGTH = 1 << 20 };

static struct rig rig;
static atomic_int finished;

/* The message takes many steps, and the drops make it need timers as well. */
static void start_hard_transfer(enum dpv_progress_mode mode, uint32_t flags)
{
	rig_open(&rig, mode,
		 (struct setup){ .device = { .faults = "drop=0.05,seed=3", .flags = flags },
				 .attr.timeout = 10,
				 .bytes = LENGTH });
	assert_ok(dpv_req_notify_cq(rig.a.cq, 0));
	assert_ok(post(&rig.a, &rig.b, DPV_WR_RDMA_WRITE, 0, LENGTH));
}

TestInEachMode(waiting, the_transport_runs_meanwhile)
{
	for (uint32_t flags = 0; flags <= DPV_DEVICE_SINGLE_THREADED; flags++) {
		struct dpv_cq *cq;

		start_hard_transfer(mode, flags);
		assert_ok(dpv_get_cq_event(rig.channel, &cq, PATIENCE_MS));
		expect_status(&rig.a, DPV_WC_SUCCESS);
		cr_assert_gt(counter(rig.device, "retransmits"), 0);
		rig_close(&rig);
	}
}

TestInEachMode(waiting, the_descriptor_is_enough_unless_the_caller_works)
{
	bool has_thread = mode != DPV_PROGRESS_CALLER;

	start_hard_transfer(mode, 0);
	cr_assert_eq(is_readable(dpv_comp_channel_fd(rig.channel), has_thread ? PATIENCE_MS : 20),
		     has_thread);
	rig_close(&rig);
}

Test(waiting, a_timeout_of_zero_still_runs_a_step)
{
	struct dpv_cq *cq;
	int calls = 0;

	rig_open(&rig, DPV_PROGRESS_CALLER, (struct setup){ 0 });
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	assert_ok(send_empty(&rig.a, &rig.b, 0, 0));
	while (dpv_get_cq_event(rig.channel, &cq, 0))
		cr_assert_lt(++calls, 10);
	rig_close(&rig);
}

/* The bound on CPU time only tells sleeping from spinning. */
TestInEachMode(waiting, a_timeout_is_slept_out)
{
	double start, used;
	struct dpv_cq *cq;

	rig_open(&rig, mode, (struct setup){ 0 });
	deliver(&rig, 0, 0);
	start = seconds();
	used = seconds_on(CLOCK_THREAD_CPUTIME_ID);
	assert_fails(dpv_get_cq_event(rig.channel, &cq, 300), EAGAIN, "in time");
	cr_assert_geq(seconds() - start, 0.29);
	cr_assert_lt(seconds_on(CLOCK_THREAD_CPUTIME_ID) - used, 0.1);
	rig_close(&rig);
}

static void *wait_for_cq(void *timeout_ms)
{
	struct dpv_cq *cq;
	intptr_t result = dpv_get_cq_event(rig.channel, &cq, (int)(intptr_t)timeout_ms);

	finished++;
	return (void *)result;
}

static pthread_t start_waiter(intptr_t timeout_ms)
{
	return spawn(wait_for_cq, (void *)timeout_ms);
}

static int result_of(pthread_t waiter)
{
	void *result;

	pthread_join(waiter, &result);
	return (int)(intptr_t)result;
}

static void on_signal(int number)
{
	(void)number;
}

TestInEachMode(waiting, a_signal_ends_it)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	pthread_t waiter;

	rig_open(&rig, mode, (struct setup){ 0 });
	cr_assert_eq(sigaction(SIGUSR1, &action, NULL), 0);
	waiter = start_waiter(PATIENCE_MS);
	/* One that comes before the call does not count. */
	while (!finished) {
		pthread_kill(waiter, SIGUSR1);
		usleep(1000);
	}
	cr_assert_eq(result_of(waiter), -EINTR);
	rig_close(&rig);
}

static void *sleep_on_channel(void *unused)
{
	intptr_t result = dpv_wait_comp_channel(rig.channel);

	(void)unused;
	finished++;
	return (void *)result;
}

TestInEachMode(waiting, a_notification_wakes_all_who_only_wait_and_stays)
{
	pthread_t sleepers[3];
	struct dpv_cq *cq;

	rig_open(&rig, mode, (struct setup){ 0 });
	for (size_t i = 0; i < COUNT(sleepers); i++)
		sleepers[i] = spawn(sleep_on_channel, NULL);
	usleep(5000);
	cr_assert(mode == DPV_PROGRESS_CALLER || !finished);
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	assert_ok(send_empty(&rig.a, &rig.b, 0, 0));
	for (size_t i = 0; i < COUNT(sleepers); i++)
		cr_assert_eq(result_of(sleepers[i]), mode == DPV_PROGRESS_CALLER ? -EOPNOTSUPP : 0);
	assert_ok(dpv_get_cq_event(rig.channel, &cq, PATIENCE_MS));
	rig_close(&rig);
}

/* Each waiter that leaves must hand the transport to those that stay. */
TestInEachMode(waiting, each_notification_wakes_one_of_many)
{
	enum { WAITERS = 4 };
	pthread_t waiters[WAITERS];

	rig_open(&rig, mode, (struct setup){ 0 });
	for (int i = 0; i < WAITERS; i++)
		waiters[i] = start_waiter(-1);
	for (int i = 0; i < WAITERS; i++) {
		usleep(5000);
		cr_assert_eq(finished, i);
		assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
		assert_ok(send_empty(&rig.a, &rig.b, 0, 0));
		await_count(&finished, i + 1);
	}
	for (int i = 0; i < WAITERS; i++)
		assert_ok(result_of(waiters[i]));
	rig_close(&rig);
}
