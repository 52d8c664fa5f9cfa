/* SPDX-License-Identifier: BSD-3-Clause */
/* An end in another process on the test's host link, which does as it is told. */
#ifndef TEST_UNIT_SERVICES_REMOTE_H
#define TEST_UNIT_SERVICES_REMOTE_H

#include <sys/types.h>

#include "service.h"

/* It lies in memory that both processes share, and so does the end's region. */
struct remote {
	pid_t pid;
	int fd;
	uint32_t rkey, qp_num, srq_num;
	struct dpv_endpoint endpoint; /* Of an XRC target. */
	struct dpv_endpoint peer;
	struct dpv_wc wc;
	size_t offset;
	uint32_t length;
	_Alignas(8) uint8_t bytes[LONG];
};

/* A datagram or raw QP is made ready. An XRC target's domain is that of the file domain_fd. */
struct remote *remote_start(struct setup setup, int domain_fd);

/* These return once the signal has had its effect. */
void remote_stop(const struct remote *remote);
void remote_kill(struct remote *remote);

/* Have it run a function, and return the result. */
int remote_call(struct remote *remote, int (*function)(struct end *end, struct remote *remote));

/* Connect an initiator to its target. Of setup, only the initiator takes attr and mask. */
void remote_connect(struct remote *remote, struct end *initiator, const struct setup *setup);
void remote_receive(struct remote *remote, size_t offset, uint32_t length);
struct dpv_wc remote_next_wc(struct remote *remote);
void remote_expect_no_wc(struct remote *remote);

/* prepare() and post() for XRC and SRD requests to it. */
void prepare_remote(struct work *work, const struct end *from, const struct remote *to,
		    enum dpv_wr_opcode opcode, size_t offset, uint32_t length);
void post_remote(struct end *from, const struct remote *to, enum dpv_wr_opcode opcode,
		 size_t offset, uint32_t length);

#endif
