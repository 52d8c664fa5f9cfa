/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of DPDK ports share. Each test is a process, with an EAL of its own. */
#ifndef DPV_TEST_LINK_PORTS_H
#define DPV_TEST_LINK_PORTS_H

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <criterion/criterion.h>
#include <dpverbs/verbs.h>

#include "drivers.h"
#include "frames.h"
#include "util/clock.h"

/* Far beyond any honest delay, so that only a hang reaches it. */
#define PATIENCE (20 * SEC)

/* Repeat the statement that follows until the condition holds, or fail the test. */
#define UNTIL(condition)                                             \
	for (uint64_t limit_ = clock_now() + PATIENCE; !(condition); \
	     check_limit(limit_, #condition))

void check_limit(uint64_t limit, const char *condition);

/* Suite set-ups. The first uses a private network namespace if it can; the second needs one. */
void prefer_namespace(void);
void need_namespace(void);

void drop_capabilities(void);
void shell(const char *command);

/* Start EAL as an application would. */
void start_own_eal(const char *vdev);

/* Run peer.c on a port, and end it with SIGKILL or SIGTERM. */
pid_t spawn_peer(char *port);
void end_peer(pid_t pid, int number);

struct link *open_port(const char *format, ...) __attribute__((format(printf, 1, 2)));
void expect_refusal(const char *port, const char *eal_args, int error, const char *words);

/* Run maintain(), then pause so that other threads get a turn. */
void tend(struct link *link);

/* Try to send one numbered frame. */
bool send_one(struct link *link, const uint8_t *to, uint32_t number, uint32_t len);

/* Take the next numbered or empty frame, if one has arrived, and drop any others before it. */
bool receive_one(struct link *link, struct frame *frame);

/* Move frames of mixed lengths, with at most window on their way, and check each. */
void transfer(struct link *from, struct link *to, uint32_t count, uint32_t window);

/* Send one frame, and sleep on the receiver's descriptor until it has come. */
void expect_wake_up(struct link *from, struct link *to);

#endif
