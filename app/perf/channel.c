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

static bool is_line(const struct channel *channel)
{
	return channel->line.cm_events;
}

static int peer_ended(struct channel *channel, const struct message *last_words)
{
	channel->failure_is_shared |= last_words != NULL;
	/* Ctrl-C reaches both ends, and is then the cause, whichever notices first. */
	if (interrupt_check())
		return -1;
	return last_words ? fail("the peer failed: %s", last_words->failure)
			  : fail("the peer has gone");
}

static bool take(struct channel *channel, struct packed *packed)
{
	const struct packed *waiting = line_peek(&channel->line);
	ssize_t length;

	if (waiting) {
		*packed = *waiting;
		line_pop(&channel->line);
	}
	if (is_line(channel))
		return waiting;
	/* A peer that closes with messages unread leaves an error ahead of those that it sent. */
	do
		length = recv(channel->fd, packed->bytes, sizeof(packed->bytes), MSG_DONTWAIT);
	while (length < 0 && errno == ECONNRESET);
	packed->length = length;
	return length > 0;
}

static int hung_up(struct channel *channel)
{
	struct message message;
	struct packed packed;

	while (take(channel, &packed))
		if (message_unpack(&packed, &message) && message.type == MSG_FAILED)
			return peer_ended(channel, &message);
	return peer_ended(channel, NULL);
}

int channel_send(struct channel *channel, const struct message *message)
{
	struct packed packed;

	message_pack(message, &packed);
	if (is_line(channel))
		return line_send(&channel->line, &packed) ? 0 : hung_up(channel);
	if (send(channel->fd, packed.bytes, packed.length, MSG_NOSIGNAL) >= 0)
		return 0;
	if (errno == EPIPE || errno == ECONNRESET)
		return hung_up(channel);
	return fail_errno("write to the peer");
}

static int poll_line(struct channel *channel, int milliseconds)
{
	const struct packed *waiting;
	struct message message;

	line_poll(&channel->line, milliseconds);
	waiting = line_peek(&channel->line);
	if (channel->line.up)
		return waiting != NULL;
	/* A client hangs up as soon as its QUIT is acknowledged. */
	if (waiting && message_unpack(waiting, &message) && message.type == MSG_QUIT)
		return 1;
	return hung_up(channel);
}

int channel_poll(struct channel *channel, int milliseconds)
{
	struct pollfd watched = { .fd = channel->fd, .events = POLLIN };

	if (is_line(channel))
		return poll_line(channel, milliseconds);
	if (poll(&watched, 1, milliseconds) < 0 && errno != EINTR)
		return fail_errno("wait for the peer");
	if (watched.revents & ~POLLIN)
		return hung_up(channel);
	return watched.revents != 0;
}

int channel_receive(struct channel *channel, struct message *message)
{
	struct packed packed;

	if (!take(channel, &packed))
		return peer_ended(channel, NULL);
	if (!message_unpack(&packed, message))
		return fail("the peer sent a malformed control message of %zu bytes",
			    packed.length);
	return message->type == MSG_FAILED ? peer_ended(channel, message) : 0;
}

int channel_probe(struct channel *channel)
{
	if (!is_line(channel))
		return 0;
	line_probe(&channel->line);
	return channel->line.up ? 0 : hung_up(channel);
}

int channel_drain(struct channel *channel)
{
	struct message message;
	int spoken;

	while ((spoken = channel_poll(channel, 0)) > 0)
		if (channel_receive(channel, &message))
			return -1;
	return spoken;
}

void channel_close(struct channel *channel)
{
	struct message message = { .type = MSG_FAILED };

	if (failure_status() && (channel->fd >= 0 || channel->line.up)) {
		snprintf(message.failure, sizeof(message.failure), "%s", failure_text());
		if (!channel_send(channel, &message))
			channel->failure_is_shared = true;
	}
	line_close(&channel->line);
	if (channel->fd >= 0)
		close(channel->fd);
	channel->fd = -1;
}
