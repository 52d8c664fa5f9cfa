/* SPDX-License-Identifier: BSD-3-Clause */
/* Another process on the test's host link, with one QP, which it leaves to its worker. */
#ifndef TEST_UNIT_HOST_MEMBER_H
#define TEST_UNIT_HOST_MEMBER_H

#include <sys/types.h>

#include <dpverbs/cm.h>

#include "../fixture.h"

enum { MEMBER_BYTES = 1 << 20, MEMBER_PORT = 7000 };

struct offer {
	struct dpv_endpoint endpoint;
	uint64_t addr;
	uint32_t rkey;
};

struct member {
	pid_t pid;
	struct offer offer;
};

struct member_setup {
	struct dpv_device_config device;
	uint16_t port; /* One to listen on, or 0. */
	bool writes;   /* To our memory, without end. */
};

/* Start one, and connect it to an end of ours that has MEMBER_BYTES. timeout is the QP's. */
struct member member_start(struct end *ours, uint8_t timeout, struct member_setup setup);
void member_kill(const struct member *member);

void post_to_member(struct end *ours, const struct member *member, enum dpv_wr_opcode opcode,
		    uint32_t length);

/* Write to it, and read the same back. */
void member_check(struct end *ours, const struct member *member, uint32_t length);

/* The lines of a file that hold some text. */
int count_lines(const char *path, const char *text);

/* Fork, for a child that ends with _exit() and does not outlive the test. */
pid_t fork_child(void);

/* Its exit status. */
int await_child(pid_t pid);

#endif
