/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control channel's messages. For each test:
 *
 *   client          server
 *   TEST       ->
 *   QP        <->   QP       once for each QP or EE context
 *   START      ->            \
 *             <-    START     | once to warm up, and once to measure
 *   MARK      <->   ECHO      | any number, if unreliable: see pace.h
 *   STOP      <->   STOP     /
 *   DONE       ->
 *             <-    DONE
 *             <-    TALLY
 *
 * Between hosts, RAW's search for a MAC ends with an ECHO and a DONE each way, after the QPs.
 * The client ends with QUIT. An end that fails says FAILED, at any point, and hangs up.
 *
 * A message travels as its type and then its fields, in message.c's order. Numbers are big-endian,
 * and each type has one length.
 */
#ifndef DPV_APP_PERF_MESSAGE_H
#define DPV_APP_PERF_MESSAGE_H

#include <dpverbs/verbs.h>

#include "cli/failure.h"
#include "perf/test.h"

/* Changes with any message, and with plan_test(), since both ends must reach the same plan. */
#define PROTOCOL_VERSION 2
#define MAX_MESSAGE      (sizeof(uint32_t) + FAILURE_SIZE)

enum message_type {
	MSG_TEST,
	MSG_QP,
	MSG_START,
	MSG_MARK,
	MSG_ECHO,
	MSG_STOP,
	MSG_DONE,
	MSG_TALLY,
	MSG_QUIT,
	MSG_FAILED
};

struct qp_offer {
	struct dpv_endpoint endpoint;
	uint64_t address; /* Of the slots that the peer's requests act on. */
	uint32_t rkey;
	uint32_t selector; /* See struct lane. */
	uint32_t token;    /* See raw.h. Its bytes keep their order. */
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

struct packed {
	size_t length;
	uint8_t bytes[MAX_MESSAGE];
};

void message_pack(const struct message *message, struct packed *packed);

/* False if the type is unknown, or the length or a flag is wrong. */
bool message_unpack(const struct packed *packed, struct message *message);

#endif
