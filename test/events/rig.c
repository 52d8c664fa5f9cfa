/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <poll.h>
#include <unistd.h>

void rig_open(struct rig *rig, enum dpv_progress_mode mode, struct setup setup)
{
	struct setup of_a = setup;

	setup.device.progress = mode;
	setup.mask |= DPV_QP_TIMEOUT;
	rig->device = open_device(&setup);
	rig->channel = dpv_create_comp_channel(rig->device);
	cr_assert(rig->channel, "%s", dpv_last_error());
	of_a.cq = (struct dpv_cq_init_attr){ .channel = rig->channel };
	if (!setup.cq.callback)
		setup.cq.channel = rig->channel;
	end_open(&rig->a, rig->device, &of_a);
	end_open(&rig->b, rig->device, &setup);
	ends_connect(&rig->a, &rig->b, &setup);
}

void rig_close(struct rig *rig)
{
	if (!rig->b.cq)
		rig->b.cq = dpv_create_cq(rig->device, NULL);
	end_close(&rig->b);
	end_close(&rig->a);
	assert_ok(dpv_destroy_comp_channel(rig->channel));
	assert_ok(dpv_close_device(rig->device));
}

int send_empty(struct end *from, struct end *to, unsigned int flags, uint64_t wr_id)
{
	struct dpv_send_wr send = { .opcode = DPV_WR_SEND, .send_flags = flags };
	struct dpv_recv_wr receive = { .wr_id = wr_id };
	int error = dpv_post_recv(to->qp, &receive, NULL);

	return error ? error : dpv_post_send(from->qp, &send, NULL);
}

/* A control call waits for the role. */
void finish_step(struct rig *rig)
{
	dpv_query_counters(rig->device, NULL, 0);
}

void deliver(struct rig *rig, unsigned int flags, uint64_t wr_id)
{
	assert_ok(send_empty(&rig->a, &rig->b, flags | DPV_SEND_SIGNALED, wr_id));
	expect_status(&rig->a, DPV_WC_SUCCESS);
	finish_step(rig);
}

bool is_readable(int fd, int timeout_ms)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };

	cr_assert_geq(fd, 0, "%s", dpv_last_error());
	return poll(&readable, 1, timeout_ms) == 1 && readable.revents == POLLIN;
}

void expect_notification(struct rig *rig, struct dpv_cq *cq)
{
	struct dpv_cq *notified;

	cr_assert(is_readable(dpv_comp_channel_fd(rig->channel), 0));
	assert_ok(dpv_get_cq_event(rig->channel, &notified, 0));
	cr_assert_eq(notified, cq);
}

void expect_no_notification(struct rig *rig)
{
	struct dpv_cq *notified;

	cr_assert_not(is_readable(dpv_comp_channel_fd(rig->channel), 0));
	assert_fails(dpv_get_cq_event(rig->channel, &notified, 0), EAGAIN, "no notification");
}

pthread_t spawn(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	cr_assert_eq(pthread_create(&thread, NULL, run, arg), 0);
	return thread;
}

void await_count(const atomic_int *count, int least)
{
	double limit = seconds() + PATIENCE_SECONDS;

	while (*count < least && seconds() < limit)
		usleep(100);
	cr_assert_geq(*count, least);
}
