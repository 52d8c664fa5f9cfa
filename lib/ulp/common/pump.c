/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/pump.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Small, so that the peer has work while we do ours. */
enum { BATCH = 16 };

/* Arming and waking cost more than this much polling for the next completion. */
#define LINGER (100 * USEC)
/* The callbacks of a device share one thread, so each gives way after this long. */
#define TURN (2 * MSEC)

static _Thread_local const struct pump *calling_back;
static pid_t this_process;

void pump_lock(struct pump *pump)
{
	pthread_mutex_lock(&pump->lock);
}

void pump_unlock(struct pump *pump)
{
	pthread_mutex_unlock(&pump->lock);
}

void pump_leave(struct pump *pump)
{
	if (calling_back != pump)
		pump->config.ops->flush(pump);
	pump_unlock(pump);
}

void pump_deliver(struct pump *pump)
{
	const struct pump_ops *ops = pump->config.ops;
	const struct pump *outer = calling_back;

	ops->flush(pump);
	if (!ops->deliver || pump->is_delivering)
		return;
	pump->is_delivering = true;
	calling_back = pump;
	while (ops->deliver(pump))
		ops->flush(pump);
	calling_back = outer;
	pump->is_delivering = false;
}

bool pump_would_deadlock(const char *call)
{
	if (calling_back)
		dpv_set_error(EDEADLK, "%s waits, so a callback cannot call it", call);
	return calling_back;
}

static uint32_t poll_batch(struct dpv_cq *cq, struct dpv_wc *wcs)
{
	int count = dpv_poll_cq(cq, BATCH, wcs);

	return count > 0 ? (uint32_t)count : 0;
}

static void handle(struct pump *pump, const struct dpv_wc *wcs, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		pump->config.ops->complete(pump, &wcs[i]);
}

enum round { FOUND_NOTHING, TOOK_ALL, TOOK_SOME };

/* Handle a batch from each CQ. */
static enum round run_round(struct pump *pump)
{
	struct dpv_wc wcs[2 * BATCH];
	uint32_t sends = 0, receives = 0;

	/* A mutex is not fair, and we would take it again before the keeper woke. */
	while (atomic_load_explicit(&pump->keeper_waits, memory_order_relaxed))
		sched_yield();
	pthread_mutex_lock(&pump->polling);
	if (!pump->stopping) {
		sends = poll_batch(pump->send_cq, wcs);
		receives = poll_batch(pump->recv_cq, wcs + sends);
	}
	if (!sends && !receives) {
		pthread_mutex_unlock(&pump->polling);
		return FOUND_NOTHING;
	}
	pump_lock(pump);
	pthread_mutex_unlock(&pump->polling);
	handle(pump, wcs, sends + receives);
	pump_deliver(pump);
	pump_unlock(pump);
	return max(sends, receives) < BATCH ? TOOK_ALL : TOOK_SOME;
}

/* The rounds after which the CQs hold nothing that they hold now. */
static uint32_t rounds_to_drain(const struct pump *pump)
{
	return (uint32_t)max(pump->config.sends, pump->config.receives) / BATCH + 1;
}

static void on_completion(struct dpv_cq *cq, void *context)
{
	struct pump *pump = context;
	uint64_t now = time_now(), turn_ends = now + TURN, busy_at = now;

	(void)cq;
	while (now < turn_ends && now - busy_at < LINGER && !pump->stopping) {
		bool is_busy = run_round(pump) != FOUND_NOTHING;

		if (!is_busy)
			sched_yield();
		now = time_now();
		busy_at = is_busy ? now : busy_at;
	}
	pthread_mutex_lock(&pump->polling);
	if (!pump->stopping) {
		dpv_req_notify_cq(pump->send_cq, 0);
		dpv_req_notify_cq(pump->recv_cq, 0);
	}
	pthread_mutex_unlock(&pump->polling);
	/* What came before the arming gives no notification. */
	for (uint32_t left = rounds_to_drain(pump); left && run_round(pump) == TOOK_SOME; left--)
		;
}

void pump_drain(struct pump *pump)
{
	struct dpv_cq *cqs[] = { pump->send_cq, pump->recv_cq };
	struct dpv_wc wcs[BATCH];

	for (size_t i = 0; i < ARRAY_SIZE(cqs); i++) {
		uint32_t count = BATCH;

		for (uint32_t left = rounds_to_drain(pump); left && count; left--) {
			count = poll_batch(cqs[i], wcs);
			handle(pump, wcs, count);
		}
	}
}

static void *keep(void *arg)
{
	struct pump *pump = arg;
	struct dpv_cm_event event;
	bool has_event = false;

	for (;;) {
		pump->keeper_waits = true;
		pthread_mutex_lock(&pump->polling);
		pump->keeper_waits = false;
		pump_lock(pump);
		if (has_event)
			pump->config.ops->cm_event(pump, &event);
		pump->config.ops->tick(pump, time_now());
		pthread_mutex_unlock(&pump->polling);
		pump_deliver(pump);
		pump_unlock(pump);
		if (pump->stopping)
			return NULL;
		/* Under DPV_PROGRESS_CALLER this wait is what runs the transport. */
		has_event = !dpv_cm_get_event(pump->channel, &event, PUMP_TICK / MSEC);
	}
}

static struct dpv_cq *create_cq(struct pump *pump, uint32_t size)
{
	const struct dpv_cq_init_attr attr = { .cqe = size,
					       .flags = DPV_CQ_SINGLE_THREADED,
					       .cq_context = pump,
					       .callback = on_completion };

	return dpv_create_cq(pump->device, &attr);
}

static void note_process(void)
{
	this_process = getpid();
}

/* So that no call needs a system call to know that it is in a child. */
static void watch_forks(void)
{
	note_process();
	pthread_atfork(NULL, NULL, note_process);
}

bool pump_is_inherited(const struct pump *pump)
{
	if (pump->owner == this_process)
		return false;
	dpv_set_error(ENODEV, "the object belongs to the process that this one was forked from");
	return true;
}

int pump_init(struct pump *pump, struct dpv_device *device, const struct pump_config *config)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	*pump = (struct pump){ .config = *config,
			       .device = device,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .polling = PTHREAD_MUTEX_INITIALIZER,
			       .owner = this_process };
	pump->pd = dpv_alloc_pd(device);
	pump->send_cq = pump->pd ? create_cq(pump, config->sends) : NULL;
	pump->recv_cq = pump->send_cq ? create_cq(pump, config->receives) : NULL;
	pump->channel = pump->recv_cq ? dpv_cm_create_channel(device) : NULL;
	return pump->channel ? 0 : -errno;
}

int pump_start(struct pump *pump)
{
	int error;

	dpv_req_notify_cq(pump->send_cq, 0);
	dpv_req_notify_cq(pump->recv_cq, 0);
	error = thread_start(&pump->keeper, pump->config.thread_name, keep, pump);
	pump->has_keeper = !error;
	return error;
}

void pump_stop(struct pump *pump)
{
	bool is_delivering = true;

	pump->stopping = true;
	if (pump->has_keeper)
		pthread_join(pump->keeper, NULL);
	pump->has_keeper = false;
	/* Wait out a round that began before. */
	pthread_mutex_lock(&pump->polling);
	pthread_mutex_unlock(&pump->polling);
	while (is_delivering) {
		pump_lock(pump);
		is_delivering = pump->is_delivering;
		pump_unlock(pump);
		sched_yield();
	}
}

void pump_fini(struct pump *pump)
{
	int saved_errno = errno;

	if (pump->channel)
		dpv_cm_destroy_channel(pump->channel);
	if (pump->recv_cq)
		dpv_destroy_cq(pump->recv_cq);
	if (pump->send_cq)
		dpv_destroy_cq(pump->send_cq);
	if (pump->pd)
		dpv_dealloc_pd(pump->pd);
	errno = saved_errno;
}

void pump_notice(struct pump *pump, const char *format, ...)
{
	char sentence[640];
	va_list args;

	if (!pump->config.notice)
		return;
	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	pump->config.notice(pump->config.context, sentence);
}

struct dpv_cm_id *pump_create_id(struct pump *pump, void *context)
{
	const struct dpv_cm_id_attr attr = { .channel = pump->channel, .context = context };

	return dpv_cm_create_id(pump->device, &attr);
}

struct dpv_qp *pump_create_qp(struct pump *pump, struct dpv_cm_id *id, const struct dpv_qp_cap *cap)
{
	const struct dpv_qp_init_attr attr = { .send_cq = pump->send_cq,
					       .recv_cq = pump->recv_cq,
					       .cap = *cap,
					       .qp_type = DPV_QPT_RC };

	return dpv_cm_create_qp(id, pump->pd, &attr);
}
