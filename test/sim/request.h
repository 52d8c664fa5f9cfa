/* SPDX-License-Identifier: BSD-3-Clause */
/* A work request as planned: what is to be posted, and what must come of it. */
#ifndef SIM_REQUEST_H
#define SIM_REQUEST_H

#include "arena.h"
#include "packet.h"

struct request {
	uint32_t index;
	enum kind kind;
	bool with_imm;
	bool on_board; /* It acts on the flow's board, and has no remote buffer of its own. */
	unsigned int flags;
	uint32_t length;
	uint32_t imm;
	uint32_t board_offset;
	uint64_t compare_add, swap;
	uint8_t *data; /* The bytes that it carries, or must fetch. */
	struct buffer local, remote, receive;

	/* PSNs count from the flow's first, so they never wrap. */
	uint32_t first_psn, end_psn;
	uint32_t receives_before;    /* How many the earlier requests take. */
	uint64_t receive_delay_ns;   /* If not 0, its receive is posted this long after it... */
	uint32_t receive_after_naks; /* ...and only once this many RNR NAKs have come back. */

	/* Known once it is posted. */
	uint64_t posted_at;
	uint64_t remote_addr;
	uint32_t rkey;
};

static inline bool is_atomic(const struct request *request)
{
	return request->kind == KIND_CMP_SWAP || request->kind == KIND_FETCH_ADD;
}

/* Data comes back for it. */
static inline bool is_fetch(const struct request *request)
{
	return request->kind == KIND_READ || is_atomic(request);
}

static inline bool takes_receive(const struct request *request)
{
	return request->kind == KIND_SEND || request->with_imm;
}

#endif
