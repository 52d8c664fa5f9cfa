/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/interrupt.h"

int channel_pair(struct channel channels[SIDES])
{
	int fds[SIDES];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds))
		return fail_errno("make a socket pair");
	channels[CLIENT] = (struct channel){ .fd = fds[CLIENT] };
	channels[SERVER] = (struct channel){ .fd = fds[SERVER] };
	return 0;
}

static int peer_ended(struct channel *channel, struct message *last_words)
{
	channel->failure_is_shared |= last_words != NULL;
	/* Ctrl-C reaches both ends, and is then the cause, whichever notices first. */
	if (interrupt_check())
		return -1;
	if (!last_words)
		return fail("the peer has gone");
	last_words->failure[sizeof(last_words->failure) - 1] = '\0';
	return fail("the peer failed: %s", last_words->failure);
}

static bool take(struct channel *channel, struct message *message)
{
	ssize_t length;

	/* A peer that closes with messages unread leaves an error ahead of those that it sent. */
	do
		length = recv(channel->fd, message, sizeof(*message), MSG_DONTWAIT);
	while (length < 0 && errno == ECONNRESET);
	return length == sizeof(*message);
}

static int hung_up(struct channel *channel)
{
	struct message message;

	while (take(channel, &message))
		if (message.type == MSG_FAILED)
			return peer_ended(channel, &message);
	return peer_ended(channel, NULL);
}

int channel_send(struct channel *channel, const struct message *message)
{
	if (send(channel->fd, message, sizeof(*message), MSG_NOSIGNAL) == sizeof(*message))
		return 0;
	if (errno == EPIPE || errno == ECONNRESET)
		return hung_up(channel);
	return fail_errno("write to the peer");
}

int channel_poll(struct channel *channel, int milliseconds)
{
	struct pollfd watched = { .fd = channel->fd, .events = POLLIN };

	if (poll(&watched, 1, milliseconds) < 0 && errno != EINTR)
		return fail_errno("wait for the peer");
	if (watched.revents & ~POLLIN)
		return hung_up(channel);
	return watched.revents != 0;
}

int channel_receive(struct channel *channel, struct message *message)
{
	if (!take(channel, message))
		return peer_ended(channel, NULL);
	return message->type == MSG_FAILED ? peer_ended(channel, message) : 0;
}

void channel_close(struct channel *channel)
{
	struct message message = { .type = MSG_FAILED };

	if (channel->fd < 0)
		return;
	if (failure_status()) {
		snprintf(message.failure, sizeof(message.failure), "%s", failure_text());
		if (!channel_send(channel, &message))
			channel->failure_is_shared = true;
	}
	close(channel->fd);
	channel->fd = -1;
}
