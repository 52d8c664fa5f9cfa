/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end of a test, on libibverbs and librdmacm alone, so that it runs on either stack. It obeys
 * the lines of stdin, and answers each with a JSON object, of which a command prints the members.
 * A call that fails is fatal.
 */
#ifndef DPV_TEST_INTEROP_RXE_PEER_H
#define DPV_TEST_INTEROP_RXE_PEER_H

#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define MEMORY_SIZE (4 << 20)
#define DEPTH       1024
#define READ_DEPTH  16
#define PORT        1

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For calls that return 0 or an error, and for constructors. */
#define MUST(call) must(call, #call)
#define MADE(call) made(call, #call)

/* It has one QP at a time. */
extern struct peer {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_qp *spare;

	/* Where datagrams go. */
	struct ibv_ah *ah;
	uint32_t remote_qpn;
	uint32_t remote_qkey;
} peer;

void must(int result, const char *call);
void *made(void *object, const char *call);

/* The index of the next word among the names. */
size_t next_choice(const char *const *names, size_t count);

/* Sleep until there is something to read. Waiting too long is fatal. */
void await_input(int fd, const char *what);

/* Make peer.cq, and describe a QP that uses it. */
struct ibv_qp_init_attr plan_qp(enum ibv_qp_type type);

/* Destroy whichever of the QP, its CQ and its address handle there are. */
void pair_destroy(void);

/* The commands. Each definition gives its arguments. */
void pair_create(void);
void pair_spare(void);
void pair_join(void);

void batch_prepare(void);
void batch_receive(void);
void batch_post(void);
void batch_finish(void);

void cm_listen(void);
void cm_connect(void);
void cm_event(void);
void cm_accept(void);
void cm_reject(void);
void cm_disconnect(void);
void cm_close(void);

#endif
