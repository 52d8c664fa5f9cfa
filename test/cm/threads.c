/* SPDX-License-Identifier: BSD-3-Clause */
/* Blocking calls and real time, on the host link. */
#include <pthread.h>
#include <sys/resource.h>

#include "side.h"

#define LOCAL "127.0.0.1:7471"

enum { ROUNDS = 20 };

static struct host near, far;
static struct side a, b;
static struct dpv_cm_id *listener;
static const struct dpv_cm_param patient = { .timeout_ms = 1000 * PATIENCE_SECONDS };

static void start(struct dpv_device_config config, bool far_has_channel)
{
	node_open(&near, open_device(&(struct setup){ .device = config }), false);
	node_open(&far, open_device(&(struct setup){ .device = config }), far_has_channel);
	listener = new_listener(&far, 0, 0);
}

static void stop(void)
{
	assert_ok(dpv_cm_destroy_id(listener));
	node_close(&near);
	node_close(&far);
}

static void *connect_near(void *result)
{
	*(int *)result = dpv_cm_connect(a.id, addr(LOCAL), &patient);
	return NULL;
}

static struct side next_request(void)
{
	struct dpv_cm_event event;

	if (far.channel)
		return side_open(&far, expect(&far, CONNECT_REQUEST, 0), 0);
	assert_ok(dpv_cm_wait(listener, &event, 1000 * PATIENCE_SECONDS));
	return side_open(&far, event.id, 0);
}

static void *disconnect_near(void *result)
{
	*(int *)result = dpv_cm_disconnect(a.id);
	return NULL;
}

static void converse(void)
{
	struct dpv_cm_event event;
	pthread_t thread;
	int result;

	a = side_open(&near, new_id(&near, 0), 0);
	assert_ok(pthread_create(&thread, NULL, connect_near, &result));
	b = next_request();
	assert_fails(dpv_cm_destroy_id(a.id), EBUSY, "waiting");
	assert_fails(dpv_cm_migrate_id(a.id, NULL), EBUSY, "waiting");
	assert_ok(dpv_cm_accept(b.id, &patient));
	/* Looking for events must not rob the blocked call of its outcome. */
	while (pthread_tryjoin_np(thread, NULL))
		cr_assert_eq(dpv_cm_wait(a.id, &event, 0), -EAGAIN);
	assert_ok(result);
	if (far.channel)
		expect(&far, ESTABLISHED, 0);
	send_word(&a, &b, NULL);
	assert_ok(pthread_create(&thread, NULL, disconnect_near, &result));
	if (far.channel)
		expect(&far, DISCONNECTED, 0);
	else
		assert_ok(dpv_cm_wait(b.id, &event, 1000 * PATIENCE_SECONDS));
	pthread_join(thread, NULL);
	assert_ok(result);
	cr_assert(state_of(a.qp) == DPV_QPS_ERR && state_of(b.qp) == DPV_QPS_ERR);
	side_close(&a);
	side_close(&b);
}

Test(threads, calls_block_in_every_mode, .timeout = 5 * PATIENCE_SECONDS)
{
	static const struct dpv_device_config configs[] = {
		{ .progress = DPV_PROGRESS_CALLER },
		{ .progress = DPV_PROGRESS_AUTO },
		{ .progress = DPV_PROGRESS_AUTO, .workers = 3 },
		{ .progress = DPV_PROGRESS_DEDICATED },
	};

	for (size_t i = 0; i < 2 * COUNT(configs); i++) {
		start(configs[i / 2], i % 2);
		for (int round = 0; round < ROUNDS; round++)
			converse();
		stop();
	}
}

Test(threads, a_call_that_cannot_wait_starts_nothing)
{
	struct rlimit limit;
	int result;

	start((struct dpv_device_config){ .progress = DPV_PROGRESS_AUTO }, true);
	a = side_open(&near, new_id(&near, 0), 0);
	assert_fails(dpv_cm_connect(a.id, addr("127.0.0.1:1"), &patient), ECONNREFUSED, "listener");
	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	result = dpv_cm_connect(a.id, NULL, NULL);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	cr_assert_eq(result, -EMFILE);
	cr_assert_eq(info_of(a.id).reject_reason, 8, "the first attempt is no longer the last");
	side_close(&a);
	stop();
}
