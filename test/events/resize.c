/* SPDX-License-Identifier: BSD-3-Clause */
/* Resizing and querying a CQ. */
#include "rig.h"

static struct rig rig;

static uint32_t depth_of(struct dpv_cq *cq)
{
	struct dpv_cq_init_attr attr;

	assert_ok(dpv_query_cq(cq, &attr));
	return attr.cqe;
}

Test(resize, a_query_gives_what_the_cq_was_made_from)
{
	struct dpv_cq_init_attr attr;

	rig_open(&rig, DPV_PROGRESS_CALLER,
		 (struct setup){ .cq = { .flags = DPV_CQ_SINGLE_THREADED, .cq_context = &rig } });
	assert_ok(dpv_query_cq(rig.b.cq, &attr));
	cr_assert(attr.cqe == 1024 && attr.flags == DPV_CQ_SINGLE_THREADED && !attr.callback);
	cr_assert(attr.channel == rig.channel && attr.cq_context == &rig);
	cr_assert(dpv_cq_context(rig.b.cq) == &rig && !dpv_cq_context(rig.a.cq));
	rig_close(&rig);
}

TestInEachMode(resize, completions_and_the_arming_are_kept)
{
	uint64_t sent = 0, polled = 0;

	rig_open(&rig, mode, (struct setup){ .cq.cqe = 4 });
	assert_ok(dpv_req_notify_cq(rig.b.cq, 1));
	/* Each round leaves the ring full and wrapped. */
	for (uint32_t depth = 4; depth <= 64; depth *= 2) {
		assert_ok(dpv_resize_cq(rig.b.cq, depth));
		cr_assert_eq(depth_of(rig.b.cq), depth);
		deliver(&rig, 0, sent++);
		cr_assert_eq(next_wc(&rig.b).wr_id, polled++);
		while (sent - polled < depth)
			deliver(&rig, 0, sent++);
	}
	assert_fails(dpv_resize_cq(rig.b.cq, 63), EINVAL, "holds 64");
	while (polled < sent)
		cr_assert_eq(next_wc(&rig.b).wr_id, polled++);
	deliver(&rig, DPV_SEND_SOLICITED, 0);
	expect_notification(&rig, rig.b.cq);
	rig_close(&rig);
}

TestInEachMode(resize, a_smaller_cq_overflows_sooner)
{
	struct dpv_async_event event;
	struct dpv_device_attr limits;

	rig_open(&rig, mode, (struct setup){ 0 });
	assert_ok(dpv_query_device(rig.device, &limits));
	assert_fails(dpv_resize_cq(rig.b.cq, 0), EINVAL, "from 1 to");
	assert_fails(dpv_resize_cq(rig.b.cq, limits.max_cqe + 1), EINVAL, "from 1 to");
	assert_ok(dpv_resize_cq(rig.b.cq, limits.max_cqe));
	deliver(&rig, 0, 0);
	assert_ok(dpv_resize_cq(rig.b.cq, 1));
	assert_ok(send_empty(&rig.a, &rig.b, 0, 0));
	assert_ok(dpv_get_async_event(rig.device, &event, PATIENCE_MS));
	assert_fails(dpv_resize_cq(rig.b.cq, 100), EOVERFLOW, "overflowed");
	cr_assert_eq(depth_of(rig.b.cq), 1);
	rig_close(&rig);
}

enum { BURST = 16, MESSAGES = 32 * BURST, ROUNDS = 8 };

static atomic_int taken;
static atomic_uchar seen[MESSAGES];

static void *take_all(void *unused)
{
	double limit = seconds() + PATIENCE_SECONDS;
	struct dpv_wc wc[3];

	while (taken < MESSAGES && seconds() < limit) {
		int count = dpv_poll_cq(rig.b.cq, 3, wc);

		for (int i = 0; i < count; i++, taken++)
			seen[wc[i].wr_id % MESSAGES]++;
		if (count <= 0)
			sched_yield();
	}
	return unused;
}

static void grow_under_traffic(enum dpv_progress_mode mode, int pollers)
{
	pthread_t threads[2];

	taken = 0;
	rig_open(&rig, mode,
		 (struct setup){ .cq = { .cqe = BURST,
					 .flags = pollers == 1 ? DPV_CQ_SINGLE_THREADED : 0 } });
	for (int i = 0; i < pollers; i++)
		threads[i] = spawn(take_all, NULL);
	for (int sent = 0, bursts = 0; sent < MESSAGES; bursts++) {
		for (int i = 0; i < BURST; i++)
			assert_ok(send_empty(&rig.a, &rig.b, 0, sent++));
		assert_ok(dpv_resize_cq(rig.b.cq, BURST << (bursts + 1) % 12));
		await_count(&taken, sent);
	}
	for (int i = 0; i < pollers; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < MESSAGES; i++)
		cr_assert_eq(atomic_exchange(&seen[i], 0), 1);
	rig_close(&rig);
}

TestInEachMode(resize, pollers_lose_and_double_nothing)
{
	for (int round = 0; round < ROUNDS; round++)
		grow_under_traffic(mode, 1 + round % 2);
}
