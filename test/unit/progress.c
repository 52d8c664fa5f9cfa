/* SPDX-License-Identifier: BSD-3-Clause */
/* The three progress modes. */
#include <unistd.h>

#include "fixture.h"

static void for_each_mode(enum dpv_progress_mode last, void (*check)(enum dpv_progress_mode))
{
	static const enum dpv_progress_mode modes[] = { DPV_PROGRESS_AUTO, DPV_PROGRESS_DEDICATED,
							DPV_PROGRESS_CALLER };

	for (int i = 0; i == 0 || modes[i - 1] != last; i++)
		check(modes[i]);
}

/* The pauses let the background thread fall asleep, and the drops make it need its timers. */
static void check_unattended(enum dpv_progress_mode mode)
{
	enum { LENGTH = 300000 };
	struct pair pair = pair_open(
		(struct setup){ .device = { .progress = mode, .faults = "drop=0.03,seed=2" },
				.bytes = LENGTH,
				.attr.timeout = 9,
				.mask = DPV_QP_TIMEOUT });

	for (uint8_t round = 1; round <= 20; round++) {
		usleep(round % 2 * 3000);
		memset(pair.a.bytes, round, LENGTH);
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, LENGTH));
		await_byte(pair.b.bytes + LENGTH - 1, round);
		cr_assert(memcmp(pair.a.bytes, pair.b.bytes, LENGTH) == 0);
		expect_status(&pair.a, DPV_WC_SUCCESS);
	}
	cr_assert_gt(counter(pair.a.device, "retransmits"), 0);
	pair_close(&pair);
}

Test(progress, transfers_finish_without_the_application)
{
	for_each_mode(DPV_PROGRESS_DEDICATED, check_unattended);
}

static void check_more(enum dpv_progress_mode mode)
{
	for (int alone = 0; alone < 2; alone++) {
		struct pair pair = pair_open((struct setup){
			.device = { .progress = mode,
				    .flags = alone * DPV_DEVICE_SINGLE_THREADED } });
		struct work work;

		for (uint8_t round = 1; round <= 4; round++) {
			usleep(round % 2 * 3000);
			pair.a.bytes[0] = round;
			prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1);
			work.wr.send_flags |= DPV_SEND_MORE;
			assert_ok(submit(&pair.a, &work));
			if (mode != DPV_PROGRESS_CALLER)
				await_byte(pair.b.bytes, round);
			expect_status(&pair.a, DPV_WC_SUCCESS);
			cr_assert_eq(pair.b.bytes[0], round);
		}
		pair_close(&pair);
	}
}

Test(progress, a_post_that_promises_more_leaves_even_if_none_comes)
{
	for_each_mode(DPV_PROGRESS_CALLER, check_more);
}

/* The promise covers the application's threads, not the device's own. */
Test(progress, a_single_threaded_device_works_in_every_mode)
{
	for (enum dpv_progress_mode mode = DPV_PROGRESS_AUTO; mode <= DPV_PROGRESS_DEDICATED;
	     mode++) {
		struct pair pair = pair_open((struct setup){
			.device = { .progress = mode, .flags = DPV_DEVICE_SINGLE_THREADED } });

		for (uint64_t round = 0; round < 500; round++) {
			assert_ok(post(&pair.a, &pair.b, DPV_WR_ATOMIC_FETCH_AND_ADD, 0, 8));
			if (round % 100 == 0)
				usleep(2000);
			expect_status(&pair.a, DPV_WC_SUCCESS);
			cr_assert_eq(*(uint64_t *)pair.a.bytes, round);
		}
		pair_close(&pair);
	}
}

Test(progress, in_caller_mode_nothing_moves_between_calls)
{
	struct pair pair = pair_open((struct setup){ 0 });

	pair.a.bytes[0] = 1;
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	usleep(20000);
	cr_assert_eq(pair.b.bytes[0], 0);
	cr_assert_eq(dpv_progress(pair.a.device), 1);
	cr_assert_eq(pair.b.bytes[0], 1);
	pair_close(&pair);
}

static struct pair receive_with_late_ack(enum dpv_progress_mode mode)
{
	struct pair pair = pair_open(
		(struct setup){ .device = { .progress = mode, .flags = DPV_DEVICE_LATE_ACK },
				.attr.timeout = 0,
				.mask = DPV_QP_TIMEOUT });

	assert_ok(post_receive(&pair.b, 0, 8));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 8));
	expect_status(&pair.b, DPV_WC_SUCCESS);
	return pair;
}

/* With no timer to make the sender ask again, the completion needs the ACK that was held. */
Test(progress, a_late_ack_leaves_in_every_mode)
{
	for (enum dpv_progress_mode mode = DPV_PROGRESS_AUTO; mode <= DPV_PROGRESS_DEDICATED;
	     mode++) {
		struct pair pair = receive_with_late_ack(mode);

		expect_status(&pair.a, DPV_WC_SUCCESS);
		pair_close(&pair);
	}
}

Test(progress, a_late_ack_waits_for_a_poll)
{
	struct pair pair = receive_with_late_ack(DPV_PROGRESS_CALLER);
	struct dpv_wc wc;

	/* The first poll sends it, and the second receives it. */
	cr_assert_eq(dpv_poll_cq(pair.a.cq, 1, &wc), 0);
	cr_assert_eq(dpv_poll_cq(pair.a.cq, 1, &wc), 1);
	pair_close(&pair);
}

Test(progress, a_late_ack_leaves_before_its_qp_stops)
{
	struct pair pair = receive_with_late_ack(DPV_PROGRESS_CALLER);

	assert_ok(set_state(pair.b.qp, DPV_QPS_RESET));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	pair_close(&pair);
}

Test(progress, a_late_ack_outlives_a_reply_that_fails)
{
	struct pair pair = receive_with_late_ack(DPV_PROGRESS_CALLER);
	struct work work;

	prepare(&work, &pair.b, &pair.a, DPV_WR_SEND, 0, 8);
	work.sge.lkey++;
	assert_ok(submit(&pair.b, &work));
	expect_status(&pair.b, DPV_WC_LOC_PROT_ERR);
	expect_status(&pair.a, DPV_WC_SUCCESS);
	pair_close(&pair);
}

Test(progress, posts_alone_keep_the_device_receiving)
{
	struct pair pair = pair_open((struct setup){ 0 });

	pair.a.bytes[0] = 1;
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	usleep(1000);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 1, 1));
	cr_assert_eq(pair.b.bytes[0], 1);
	pair_close(&pair);
}

/* The bound only tells sleeping from spinning. */
Test(progress, an_idle_device_sleeps)
{
	static const char *const ports[] = { "host", "net_ring0" };

	for (int i = 0; i < 2; i++) {
		struct pair pair = pair_open((struct setup){
			.device = { .port = ports[i], .progress = DPV_PROGRESS_AUTO } });
		double before;

		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
		usleep(500000);
		cr_assert_lt(seconds_on(CLOCK_PROCESS_CPUTIME_ID) - before, 0.1, "on %s", ports[i]);
		pair_close(&pair);
	}
}

/* Deregistering unmaps the memory, so a worker that still touched it would crash. */
static void check_withdrawal(enum dpv_progress_mode mode)
{
	enum { LENGTH = 4 << 20 };

	for (int round = 0; round < 16; round++) {
		struct pair pair =
			pair_open((struct setup){ .device.progress = mode, .bytes = LENGTH });
		bool reading = round & 1, at_requester = round & 2;
		struct end *loser = at_requester ? &pair.a : &pair.b;
		enum dpv_wc_status status;

		(reading ? pair.b : pair.a).bytes[0] = 1;
		assert_ok(post(&pair.a, &pair.b, reading ? DPV_WR_RDMA_READ : DPV_WR_RDMA_WRITE, 0,
			       LENGTH));
		if (mode == DPV_PROGRESS_CALLER)
			cr_assert(dpv_progress(pair.a.device) && dpv_progress(pair.a.device));
		await_byte((reading ? pair.a : pair.b).bytes, 1);
		assert_ok(dpv_dereg_mr(loser->mr));
		loser->mr = NULL;
		status = next_wc(&pair.a).status;
		/* A worker with a thread may have finished first. */
		cr_assert(status == (at_requester ? DPV_WC_LOC_PROT_ERR : DPV_WC_REM_ACCESS_ERR) ||
				  (status == DPV_WC_SUCCESS && mode != DPV_PROGRESS_CALLER),
			  "%s", dpv_wc_status_str(status));
		pair_close(&pair);
	}
}

Test(progress, a_region_can_be_withdrawn_in_mid_transfer)
{
	for_each_mode(DPV_PROGRESS_CALLER, check_withdrawal);
}

static void check_destruction(enum dpv_progress_mode mode)
{
	struct pair pair = pair_open((struct setup){
		.device.progress = mode, .attr.timeout = 8, .mask = DPV_QP_TIMEOUT });

	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 65536));
	assert_ok(post(&pair.b, &pair.a, DPV_WR_SEND, 0, 65536));
	destroy_qp(&pair.b);
	expect_status(&pair.a, DPV_WC_RETRY_EXC_ERR);
	cr_assert_gt(counter(pair.a.device, "rx_unknown_qp"), 0);
	pair_close(&pair);
}

Test(progress, a_qp_can_be_destroyed_with_work_in_flight)
{
	for_each_mode(DPV_PROGRESS_CALLER, check_destruction);
}
