/* SPDX-License-Identifier: BSD-3-Clause */
/* What an armed CQ announces, and the life of a channel. */
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

static struct rig rig;

TestInEachMode(channels, one_arming_gives_one_notification)
{
	rig_open(&rig, mode, (struct setup){ 0 });
	deliver(&rig, 0, 0);
	expect_no_notification(&rig);

	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	expect_no_notification(&rig);
	deliver(&rig, 0, 0);
	deliver(&rig, 0, 0);
	expect_notification(&rig, rig.b.cq);
	expect_no_notification(&rig);
	rig_close(&rig);
}

TestInEachMode(channels, untaken_notifications_add_up_in_order)
{
	rig_open(&rig, mode, (struct setup){ 0 });
	assert_ok(dpv_req_notify_cq(rig.a.cq, 0));
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	deliver(&rig, 0, 0);
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	deliver(&rig, 0, 0);
	expect_notification(&rig, rig.b.cq);
	expect_notification(&rig, rig.a.cq);
	expect_notification(&rig, rig.b.cq);
	expect_no_notification(&rig);
	rig_close(&rig);
}

TestInEachMode(channels, solicited_only_waits_for_the_bit)
{
	rig_open(&rig, mode, (struct setup){ 0 });
	deliver(&rig, DPV_SEND_SOLICITED, 0);
	assert_ok(dpv_req_notify_cq(rig.a.cq, 1));
	assert_ok(dpv_req_notify_cq(rig.b.cq, 1));
	deliver(&rig, 0, 0);
	expect_no_notification(&rig);
	deliver(&rig, DPV_SEND_SOLICITED, 0);
	expect_notification(&rig, rig.b.cq);
	expect_no_notification(&rig);
	rig_close(&rig);
}

TestInEachMode(channels, a_failure_counts_as_solicited)
{
	const struct dpv_qp_attr failed = { .qp_state = DPV_QPS_ERR };
	struct dpv_cq *cq;

	rig_open(&rig, mode, (struct setup){ 0 });
	assert_ok(dpv_req_notify_cq(rig.b.cq, 1));
	assert_ok(post_receive(&rig.b, 0, 1));
	assert_ok(dpv_modify_qp(rig.b.qp, &failed, DPV_QP_STATE));
	assert_ok(dpv_get_cq_event(rig.channel, &cq, PATIENCE_MS));
	cr_assert_eq(cq, rig.b.cq);
	expect_status(&rig.b, DPV_WC_WR_FLUSH_ERR);
	rig_close(&rig);
}

TestInEachMode(channels, any_completion_outranks_solicited)
{
	rig_open(&rig, mode, (struct setup){ 0 });
	for (int first = 0; first < 2; first++) {
		assert_ok(dpv_req_notify_cq(rig.b.cq, first));
		assert_ok(dpv_req_notify_cq(rig.b.cq, !first));
		deliver(&rig, 0, 0);
		expect_notification(&rig, rig.b.cq);
		deliver(&rig, DPV_SEND_SOLICITED, 0);
		expect_no_notification(&rig);
	}
	rig_close(&rig);
}

TestInEachMode(channels, an_edge_triggered_epoll_sees_each_cq)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	rig_open(&rig, mode, (struct setup){ 0 });
	cr_assert_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, dpv_comp_channel_fd(rig.channel), &event), 0);
	for (int i = 0; i < 2; i++) {
		assert_ok(dpv_req_notify_cq(i ? rig.a.cq : rig.b.cq, 0));
		cr_assert_eq(epoll_wait(epoll, &event, 1, 0), 0);
		deliver(&rig, 0, 0);
		cr_assert_eq(epoll_wait(epoll, &event, 1, 0), 1);
	}
	close(epoll);
	rig_close(&rig);
}

TestInEachMode(channels, destroying_a_cq_withdraws_its_notifications)
{
	rig_open(&rig, mode, (struct setup){ 0 });
	for (int i = 0; i < 2; i++) {
		assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
		deliver(&rig, 0, 0);
	}
	assert_fails(dpv_destroy_cq(rig.b.cq), EBUSY, "still serves");
	cr_assert(is_readable(dpv_comp_channel_fd(rig.channel), 0));
	destroy_qp(&rig.b);
	assert_ok(dpv_destroy_cq(rig.b.cq));
	rig.b.cq = NULL;
	expect_no_notification(&rig);
	rig_close(&rig);
}

static void ignore(struct dpv_cq *cq, void *context)
{
	(void)cq;
	(void)context;
}

Test(channels, misuse_is_refused)
{
	struct dpv_device *device = open_device(&(struct setup){ 0 });
	struct dpv_device *other =
		open_device(&(struct setup){ .device.flags = DPV_DEVICE_SINGLE_THREADED });
	struct dpv_comp_channel *channel = dpv_create_comp_channel(device);
	struct dpv_cq_init_attr attr = { .channel = channel };
	struct dpv_cq *cq = dpv_create_cq(device, &attr);

	assert_fails(dpv_destroy_comp_channel(channel), EBUSY, "1 completion queues");
	assert_ok(dpv_destroy_cq(cq));
	assert_fails(dpv_close_device(device), EBUSY,
		     "1 protection domains, completion queues, channels");
	assert_refused(dpv_create_cq(other, &attr), EINVAL, "another device");
	attr.callback = ignore;
	assert_refused(dpv_create_cq(device, &attr), EINVAL, "not both");
	attr.channel = NULL;
	assert_refused(dpv_create_cq(other, &attr), EINVAL, "single-threaded");

	cq = dpv_create_cq(device, NULL);
	assert_fails(dpv_req_notify_cq(cq, 0), EINVAL, "neither a channel nor a callback");
	assert_fails(dpv_query_cq(cq, NULL), EINVAL, "attr is NULL");
	assert_fails(dpv_get_cq_event(channel, NULL, 0), EINVAL, "cq is NULL");
	assert_fails(dpv_get_async_event(device, NULL, 0), EINVAL, "event is NULL");
	assert_ok(dpv_destroy_cq(cq));
	assert_ok(dpv_destroy_comp_channel(channel));
	assert_ok(dpv_close_device(device));
	assert_ok(dpv_close_device(other));
}

Test(channels, null_handles_are_refused)
{
	struct dpv_cq_init_attr attr;
	struct dpv_async_event event;
	struct dpv_cq *cq;

	assert_refused(dpv_create_comp_channel(NULL), EINVAL, "device is NULL");
	assert_fails(dpv_destroy_comp_channel(NULL), EINVAL, "channel is NULL");
	assert_fails(dpv_comp_channel_fd(NULL), EINVAL, "channel is NULL");
	assert_fails(dpv_get_cq_event(NULL, &cq, 0), EINVAL, "channel is NULL");
	assert_fails(dpv_req_notify_cq(NULL, 0), EINVAL, "cq is NULL");
	assert_fails(dpv_resize_cq(NULL, 1), EINVAL, "cq is NULL");
	assert_fails(dpv_query_cq(NULL, &attr), EINVAL, "cq is NULL");
	assert_fails(dpv_async_fd(NULL), EINVAL, "device is NULL");
	assert_fails(dpv_get_async_event(NULL, &event, 0), EINVAL, "device is NULL");
	cr_assert_null(dpv_cq_context(NULL));
}

Test(channels, a_want_of_descriptors_is_reported)
{
	struct dpv_device *device = open_device(&(struct setup){ 0 });
	const struct dpv_cq_init_attr attr = { .callback = ignore };
	int channel_error, cq_error, device_error;
	struct rlimit saved;

	cr_assert_eq(getrlimit(RLIMIT_NOFILE, &saved), 0);
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, saved.rlim_max }), 0);
	channel_error = dpv_create_comp_channel(device) ? 0 : errno;
	cq_error = dpv_create_cq(device, &attr) ? 0 : errno;
	device_error = dpv_open_device(NULL) ? 0 : errno;
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &saved), 0);
	cr_assert(channel_error == EMFILE && cq_error == EAGAIN && device_error == EMFILE);
	assert_ok(dpv_destroy_cq(dpv_create_cq(device, &attr)));
	assert_ok(dpv_close_device(device));
}

static bool all_is_dead(void)
{
	struct dpv_cq_init_attr attr;
	struct dpv_async_event event;
	struct dpv_cq *cq;

	return !dpv_create_comp_channel(rig.device) && errno == ENODEV &&
	       dpv_comp_channel_fd(rig.channel) == -ENODEV &&
	       dpv_get_cq_event(rig.channel, &cq, 0) == -ENODEV &&
	       dpv_req_notify_cq(rig.b.cq, 0) == -ENODEV && dpv_resize_cq(rig.b.cq, 9) == -ENODEV &&
	       dpv_query_cq(rig.b.cq, &attr) == -ENODEV && dpv_async_fd(rig.device) == -ENODEV &&
	       dpv_get_async_event(rig.device, &event, 0) == -ENODEV && !dpv_destroy_cq(rig.b.cq) &&
	       !dpv_destroy_comp_channel(rig.channel);
}

TestInEachMode(channels, a_forked_child_takes_nothing_from_its_parent)
{
	pid_t child;
	int status;

	rig_open(&rig, mode, (struct setup){ 0 });
	assert_ok(dpv_req_notify_cq(rig.b.cq, 0));
	deliver(&rig, 0, 0);
	child = fork();
	if (!child)
		_exit(!all_is_dead());
	cr_assert(waitpid(child, &status, 0) == child && status == 0);
	expect_notification(&rig, rig.b.cq);
	rig_close(&rig);
}
