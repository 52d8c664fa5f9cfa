/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/channel.h"

#include <stdlib.h>
#include <string.h>

#include "util/clock.h"

struct channel *channel_create(struct dpv_device *device)
{
	struct channel *channel;

	if (is_inherited(device))
		return NULL;
	channel = calloc(1, sizeof(*channel));
	if (!channel)
		return fail_null(ENOMEM, "there is no memory for a channel");
	if (mailbox_init(&channel->mailbox)) {
		free(channel);
		return NULL;
	}
	channel->device = device;
	device_add_user(device);
	return channel;
}

int channel_destroy(struct channel *channel, const char *kind)
{
	uint32_t users;

	if (is_inherited(channel->device))
		return 0;
	users = device_remove_user(channel->device, &channel->users);
	if (users)
		return fail(EBUSY, "the channel still serves %u %s", users, kind);
	mailbox_fini(&channel->mailbox);
	free(channel);
	return 0;
}

int channel_fd(const struct channel *channel)
{
	return is_inherited(channel->device) ? -errno : channel->mailbox.fd;
}

uint64_t deadline_after(int timeout_ms)
{
	return timeout_ms < 0 ? NEVER : clock_now() + (uint64_t)timeout_ms * MSEC;
}

int wait_failed(int error, const char *what)
{
	if (error == -EAGAIN)
		return fail(EAGAIN, "no %s came in time", what);
	if (error == -EINTR)
		return fail(EINTR, "a signal came before any %s", what);
	return fail(-error, "cannot wait for the next %s: %s", what, strerror(-error));
}
