/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls that overlap, and must still each take effect at one instant. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "drivers.h"
#include "fixture.h"
#include "verbs/objects.h"

static struct pair pair;
static atomic_bool done;

static void run_threads(int count, void *(*run)(void *), void (*meanwhile)(void))
{
	pthread_t threads[4];

	done = false;
	for (int i = 0; i < count; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, run, NULL), 0);
	meanwhile();
	done = true;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static atomic_int in_flight, delivered, failures;

static void *receive_then_send(void *unused)
{
	enum { LIST = 16 };
	struct dpv_recv_wr receives[LIST] = { 0 };
	struct dpv_send_wr sends[LIST] = { 0 };
	struct dpv_wc wc[LIST];

	for (int i = 0; i < LIST; i++) {
		receives[i].next = i + 1 < LIST ? &receives[i + 1] : NULL;
		sends[i] = (struct dpv_send_wr){ .next = i + 1 < LIST ? &sends[i + 1] : NULL,
						 .opcode = DPV_WR_SEND };
	}
	while (!done) {
		int count = dpv_poll_cq(pair.b.cq, LIST, wc);

		for (int i = 0; i < count; i++)
			failures += wc[i].status != DPV_WC_SUCCESS;
		delivered += count;
		in_flight -= count;
		if (in_flight < 512) {
			in_flight += LIST;
			failures += dpv_post_recv(pair.b.qp, receives, NULL) ||
				    dpv_post_send(pair.a.qp, sends, NULL);
		}
	}
	return unused;
}

static void wait_for_deliveries(void)
{
	double limit = seconds() + PATIENCE_SECONDS, earliest = seconds() + 1.5;

	while (!failures && (delivered < 10000 || seconds() < earliest) && seconds() < limit)
		usleep(1000);
}

Test(races, a_receive_that_is_posted_is_never_hidden_by_another_threads)
{
	pair = pair_open((struct setup){ .qp.cap = { .max_send_wr = 4096, .max_recv_wr = 4096 },
					 .cq.cqe = 8192,
					 .mask = DPV_QP_RNR_RETRY | DPV_QP_TIMEOUT });
	run_threads(4, receive_then_send, wait_for_deliveries);
	cr_assert(!failures && delivered >= 10000);
	cr_assert_eq(counter(pair.a.device, "tx_rnr_naks"), 0);
	pair_close(&pair);
}

enum { THREADS = 4, ADDS = 5000 };

struct crowd {
	atomic_int threads;
	atomic_int completed;
	atomic_int errors;
	atomic_uchar seen[THREADS * ADDS];
};

static void reap(struct crowd *crowd)
{
	struct dpv_wc wc[3];
	int count = dpv_poll_cq(pair.a.cq, 3, wc);

	for (int i = 0; i < count; i++) {
		uint64_t old = *(uint64_t *)(pair.a.bytes + wc[i].wr_id);

		crowd->errors += wc[i].status || old >= THREADS * ADDS || crowd->seen[old]++;
		crowd->completed++;
	}
	if (count <= 0)
		sched_yield();
}

static void *add_and_reap(void *arg)
{
	struct crowd *crowd = arg;
	double limit = seconds() + PATIENCE_SECONDS;
	size_t next = (size_t)crowd->threads++ * ADDS, end = next + ADDS;

	while (crowd->completed < THREADS * ADDS && seconds() < limit) {
		struct dpv_sge sge = sge_of(&pair.a, next * 8, 8);
		struct dpv_send_wr wr = { .wr_id = next * 8,
					  .sg_list = &sge,
					  .num_sge = 1,
					  .opcode = DPV_WR_ATOMIC_FETCH_AND_ADD,
					  .send_flags = DPV_SEND_SIGNALED,
					  .wr.atomic = { (uintptr_t)pair.b.bytes, 1, 0,
							 dpv_mr_rkey(pair.b.mr) } };

		if (next < end && dpv_post_send(pair.a.qp, &wr, NULL) == 0)
			next++;
		else
			reap(crowd);
	}
	return NULL;
}

/* Every old value turns up exactly once, so no post and no completion was lost or doubled. */
static void check_crowd(enum dpv_progress_mode mode)
{
	static struct crowd crowd;
	pthread_t threads[THREADS];

	memset(&crowd, 0, sizeof(crowd));
	pair = pair_open((struct setup){
		.device.progress = mode, .bytes = THREADS * ADDS * 8, .cq.cqe = THREADS * ADDS });
	for (int i = 0; i < THREADS; i++)
		cr_assert_eq(pthread_create(&threads[i], NULL, add_and_reap, &crowd), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	cr_assert(crowd.completed == THREADS * ADDS && !crowd.errors,
		  "mode %d: %d completed, %d wrong", mode, crowd.completed, crowd.errors);
	pair_close(&pair);
}

Test(races, threads_share_a_qp_and_a_cq)
{
	for (enum dpv_progress_mode mode = DPV_PROGRESS_AUTO; mode <= DPV_PROGRESS_DEDICATED;
	     mode++)
		check_crowd(mode);
}

static void *post_writes(void *unused)
{
	while (!done)
		dpv_post_send(pair.a.qp, &(struct dpv_send_wr){ .opcode = DPV_WR_RDMA_WRITE },
			      NULL);
	return unused;
}

static void reset_repeatedly(void)
{
	for (double end = seconds() + 1; seconds() < end;) {
		pair_reconnect(&pair, &(struct setup){ 0 });
		assert_ok(dpv_modify_qp(pair.a.qp, &(struct dpv_qp_attr){ 0 }, DPV_QP_STATE));
		sched_yield();
		cr_assert_eq(wq_count(&pair.a.qp->wqp.qp.sq), 0);
	}
}

Test(races, no_post_outlives_a_reset)
{
	pair = pair_open((struct setup){ .qp.cap.max_send_wr = 4096 });
	run_threads(2, post_writes, reset_repeatedly);
	pair_close(&pair);
}

/* A poll that gives way to a waiting control call is made up for when that call ends. */
Test(races, control_calls_do_not_starve_the_transport)
{
	struct worker *worker;

	pair = pair_open((struct setup){ 0 });
	worker = pair.a.device->crew.workers;
	pair.a.bytes[0] = 1;
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	worker->lock_waiters++;
	cr_assert(dpv_progress(pair.a.device) == 0 && pair.b.bytes[0] == 0);
	state_of(pair.a.qp);
	cr_assert_eq(pair.b.bytes[0], 1);
	worker->lock_waiters--;
	pair_close(&pair);
}

Test(races, draining_a_backlog_still_runs_the_transport)
{
	enum { BACKLOG = 100 };

	pair = pair_open((struct setup){ 0 });
	for (int i = 0; i < BACKLOG; i++)
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	settle(pair.a.device);
	pair.b.bytes[1] = 1;
	assert_ok(post(&pair.b, &pair.a, DPV_WR_RDMA_WRITE, 1, 1));
	for (int i = 0; i < BACKLOG / 2; i++)
		expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert_eq(pair.a.bytes[1], 1);
	pair_close(&pair);
}

static unsigned int flood(struct link *link, struct frame *frames, unsigned int max)
{
	return link_reserve(link, frames, max);
}

Test(races, a_dedicated_worker_stops_under_a_flood)
{
	struct link *link = heap_open(1);
	struct link_ops ops = *link->ops;
	struct dpv_device *device;

	ops.receive = flood;
	link->ops = &ops;
	device = device_open_link(
		link, &(struct dpv_device_config){ .progress = DPV_PROGRESS_DEDICATED }, NULL);
	while (!counter(device, "rx_malformed"))
		sched_yield();
	alarm(PATIENCE_SECONDS);
	assert_ok(dpv_close_device(device));
}

static bool is_dead_in_child(const struct end *end)
{
	struct dpv_wc wc;

	return post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1) == -ENODEV &&
	       post_receive(&pair.a, 0, 1) == -ENODEV && dpv_poll_cq(end->cq, 1, &wc) == -ENODEV &&
	       dpv_progress(end->device) == -ENODEV && !dpv_alloc_pd(end->device) &&
	       strstr(dpv_last_error(), "forked") && !dpv_destroy_qp(end->qp) &&
	       !dpv_dereg_mr(end->mr) && !dpv_destroy_cq(end->cq) && !dpv_dealloc_pd(end->pd) &&
	       !dpv_close_device(end->device);
}

Test(races, a_forked_child_cannot_harm_its_parents_device)
{
	for (enum dpv_progress_mode mode = DPV_PROGRESS_AUTO; mode <= DPV_PROGRESS_DEDICATED;
	     mode++) {
		pid_t child;
		int status;

		pair = pair_open(
			(struct setup){ .device = { .port = "net_ring0", .progress = mode } });
		child = fork();
		if (child == 0)
			_exit(!is_dead_in_child(&pair.a));
		cr_assert(waitpid(child, &status, 0) == child && status == 0);
		fill_pattern(pair.a.bytes, 65536, mode);
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 65536));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		cr_assert_arr_eq(pair.b.bytes, pair.a.bytes, 65536);
		pair_close(&pair);
	}
}
