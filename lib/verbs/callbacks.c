/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/callbacks.h"

#include <poll.h>

#include "util/thread.h"
#include "verbs/cq.h"

/* Set on a callback thread. */
static _Thread_local const struct callbacks *own_callbacks;

/* Wait for the next CQ to call back, or return NULL when it is time to stop. */
static struct dpv_cq *next_cq(struct callbacks *callbacks)
{
	struct mailbox *mailbox = &callbacks->mailbox;
	struct pollfd readable = { .fd = mailbox->fd, .events = POLLIN };
	struct trigger *trigger = NULL;

	pthread_mutex_lock(&mailbox->lock);
	callbacks->running = NULL;
	pthread_cond_broadcast(&callbacks->returned);
	while (!callbacks->stop.posted && !(trigger = trigger_take(mailbox))) {
		pthread_mutex_unlock(&mailbox->lock);
		poll(&readable, 1, -1);
		pthread_mutex_lock(&mailbox->lock);
	}
	callbacks->running = trigger;
	pthread_mutex_unlock(&mailbox->lock);
	return trigger ? cq_of_trigger(trigger) : NULL;
}

static void *run_callbacks(void *arg)
{
	struct dpv_device *device = arg;
	struct dpv_cq *cq;

	own_callbacks = &device->callbacks;
	/* A callback may fork, and the child must not drain the parent's descriptor. */
	while (!is_inherited(device) && (cq = next_cq(&device->callbacks)))
		cq->attr.callback(cq, cq->attr.cq_context);
	return NULL;
}

static int start(struct dpv_device *device)
{
	struct callbacks *callbacks = &device->callbacks;
	int error = mailbox_init(&callbacks->mailbox);

	if (error)
		return error;
	callbacks->returned = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	error = thread_start(&callbacks->thread, "dpv-callback", NULL, run_callbacks, device);
	if (error)
		mailbox_fini(&callbacks->mailbox);
	callbacks->started = !error;
	return error;
}

int callbacks_start(struct dpv_device *device)
{
	int error;

	pthread_mutex_lock(&device->lock);
	error = device->callbacks.started ? 0 : start(device);
	pthread_mutex_unlock(&device->lock);
	return error ? fail(EAGAIN, "callbacks cannot run: %s", dpv_last_error()) : 0;
}

void callbacks_stop(struct callbacks *callbacks)
{
	if (!callbacks->started)
		return;
	pthread_mutex_lock(&callbacks->mailbox.lock);
	mailbox_post(&callbacks->mailbox, &callbacks->stop);
	pthread_mutex_unlock(&callbacks->mailbox.lock);
	pthread_join(callbacks->thread, NULL);
	pthread_cond_destroy(&callbacks->returned);
	mailbox_fini(&callbacks->mailbox);
}

bool callbacks_are_calling(const struct callbacks *callbacks)
{
	return own_callbacks == callbacks;
}

void callbacks_await(struct callbacks *callbacks, const struct trigger *trigger)
{
	while (callbacks->running == trigger && !callbacks_are_calling(callbacks))
		pthread_cond_wait(&callbacks->returned, &callbacks->mailbox.lock);
}
