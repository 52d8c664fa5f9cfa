/* SPDX-License-Identifier: BSD-3-Clause */
/* Work requests as they lie in their queues: checked for form, but not yet for keys. */
#ifndef DPV_QUEUE_WQE_H
#define DPV_QUEUE_WQE_H

#include <dpverbs/verbs.h>

#include "queue/work_queue.h"

enum { MAX_QP_WR = 1 << 16, MAX_INLINE = 1024 };

struct path;

struct rd_address {
	uint32_t eec_num;
	uint32_t dest_qp;
	uint32_t qkey;
};

struct send_wqe {
	uint8_t opcode;        /* enum dpv_wr_opcode */
	uint8_t flags;         /* enum dpv_send_flags */
	bool is_asked_in_part; /* Of a READ that has started: a response may end before it does. */
	uint32_t length;
	uint64_t wr_id;
	uint64_t remote_addr;
	uint32_t rkey;
	union {
		uint32_t imm; /* Or the key to invalidate. */
		uint32_t window_serial;
	};

	union {
		/* The requester sets these when it starts the WQE. */
		struct {
			uint32_t first_psn;
			uint32_t end_psn;      /* One past its last. */
			uint32_t credit_index; /* The earlier messages that took a receive. */
		};
		/* Until then. */
		struct rd_address rd;
	};
	uint32_t context; /* For the XRCETH or RDETH. */

	union {
		struct {
			uint64_t swap_add;
			uint64_t compare;
		} atomic;
		struct {
			uint32_t length;
			uint8_t placement;
			uint8_t selectivity;
		} flush;
		/* With remote_addr, and the window's new key in rkey. */
		struct {
			uint64_t length;
			uint32_t lkey;
			uint16_t access;
			uint8_t tag_change; /* The old tag XOR the new, for taking the post back. */
		} bind;
		struct {
			struct path *path; /* NULL if the address handle is of another PD. */
			uint32_t dest_qp;
			uint32_t qkey;
		} ud;
	};
	struct dpv_sge sgl[]; /* Or the data itself, with DPV_SEND_INLINE. */
};

struct recv_wqe {
	uint32_t length; /* Capped at the longest message. */
	uint64_t wr_id;
	struct dpv_sge sgl[];
};

static inline size_t recv_wqe_size(uint32_t max_sge)
{
	return sizeof(struct recv_wqe) + max_sge * sizeof(struct dpv_sge);
}

enum wr_property {
	/* Has a response of its own, and so counts against max_rd_atomic. */
	WR_RD_ATOMIC = 1 << 0,
	WR_ATOMIC = 1 << 1, /* That response is an atomic acknowledge. */
	WR_TAKES_RECEIVE = 1 << 2,
	WR_HAS_IMM = 1 << 3,
	WR_LOCAL = 1 << 4, /* Sends no packet. */
	WR_NO_BUFFER = 1 << 5,
};

/* A set of enum dpv_qp_type. */
#define QP_TYPE_BIT(type) (1U << (type))

struct wr_info {
	uint8_t properties;
	uint8_t operation; /* Of its first packet, were there several. */
	uint8_t wc_opcode;
	uint16_t qp_types; /* Those that have it. */
};

/* RESYNC is an EE context's own, and no QP has it. */
enum { WR_RESYNC = DPV_WR_ATOMIC_WRITE + 1, WR_OPCODES };

extern const struct wr_info wr_table[WR_OPCODES];

/* Such as "RDMA_WRITE", for an opcode that a WQE can have. */
const char *wr_name(uint8_t opcode);

static inline bool wqe_is(const struct send_wqe *wqe, enum wr_property property)
{
	return wr_table[wqe->opcode].properties & property;
}

#endif
