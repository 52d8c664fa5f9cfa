/* SPDX-License-Identifier: BSD-3-Clause */
/* Work requests as they lie in their queues: checked for form, but not yet for keys. */
#ifndef DPV_QUEUE_WQE_H
#define DPV_QUEUE_WQE_H

#include <dpverbs/verbs.h>

#include "queue/work_queue.h"

enum { MAX_QP_WR = 1 << 16, MAX_INLINE = 1024 };

struct send_wqe {
	uint8_t opcode; /* enum dpv_wr_opcode */
	uint8_t flags;  /* enum dpv_send_flags */
	uint32_t length;
	uint64_t wr_id;
	uint64_t remote_addr;
	uint32_t rkey;
	uint32_t imm;

	/* The requester sets these when it starts the WQE. */
	uint32_t first_psn;
	uint32_t end_psn;      /* One past its last. */
	uint32_t credit_index; /* How many earlier messages took one of the peer's receives. */

	uint64_t swap_add;
	uint64_t compare;
	struct dpv_sge sgl[]; /* Or the data itself, with DPV_SEND_INLINE. */
};

struct recv_wqe {
	uint32_t length; /* Capped at the longest message. */
	uint64_t wr_id;
	struct dpv_sge sgl[];
};

enum wr_property {
	/* Brings data back, so it has a response of its own. */
	WR_RD_ATOMIC = 1 << 0,
	WR_ATOMIC = 1 << 1,
	WR_TAKES_RECEIVE = 1 << 2,
	WR_HAS_IMM = 1 << 3,
};

struct wr_info {
	uint8_t properties;
	uint8_t operation; /* Of its first packet, were there several. */
	uint8_t wc_opcode;
};

enum { WR_OPCODES = DPV_WR_ATOMIC_FETCH_AND_ADD + 1 };

extern const struct wr_info wr_table[WR_OPCODES];

static inline bool wqe_is(const struct send_wqe *wqe, enum wr_property property)
{
	return wr_table[wqe->opcode].properties & property;
}

#endif
