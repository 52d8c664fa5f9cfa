/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events: of a CQ, of the port, and the rules that all of them share. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "drivers.h"
#include "rig.h"
#include "verbs/device.h"

static struct rig rig;

static struct dpv_async_event expect_event(struct dpv_device *device, enum dpv_event_type type)
{
	struct dpv_async_event event;

	assert_ok(dpv_get_async_event(device, &event, PATIENCE_MS));
	cr_assert_eq(event.event_type, type, "%s, not %s", dpv_event_type_str(event.event_type),
		     dpv_event_type_str(type));
	return event;
}

static void expect_no_event(struct dpv_device *device)
{
	struct dpv_async_event event;

	cr_assert_not(is_readable(dpv_async_fd(device), 0));
	assert_fails(dpv_get_async_event(device, &event, 0), EAGAIN, "no event");
}

/* b's QP goes too, with any event of its own. */
static void overflow_b(enum dpv_progress_mode mode)
{
	struct dpv_cq *cq;

	rig_open(&rig, mode, (struct setup){ .cq.cqe = 1 });
	deliver(&rig, 0, 0);
	expect_no_event(rig.device);
	assert_ok(dpv_req_notify_cq(rig.b.cq, 1));
	assert_ok(send_empty(&rig.a, &rig.b, 0, 0));
	assert_ok(dpv_get_cq_event(rig.channel, &cq, PATIENCE_MS));
	cr_assert(cq == rig.b.cq && is_readable(dpv_async_fd(rig.device), 0));
}

TestInEachMode(async, an_overflow_is_an_event_and_a_notification)
{
	struct dpv_wc wc;

	overflow_b(mode);
	cr_assert_eq(expect_event(rig.device, DPV_EVENT_CQ_ERR).element.cq, rig.b.cq);
	/* It is flushed into the broken CQ, which must not report again. */
	assert_ok(post_receive(&rig.b, 0, 0));
	expect_status(&rig.b, DPV_WC_SUCCESS);
	assert_fails(dpv_poll_cq(rig.b.cq, 1, &wc), EOVERFLOW, "overflowed");
	destroy_qp(&rig.b);
	expect_no_event(rig.device);
	rig_close(&rig);
}

TestInEachMode(async, destroying_a_cq_withdraws_its_event)
{
	overflow_b(mode);
	destroy_qp(&rig.b);
	assert_ok(dpv_destroy_cq(rig.b.cq));
	rig.b.cq = NULL;
	expect_no_event(rig.device);
	rig_close(&rig);
}

TestInEachMode(async, events_keep_their_order_and_come_once)
{
	struct dpv_device *device = open_device(&(struct setup){ .device.progress = mode });
	struct event_source sources[3];

	for (int i = 0; i < 3; i++)
		event_source_init(&sources[i], &device->crew.workers->notifier, &sources[i]);
	for (int i = 0; i < 2; i++) {
		crew_lock(&device->crew);
		event_raise(&sources[0], DPV_EVENT_SQ_DRAINED);
		event_raise(&sources[1], DPV_EVENT_COMM_EST);
		event_raise(&sources[0], DPV_EVENT_QP_FATAL);
		event_raise(&sources[2], DPV_EVENT_SRQ_LIMIT_REACHED);
		if (i)
			event_source_fini(&sources[1]);
		else
			cr_assert_not(is_readable(dpv_async_fd(device), 0));
		crew_unlock(&device->crew);
	}
	cr_assert_eq((void *)expect_event(device, DPV_EVENT_SQ_DRAINED).element.qp, &sources[0]);
	cr_assert_eq((void *)expect_event(device, DPV_EVENT_QP_FATAL).element.qp, &sources[0]);
	cr_assert_eq((void *)expect_event(device, DPV_EVENT_SRQ_LIMIT_REACHED).element.srq,
		     &sources[2]);
	expect_no_event(device);
	assert_ok(dpv_close_device(device));
}

Test(async, events_have_names)
{
	cr_assert_str_eq(dpv_event_type_str(DPV_EVENT_CQ_ERR), "CQ_ERR");
	cr_assert_str_eq(dpv_event_type_str(DPV_EVENT_QP_LAST_WQE_REACHED), "QP_LAST_WQE_REACHED");
	cr_assert_str_eq(dpv_event_type_str(DPV_EVENT_SQ_DRAINED + 1), "UNKNOWN");
	cr_assert_str_eq(dpv_event_type_str(-1), "UNKNOWN");
}

static atomic_bool cable_is_in;
static atomic_int looks;

static bool cable_is_up(struct link *link)
{
	(void)link;
	looks++;
	return cable_is_in;
}

/* The host link, with a cable to pull. */
static struct dpv_device *open_cabled(enum dpv_progress_mode mode, int wait_fd,
				      const uint64_t *clock)
{
	static struct link_ops ops;
	const struct dpv_device_config config = { .ip = "192.0.2.1", .progress = mode };
	struct link *link = heap_open(1);
	struct dpv_device *device;

	ops = *link->ops;
	ops.is_up = cable_is_up;
	link->ops = &ops;
	link->info.wait_fd = wait_fd;
	cable_is_in = true;
	device = device_open_link(link, &config, clock);
	cr_assert(device, "%s", dpv_last_error());
	return device;
}

static void *pull_cable_later(void *unused)
{
	usleep(20000);
	cable_is_in = false;
	return unused;
}

/* The link's descriptor never stirs, so only the worker's own looks can tell. */
TestInEachMode(async, a_sleeping_program_learns_of_the_port)
{
	int quiet = eventfd(0, 0);
	struct dpv_device *device = open_cabled(mode, quiet, NULL);
	pthread_t thread;

	expect_no_event(device);
	thread = spawn(pull_cable_later, NULL);
	cr_assert_eq(expect_event(device, DPV_EVENT_PORT_ERR).element.port_num, 1);
	pthread_join(thread, NULL);
	cable_is_in = true;
	if (mode != DPV_PROGRESS_CALLER)
		cr_assert(is_readable(dpv_async_fd(device), PATIENCE_MS));
	cr_assert_eq(expect_event(device, DPV_EVENT_PORT_ACTIVE).element.port_num, 1);
	expect_no_event(device);
	assert_ok(dpv_close_device(device));
	close(quiet);
}

TestInEachMode(async, the_ports_last_event_tells_its_state)
{
	struct dpv_device *device = open_cabled(mode, LINK_POLL_ONLY, NULL);
	struct dpv_port_attr port;

	for (int i = 0; i < 3; i++) {
		cable_is_in = i % 2;
		assert_ok(dpv_query_port(device, &port));
		cr_assert_eq(port.state, i % 2 ? DPV_PORT_ACTIVE : DPV_PORT_DOWN);
	}
	expect_event(device, DPV_EVENT_PORT_ACTIVE);
	expect_event(device, DPV_EVENT_PORT_ERR);
	expect_no_event(device);
	assert_ok(dpv_close_device(device));
}

Test(async, the_link_is_asked_ten_times_a_second)
{
	uint64_t now = 0;
	struct dpv_device *device = open_cabled(DPV_PROGRESS_CALLER, LINK_POLL_ONLY, &now);

	for (looks = 0; now < SEC; now += MSEC)
		dpv_progress(device);
	cr_assert_eq(looks, 10);
	assert_ok(dpv_close_device(device));
}
