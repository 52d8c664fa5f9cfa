/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control channel between the two ends. For each test:
 *
 *   client          server
 *   TEST       ->
 *   QP        <->   QP       once for each QP
 *   START      ->            \
 *             <-    START     | once to warm up, and once to measure
 *   MARK      <->   ECHO      | any number, on UC and UD: see pace.h
 *   STOP      <->   STOP     /
 *             <-    TALLY
 *
 * The client ends with QUIT. An end that fails says FAILED, at any point, and hangs up.
 */
#ifndef DPV_APP_PERF_CHANNEL_H
#define DPV_APP_PERF_CHANNEL_H

#include <dpverbs/verbs.h>

#include "cli/failure.h"
#include "perf/test.h"

enum message_type {
	MSG_TEST,
	MSG_QP,
	MSG_START,
	MSG_MARK,
	MSG_ECHO,
	MSG_STOP,
	MSG_TALLY,
	MSG_QUIT,
	MSG_FAILED
};

struct qp_offer {
	struct dpv_endpoint endpoint;
	uint64_t address; /* Of the slots that the peer's requests act on. */
	uint32_t rkey;
	uint8_t mac[6];
};

struct message {
	uint32_t type;
	union {
		char failure[FAILURE_SIZE];
		struct test test;
		struct qp_offer qp;
		uint64_t posted; /* MARK and STOP: the sender's requests so far. */
		struct tally tally;
	};
};

struct channel {
	int fd;
	bool failure_is_shared; /* FAILED has gone one way or the other. */
};

int channel_pair(struct channel channels[SIDES]);
int channel_send(struct channel *channel, const struct message *message);

/* 1 if a message is waiting, 0 if none came in time, or fail() once the peer has hung up. */
int channel_poll(struct channel *channel, int milliseconds);

/* Take the message that is waiting. */
int channel_receive(struct channel *channel, struct message *message);

/* Hang up, first telling the peer why if this end has failed. */
void channel_close(struct channel *channel);

#endif
