/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's channels, and waiting for its events. */
#include <stdlib.h>

#include "verbs/cm.h"

const char *dpv_cm_event_type_str(enum dpv_cm_event_type type)
{
#define NAME(type) [DPV_CM_EVENT_##type] = #type
	static const char *const names[] = {
		NAME(CONNECT_REQUEST), NAME(CONNECT_RESPONSE), NAME(CONNECT_ERROR),
		NAME(UNREACHABLE),     NAME(REJECTED),         NAME(ESTABLISHED),
		NAME(DISCONNECTED),
	};
#undef NAME

	return (size_t)type < RTE_DIM(names) && names[type] ? names[type] : "UNKNOWN";
}

struct dpv_cm_channel *dpv_cm_create_channel(struct dpv_device *device)
{
	return MISSING(device) ? NULL : (struct dpv_cm_channel *)channel_create(device);
}

int dpv_cm_destroy_channel(struct dpv_cm_channel *channel)
{
	return MISSING(channel) ? -EINVAL : channel_destroy(&channel->base, "ids");
}

int dpv_cm_channel_fd(const struct dpv_cm_channel *channel)
{
	return MISSING(channel) ? -EINVAL : channel_fd(&channel->base);
}

int id_failure(const struct dpv_cm_id *id)
{
	char peer[DPV_CM_ADDR_STRLEN];

	if (!id->status)
		return fail(ECONNRESET, "the connection with %s is over",
			    dpv_cm_format_addr(&id->peer, peer));
	return fail(-id->status, "%s %s", dpv_cm_format_addr(&id->peer, peer), id->why);
}

/* A step cannot change a QP's path, so that waits for whoever takes the peer's acceptance. */
static void finish_connecting(struct dpv_cm_id *id, struct dpv_cm_event *event)
{
	event->status = id_connect_qp(id);
	event->type = event->status ? DPV_CM_EVENT_CONNECT_ERROR : DPV_CM_EVENT_ESTABLISHED;
	if (event->status)
		cm_reject(id, REJ_NO_QP, NULL, 0);
	else
		cm_establish(id);
}

static bool take_event(struct dpv_cm_id *id, struct dpv_cm_event *event)
{
	if (!cm_take_event(id, event))
		return false;
	if (event->status)
		id_failure(id);
	if (event->type == DPV_CM_EVENT_CONNECT_REQUEST) {
		id_adopt(event->id, id->channel, id->context);
		id_default_reply(event->id);
	} else if (event->type == DPV_CM_EVENT_CONNECT_RESPONSE && id->qp) {
		finish_connecting(id, event);
	} else {
		id_settle_qp(id);
	}
	return true;
}

int dpv_cm_get_event(struct dpv_cm_channel *channel, struct dpv_cm_event *event, int timeout_ms)
{
	struct notice *notice;
	uint64_t deadline;

	if (MISSING(channel) || MISSING(event) || is_inherited(channel->base.device))
		return -errno;
	deadline = deadline_after(timeout_ms);
	do {
		int error =
			crew_wait(&channel->base.device->crew, &channel->base.mailbox, deadline);

		if (error)
			return wait_failed(error, "connection event");
		/* Only the holder of a role posts to this mailbox. */
		device_lock(channel->base.device);
		notice = mailbox_first(&channel->base.mailbox);
		if (notice)
			take_event(container_of(notice, struct dpv_cm_id, notice), event);
		cm_unlock(channel->base.device, 0);
	} while (!notice);
	return 0;
}

/* The id has a mailbox, and so a descriptor, only while somebody waits. */
static int add_waiter(struct dpv_cm_id *id)
{
	struct mailbox *mailbox;

	if (!id->waiters) {
		mailbox = malloc(sizeof(*mailbox));
		if (!mailbox)
			return fail(ENOMEM, "there is no memory to wait for a connection event");
		if (mailbox_init(mailbox)) {
			free(mailbox);
			return -errno;
		}
		cm_set_mailbox(id, mailbox);
	}
	id->waiters++;
	return 0;
}

static void remove_waiter(struct dpv_cm_id *id)
{
	struct mailbox *mailbox = id->mailbox;

	if (--id->waiters)
		return;
	cm_set_mailbox(id, NULL);
	mailbox_fini(mailbox);
	free(mailbox);
}

static int sleep_on(struct dpv_cm_id *id, uint64_t deadline)
{
	struct dpv_device *device = device_of_id(id);
	struct mailbox *mailbox = id->mailbox;
	int error;

	cm_unlock(device, 0);
	error = crew_wait(&device->crew, mailbox, deadline);
	device_lock(device);
	return error ? wait_failed(error, "connection event") : 0;
}

int id_block(struct dpv_cm_id *id)
{
	if (id->channel)
		return 0;
	if (id->is_blocked)
		return fail(EINVAL, "the id is in use by a call that has yet to return");
	if (add_waiter(id))
		return -errno;
	id->is_blocked = true;
	return 0;
}

void id_unblock(struct dpv_cm_id *id)
{
	if (id->is_blocked)
		remove_waiter(id);
	id->is_blocked = false;
}

int id_outcome(struct dpv_cm_id *id)
{
	struct dpv_cm_event event = { 0 };

	while (id->is_blocked && !take_event(id, &event)) {
		int error = sleep_on(id, NEVER);

		if (error && error != -EINTR)
			return error;
	}
	return event.status;
}

static int id_wait(struct dpv_cm_id *id, struct dpv_cm_event *event, uint64_t deadline)
{
	while (id->is_blocked || !take_event(id, event)) {
		int error = add_waiter(id);

		if (error)
			return error;
		error = sleep_on(id, deadline);
		remove_waiter(id);
		if (error)
			return error;
	}
	return 0;
}

int dpv_cm_wait(struct dpv_cm_id *id, struct dpv_cm_event *event, int timeout_ms)
{
	if (MISSING(event) || !LOCK_ID(id))
		return -errno;
	return cm_unlock(device_of_id(id),
			 id->channel
				 ? fail(EINVAL, "the id has a channel, so its events come there")
				 : id_wait(id, event, deadline_after(timeout_ms)));
}
