/* SPDX-License-Identifier: BSD-3-Clause */
/* Notification by a call on the library's thread. */
#include <signal.h>
#include <unistd.h>

#include "holdings.h"
#include "rig.h"

static struct rig rig;
static atomic_int entered, returned, released, mistakes;

static void open_with(enum dpv_progress_mode mode, dpv_cq_callback *callback)
{
	rig_open(&rig, mode, (struct setup){ .cq = { .callback = callback, .cq_context = &rig } });
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
}

static void use_many_verbs(struct dpv_cq *cq, void *context)
{
	struct dpv_cq_init_attr attr;
	struct dpv_wc wc;
	sigset_t blocked;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	mistakes += cq != rig.b.cq || context != &rig || gettid() == getpid() ||
		    !sigismember(&blocked, SIGINT);
	mistakes += dpv_poll_cq(cq, 1, &wc) != 1 || dpv_resize_cq(cq, 5000) ||
		    dpv_query_cq(cq, &attr) || dpv_destroy_cq(dpv_create_cq(rig.device, &attr)) ||
		    dpv_dereg_mr(dpv_reg_mr(rig.b.pd, &wc, sizeof(wc), 0)) ||
		    send_empty(&rig.b, &rig.a, 0, 7);
	mistakes += dpv_close_device(rig.device) != -EDEADLK;
	returned++;
}

TestInEachMode(callbacks, one_may_call_any_verb)
{
	open_with(mode, use_many_verbs);
	assert_ok(send_empty(&rig.a, &rig.b, 0, 0));
	cr_assert_eq(next_wc(&rig.a).wr_id, 7);
	await_count(&returned, 1);
	deliver(&rig, 0, 0);
	rig_close(&rig);
	cr_assert(returned == 1 && !mistakes);
}

static void destroy_own_cq(struct dpv_cq *cq, void *context)
{
	(void)context;
	entered++;
	await_count(&released, 1);
	mistakes += dpv_destroy_qp(rig.b.qp) || dpv_destroy_cq(cq);
	rig.b.qp = NULL;
	rig.b.cq = NULL;
	returned++;
}

/* The second notification waits behind the first, and goes with the CQ. */
TestInEachMode(callbacks, one_may_destroy_its_own_cq)
{
	open_with(mode, destroy_own_cq);
	deliver(&rig, 0, 0);
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	deliver(&rig, 0, 0);
	released++;
	await_count(&returned, 1);
	rig_close(&rig);
	cr_assert(entered == 1 && !mistakes);
}

static void dawdle(struct dpv_cq *cq, void *context)
{
	struct dpv_cq_init_attr attr;

	(void)context;
	mistakes += entered++ != returned;
	await_count(&released, 1);
	usleep(20000);
	mistakes += dpv_query_cq(cq, &attr) != 0;
	returned++;
}

TestInEachMode(callbacks, destroying_a_cq_waits_for_its_callback)
{
	open_with(mode, dawdle);
	deliver(&rig, 0, 0);
	await_count(&entered, 1);
	destroy_qp(&rig.b);
	released++;
	assert_ok(dpv_destroy_cq(rig.b.cq));
	cr_assert(returned == 1 && !mistakes);
	rig.b.cq = NULL;
	rig_close(&rig);
}

TestInEachMode(callbacks, they_run_one_at_a_time_and_hold_up_no_traffic)
{
	const struct setup setup = { .cq.callback = dawdle };
	struct end c, d;

	open_with(mode, dawdle);
	end_open(&c, rig.device, &setup);
	end_open(&d, rig.device, &setup);
	ends_connect(&c, &d, &setup);
	deliver(&rig, 0, 0);
	await_count(&entered, 1);
	assert_ok(dpv_req_notify_cq(d.cq, 0));
	assert_ok(send_empty(&c, &d, 0, 0));
	expect_status(&d, DPV_WC_SUCCESS);
	released++;
	await_count(&returned, 2);
	cr_assert_eq(mistakes, 0);
	end_close(&c);
	end_close(&d);
	rig_close(&rig);
}

Test(callbacks, one_thread_starts_on_demand_and_leaves_no_descriptor)
{
	const struct dpv_cq_init_attr attr = { .callback = dawdle };
	int threads = running_threads(), fds = open_descriptors();

	rig_open(&rig, DPV_PROGRESS_CALLER,
		 (struct setup){ .device.flags = DPV_DEVICE_NO_MONITOR });
	cr_assert_eq(running_threads(), threads);
	for (int i = 0; i < 2; i++)
		assert_ok(dpv_destroy_cq(dpv_create_cq(rig.device, &attr)));
	cr_assert_eq(running_threads(), threads + 1);
	rig_close(&rig);
	cr_assert_eq(open_descriptors(), fds);
}
