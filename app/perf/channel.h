/* SPDX-License-Identifier: BSD-3-Clause */
/* The control channel between the two ends: a socket to a child process, or a line to a host. */
#ifndef DPV_APP_PERF_CHANNEL_H
#define DPV_APP_PERF_CHANNEL_H

#include "perf/line.h"

struct channel {
	int fd;                 /* -1 unless it is a socket. */
	struct line line;       /* Zero unless it is a line. */
	bool failure_is_shared; /* FAILED has gone one way or the other. */
};

int channel_pair(struct channel channels[SIDES]);
int channel_send(struct channel *channel, const struct message *message);

/* 1 if a message is waiting, 0 if none came in time, or fail() once the peer has hung up. */
int channel_poll(struct channel *channel, int milliseconds);

/* Take the message that is waiting. */
int channel_receive(struct channel *channel, struct message *message);

/* fail() if the peer has gone, which a line takes some seconds to tell. */
int channel_probe(struct channel *channel);

/* fail() if the peer has failed. Whatever else it has said is thrown away. */
int channel_drain(struct channel *channel);

/* Hang up, first telling the peer why if this end has failed. */
void channel_close(struct channel *channel);

#endif
