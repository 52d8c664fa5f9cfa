/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/opcode.h"

#include "wire/headers.h"

#define LEN_IF(properties, property, header) ((properties) & (property) ? sizeof(struct header) : 0)
#define ROW(p)                                                                           \
	{                                                                                \
		(p), LEN_IF(p, HAS_RETH, reth) + LEN_IF(p, HAS_ATOMIC_ETH, atomic_eth) + \
			     LEN_IF(p, HAS_AETH, aeth) +                                 \
			     LEN_IF(p, HAS_ATOMIC_ACK_ETH, atomic_ack_eth) +             \
			     LEN_IF(p, HAS_IMMDT, immdt)                                 \
	}

enum {
	ONLY = IS_FIRST | IS_LAST,
	SEND = IS_SEND | HAS_PAYLOAD,
	WRITE = IS_WRITE | HAS_PAYLOAD,
	READ_DATA = IS_READ | IS_RESPONSE | HAS_PAYLOAD,
	ACK = IS_RESPONSE | ONLY | HAS_AETH,
};

const struct opcode_info opcode_table[256] = {
	[SERVICE_RC + SEND_FIRST] = ROW(SEND | IS_FIRST),
	[SERVICE_RC + SEND_MIDDLE] = ROW(SEND),
	[SERVICE_RC + SEND_LAST] = ROW(SEND | IS_LAST),
	[SERVICE_RC + SEND_LAST_IMM] = ROW(SEND | IS_LAST | HAS_IMMDT),
	[SERVICE_RC + SEND_ONLY] = ROW(SEND | ONLY),
	[SERVICE_RC + SEND_ONLY_IMM] = ROW(SEND | ONLY | HAS_IMMDT),
	[SERVICE_RC + WRITE_FIRST] = ROW(WRITE | IS_FIRST | HAS_RETH),
	[SERVICE_RC + WRITE_MIDDLE] = ROW(WRITE),
	[SERVICE_RC + WRITE_LAST] = ROW(WRITE | IS_LAST),
	[SERVICE_RC + WRITE_LAST_IMM] = ROW(WRITE | IS_LAST | HAS_IMMDT),
	[SERVICE_RC + WRITE_ONLY] = ROW(WRITE | ONLY | HAS_RETH),
	[SERVICE_RC + WRITE_ONLY_IMM] = ROW(WRITE | ONLY | HAS_RETH | HAS_IMMDT),
	[SERVICE_RC + READ_REQUEST] = ROW(IS_READ | ONLY | HAS_RETH),
	[SERVICE_RC + READ_RESPONSE_FIRST] = ROW(READ_DATA | IS_FIRST | HAS_AETH),
	[SERVICE_RC + READ_RESPONSE_MIDDLE] = ROW(READ_DATA),
	[SERVICE_RC + READ_RESPONSE_LAST] = ROW(READ_DATA | IS_LAST | HAS_AETH),
	[SERVICE_RC + READ_RESPONSE_ONLY] = ROW(READ_DATA | ONLY | HAS_AETH),
	[SERVICE_RC + ACKNOWLEDGE] = ROW(ACK),
	[SERVICE_RC + ATOMIC_ACKNOWLEDGE] = ROW(ACK | IS_ATOMIC | HAS_ATOMIC_ACK_ETH),
	[SERVICE_RC + COMPARE_SWAP] = ROW(IS_ATOMIC | ONLY | HAS_ATOMIC_ETH),
	[SERVICE_RC + FETCH_ADD] = ROW(IS_ATOMIC | ONLY | HAS_ATOMIC_ETH),
};
