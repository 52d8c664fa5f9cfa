/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every kind of call at once, for ThreadSanitizer to watch. Several threads post to one QP and poll
 * its CQs, while others arm and resize those, and destroy and deregister objects under traffic.
 * The threads share only relaxed counters, which order nothing and so hide no race.
 *
 * DPV_PROGRESS chooses the mode. Where that allows, it all runs again with several workers.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <dpverbs/cm.h>

#include "monitor/internal.h"
#include "stress.h"

enum { MESSAGES = 30000, CHURNS = 300, PATIENCE_SECONDS = 300 };

enum { DIALLERS = 2, DIALS = 30 };

static struct dpv_comp_channel *channel;
static struct dpv_cm_channel *cm_channel;
static struct dpv_cm_id *listener;
static struct end sender, receiver;
static atomic_int posted, sent, received, churns, wake_ups, calls, posters;

static int add(atomic_int *counter, int more)
{
	return atomic_fetch_add_explicit(counter, more, memory_order_relaxed) + more;
}

static int count(atomic_int *counter)
{
	return add(counter, 0);
}

static bool has_enough(void)
{
	return count(&posted) >= MESSAGES && count(&churns) >= CHURNS && count(&wake_ups) &&
	       count(&calls);
}

static bool is_over(void)
{
	return !count(&posters) && count(&sent) == count(&posted) &&
	       count(&received) == count(&posted);
}

/* These return false if the queue is full. */
static bool post_send(struct end *from, const struct end *to, enum dpv_wr_opcode opcode,
		      uint32_t length)
{
	struct dpv_sge sge = sge_of(from, length);
	struct dpv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = opcode,
				  .wr.rdma = { dpv_mr_iova(to->mr), dpv_mr_rkey(to->mr) } };
	int error = dpv_post_send(from->qp, &wr, NULL);

	require(!error || error == -ENOMEM);
	return !error;
}

static bool post_receive(struct end *end)
{
	struct dpv_sge sge = sge_of(end, LENGTH);
	int error = dpv_post_recv(end->qp, &(struct dpv_recv_wr){ .sg_list = &sge, .num_sge = 1 },
				  NULL);

	require(!error || error == -ENOMEM);
	return !error;
}

static int reap(struct end *end)
{
	struct dpv_wc wc[4];
	int taken = dpv_poll_cq(end->cq, 4, wc);

	require(taken >= 0);
	for (int i = 0; i < taken; i++) {
		require(wc[i].status == DPV_WC_SUCCESS && wc[i].qp_num == dpv_qp_num(end->qp));
		if (end == &receiver)
			post_receive(end);
	}
	add(end == &receiver ? &received : &sent, taken);
	return taken;
}

static void *post_and_poll(void *unused)
{
	while (!has_enough()) {
		add(&posted, post_send(&sender, &receiver, DPV_WR_SEND, 64));
		post_receive(&receiver);
		if (!(reap(&sender) + reap(&receiver)))
			sched_yield();
	}
	add(&posters, -1);
	while (!is_over()) {
		post_receive(&receiver);
		if (!(reap(&sender) + reap(&receiver)))
			sched_yield();
	}
	return unused;
}

/* The CQ that comes with a notification may be one that is being destroyed, so it is not used. */
static void *wait_on_channel(void *unused)
{
	while (!is_over()) {
		struct dpv_async_event event;
		struct dpv_cq *cq;

		require(!dpv_req_notify_cq(sender.cq, 0));
		reap(&sender);
		add(&wake_ups, !dpv_get_cq_event(channel, &cq, 1));
		dpv_get_async_event(device, &event, 0);
	}
	return unused;
}

/* It leaves the QP alone, which may be destroyed while it runs. */
static void arm_again(struct dpv_cq *cq, void *context)
{
	struct dpv_cq_init_attr attr;

	require(!dpv_req_notify_cq(cq, 0) && !dpv_query_cq(cq, &attr));
	if (context)
		add(context, 1);
}

static void *resize_and_query(void *unused)
{
	for (unsigned int round = 0; !is_over(); round++) {
		uint32_t cqe = DEPTH << round / 16 % 12;
		struct dpv_port_attr port;
		struct dpv_qp_attr attr;

		require(!dpv_resize_cq(sender.cq, cqe) && !dpv_resize_cq(receiver.cq, cqe));
		require(!dpv_query_qp(sender.qp, &attr) && !dpv_query_port(device, &port));
		usleep(200);
	}
	return unused;
}

/* Take a pair apart in mid-transfer. One of its CQs is so small that it may overflow. */
static void churn_once(int round)
{
	struct end a, b;

	end_open(&a, (struct dpv_cq_init_attr){ .cqe = 1, .channel = channel });
	end_open(&b, (struct dpv_cq_init_attr){ .callback = arm_again });
	ends_connect(&a, &b);
	require(!dpv_req_notify_cq(a.cq, round & 1) && !dpv_req_notify_cq(b.cq, 0));
	for (int i = 0; i < 6; i++)
		require(post_receive(&b) && post_send(&a, &b, DPV_WR_RDMA_WRITE_WITH_IMM, LENGTH));
	if (round % 5 == 0)
		join_workers(&a, &b);
	if (round % 3)
		end_deregister(round % 3 == 1 ? &a : &b);
	end_close(round & 2 ? &a : &b);
	end_close(round & 2 ? &b : &a);
}

static void *churn(void *unused)
{
	for (int round; (round = add(&churns, 1)) <= CHURNS;)
		churn_once(round);
	return unused;
}

static enum dpv_wc_status await_status(const struct end *end)
{
	struct dpv_wc wc;

	while (!dpv_poll_cq(end->cq, 1, &wc))
		sched_yield();
	return wc.status;
}

static void bind_window(struct end *by, struct dpv_mw *mw, struct dpv_mr *mr)
{
	const struct dpv_mw_bind bind = { .bind_info = { .mr = mr,
							 .addr = dpv_mr_iova(mr),
							 .length = mr ? LENGTH : 0,
							 .mw_access_flags =
								 DPV_ACCESS_REMOTE_WRITE } };

	require(!dpv_bind_mw(by->qp, mw, &bind) && await_status(by) == DPV_WC_SUCCESS);
}

/* One QP unbinds a window while another, which may have another worker, writes through it. */
static void *revoke_windows(void *unused)
{
	struct dpv_mw *mw = dpv_alloc_mw(pd, DPV_MW_TYPE_1);

	for (int round = 0; round < CHURNS / 10; round++) {
		struct end from, to, binder;
		struct dpv_sge sge;
		struct dpv_send_wr wr = { .sg_list = &sge, .num_sge = 1 };

		end_open(&from, (struct dpv_cq_init_attr){ 0 });
		end_open(&to, (struct dpv_cq_init_attr){ 0 });
		end_open(&binder, (struct dpv_cq_init_attr){ 0 });
		ends_connect(&from, &to);
		ends_connect(&binder, &binder);
		bind_window(&binder, mw, to.mr);
		sge = sge_of(&from, LENGTH);
		wr.wr.rdma.remote_addr = dpv_mr_iova(to.mr);
		wr.wr.rdma.rkey = dpv_mw_rkey(mw);
		for (int i = 0; i < DEPTH; i++)
			require(!dpv_post_send(from.qp, &wr, NULL));
		require(await_status(&from) == DPV_WC_SUCCESS);
		bind_window(&binder, mw, NULL);
		memset(dpv_mr_addr(to.mr), 1, LENGTH);
		end_close(&from);
		end_close(&to);
		end_close(&binder);
	}
	require(!dpv_dealloc_mw(mw));
	return unused;
}

static void give_qp(struct dpv_cm_id *id, struct dpv_cq *cq)
{
	require(dpv_cm_create_qp(id, pd, &(struct dpv_qp_init_attr){ .send_cq = cq }));
}

static void destroy_with_qp(struct dpv_cm_id *id, bool qp_first)
{
	struct dpv_cm_id_info info;

	require(!dpv_cm_query_id(id, &info));
	require(!qp_first || !dpv_destroy_qp(info.qp));
	require(!dpv_cm_destroy_id(id));
	require(qp_first || !dpv_destroy_qp(info.qp));
}

static void *dial(void *unused)
{
	const struct dpv_cm_param patient = { .timeout_ms = 1000 * PATIENCE_SECONDS };
	struct dpv_cq *cq = dpv_create_cq(device, NULL);
	struct dpv_cm_id_info info;

	require(!dpv_cm_query_id(listener, &info) && !dpv_parse_gid("127.0.0.1", &info.local.gid));
	for (int round = 0; round < DIALS; round++) {
		struct dpv_cm_id *id = dpv_cm_create_id(device, NULL);

		give_qp(id, cq);
		require(!dpv_cm_connect(id, &info.local, &patient));
		require(round % 3 || !dpv_cm_disconnect(id));
		destroy_with_qp(id, round & 1);
	}
	require(!dpv_destroy_cq(cq));
	return unused;
}

static void *serve(void *unused)
{
	struct dpv_cq *cq = dpv_create_cq(device, NULL);

	for (int ended = 0; ended < DIALLERS * DIALS;) {
		struct dpv_cm_event event;

		require(!dpv_cm_get_event(cm_channel, &event, -1) && !event.status);
		if (event.type == DPV_CM_EVENT_CONNECT_REQUEST) {
			give_qp(event.id, cq);
			require(!dpv_cm_accept(event.id, NULL));
		} else if (event.type == DPV_CM_EVENT_DISCONNECTED) {
			destroy_with_qp(event.id, ended++ & 1);
		}
	}
	require(!dpv_destroy_cq(cq));
	return unused;
}

static bool has_number(const struct qp_status *status, void *unused)
{
	(void)unused;
	require(status->num);
	return true;
}

/* As the monitor's thread does for dpv top. */
static void *watch(void *unused)
{
	for (; count(&posters); usleep(5000)) {
		const struct subject *subject;

		subjects_hold();
		subject = subject_from(0);
		require(!recorder_start(subject->recorder, subject->crew, "/dev/null", -1,
					subject));
		require(!subject_each_qp(subject, 0, has_number, NULL));
		require(!recorder_stop(subject->recorder, subject->crew, subject));
		subjects_release();
	}
	return unused;
}

/* Returns the mode. */
static enum dpv_progress_mode run(uint32_t workers)
{
	enum { POSTERS = 3 };
	static void *(*const roles[])(void *) = {
		post_and_poll,
		post_and_poll,
		post_and_poll,
		wait_on_channel,
		wait_on_channel,
		resize_and_query,
		churn,
		churn,
		revoke_windows,
		churn_rd,
		churn_xrc,
		churn_srd,
		churn_raw,
		dial,
		dial,
		serve,
		watch,
	};
	enum { THREADS = sizeof(roles) / sizeof(roles[0]) };
	struct dpv_device_attr limits;
	pthread_t threads[THREADS];

	posted = sent = received = churns = wake_ups = calls = 0;
	device = dpv_open_device(
		&(struct dpv_device_config){ .port = "host", .workers = workers, .log = "error" });
	pd = dpv_alloc_pd(device);
	channel = dpv_create_comp_channel(device);
	require(pd && channel && !dpv_query_device(device, &limits));
	end_open(&sender, (struct dpv_cq_init_attr){ .cqe = DEPTH, .channel = channel });
	end_open(&receiver, (struct dpv_cq_init_attr){
				    .cqe = DEPTH, .callback = arm_again, .cq_context = &calls });
	ends_connect(&sender, &receiver);
	require(!dpv_req_notify_cq(receiver.cq, 0));

	cm_channel = dpv_cm_create_channel(device);
	listener = dpv_cm_create_id(device, &(struct dpv_cm_id_attr){ .channel = cm_channel });
	require(!dpv_cm_listen(listener, NULL, 0));

	posters = POSTERS;
	for (int i = 0; i < THREADS; i++)
		require(!pthread_create(&threads[i], NULL, roles[i], NULL));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	require(!dpv_cm_destroy_id(listener) && !dpv_cm_destroy_channel(cm_channel));
	end_close(&sender);
	end_close(&receiver);
	require(!dpv_destroy_comp_channel(channel) && !dpv_dealloc_pd(pd));
	require(!dpv_close_device(device));
	printf("%d messages, %d wake-ups, %d callbacks\n", count(&posted), count(&wake_ups),
	       count(&calls));
	return limits.progress;
}

int main(void)
{
	alarm(PATIENCE_SECONDS);
	if (run(1) != DPV_PROGRESS_CALLER)
		run(3);
	return 0;
}
