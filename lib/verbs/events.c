/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion channels and asynchronous events: what a program can wait for. */
#include <rte_common.h>

#include "verbs/args.h"
#include "verbs/cq.h"

struct dpv_comp_channel *dpv_create_comp_channel(struct dpv_device *device)
{
	return MISSING(device) ? NULL : (struct dpv_comp_channel *)channel_create(device);
}

int dpv_destroy_comp_channel(struct dpv_comp_channel *channel)
{
	return MISSING(channel) ? -EINVAL : channel_destroy(&channel->base, "completion queues");
}

int dpv_comp_channel_fd(const struct dpv_comp_channel *channel)
{
	return MISSING(channel) ? -EINVAL : channel_fd(&channel->base);
}

int dpv_get_cq_event(struct dpv_comp_channel *channel, struct dpv_cq **cq, int timeout_ms)
{
	struct trigger *trigger;
	uint64_t deadline;

	if (MISSING(channel) || MISSING(cq) || is_inherited(channel->base.device))
		return -errno;
	deadline = deadline_after(timeout_ms);
	do {
		int error =
			crew_wait(&channel->base.device->crew, &channel->base.mailbox, deadline);

		if (error)
			return wait_failed(error, "notification");
		pthread_mutex_lock(&channel->base.mailbox.lock);
		trigger = trigger_take(&channel->base.mailbox);
		pthread_mutex_unlock(&channel->base.mailbox.lock);
	} while (!trigger);
	*cq = cq_of_trigger(trigger);
	return 0;
}

int dpv_wait_comp_channel(struct dpv_comp_channel *channel)
{
	if (MISSING(channel) || is_inherited(channel->base.device))
		return -errno;
	if (channel->base.device->crew.workers->mode == DPV_PROGRESS_CALLER)
		return fail(EOPNOTSUPP, "in caller mode, wait with dpv_get_cq_event()");
	crew_summon(&channel->base.device->crew);
	return mailbox_sleep(&channel->base.mailbox) ? wait_failed(-EINTR, "notification") : 0;
}

int dpv_async_fd(struct dpv_device *device)
{
	if (MISSING(device) || is_inherited(device))
		return -errno;
	return device->crew.events.fd;
}

int dpv_get_async_event(struct dpv_device *device, struct dpv_async_event *event, int timeout_ms)
{
	uint64_t deadline;

	if (MISSING(device) || MISSING(event) || is_inherited(device))
		return -errno;
	deadline = deadline_after(timeout_ms);
	do {
		int error = crew_wait(&device->crew, &device->crew.events, deadline);

		if (error)
			return wait_failed(error, "event");
	} while (!event_take(&device->crew.events, event));
	return 0;
}

const char *dpv_event_type_str(enum dpv_event_type type)
{
#define NAME(type) [DPV_EVENT_##type] = #type
	static const char *const names[] = {
		NAME(CQ_ERR),
		NAME(QP_FATAL),
		NAME(QP_REQ_ERR),
		NAME(QP_ACCESS_ERR),
		NAME(COMM_EST),
		NAME(SQ_DRAINED),
		NAME(PORT_ACTIVE),
		NAME(PORT_ERR),
		NAME(SRQ_LIMIT_REACHED),
		NAME(QP_LAST_WQE_REACHED),
		NAME(GID_CHANGE),
		NAME(EEC_FATAL),
		NAME(EEC_COMM_EST),
		NAME(EEC_DRAINED),
	};
#undef NAME

	return (size_t)type < RTE_DIM(names) && names[type] ? names[type] : "UNKNOWN";
}
