/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/opcode.h"

#include "wire/headers.h"

#define LEN_IF(properties, property, header) ((properties) & (property) ? sizeof(struct header) : 0)
#define EXTENSION_LEN(p)                                                                     \
	(LEN_IF(p, HAS_DETH, deth) + LEN_IF(p, HAS_FETH, feth) + LEN_IF(p, HAS_RETH, reth) + \
	 LEN_IF(p, HAS_ATOMIC_ETH, atomic_eth) + LEN_IF(p, HAS_AETH, aeth) +                 \
	 LEN_IF(p, HAS_ATOMIC_ACK_ETH, atomic_ack_eth) + LEN_IF(p, HAS_IMMDT, immdt) +       \
	 LEN_IF(p, HAS_IETH, ieth))
#define ROW(p)                        \
	{                             \
		(p), EXTENSION_LEN(p) \
	}

enum {
	ONLY = IS_FIRST | IS_LAST,
	SEND = IS_SEND | HAS_PAYLOAD,
	WRITE = IS_WRITE | HAS_PAYLOAD,
	READ_DATA = IS_READ | IS_RESPONSE | HAS_PAYLOAD,
	ACK = IS_RESPONSE | ONLY | HAS_AETH,
};

#define SEND_AND_WRITE_ROWS(service)                                                            \
	[(service) + SEND_FIRST] = ROW(SEND | IS_FIRST), [(service) + SEND_MIDDLE] = ROW(SEND), \
		     [(service) + SEND_LAST] = ROW(SEND | IS_LAST),                             \
		     [(service) + SEND_LAST_IMM] = ROW(SEND | IS_LAST | HAS_IMMDT),             \
		     [(service) + SEND_ONLY] = ROW(SEND | ONLY),                                \
		     [(service) + SEND_ONLY_IMM] = ROW(SEND | ONLY | HAS_IMMDT),                \
		     [(service) + WRITE_FIRST] = ROW(WRITE | IS_FIRST | HAS_RETH),              \
		     [(service) + WRITE_MIDDLE] = ROW(WRITE),                                   \
		     [(service) + WRITE_LAST] = ROW(WRITE | IS_LAST),                           \
		     [(service) + WRITE_LAST_IMM] = ROW(WRITE | IS_LAST | HAS_IMMDT),           \
		     [(service) + WRITE_ONLY] = ROW(WRITE | ONLY | HAS_RETH),                   \
		     [(service) + WRITE_ONLY_IMM] = ROW(WRITE | ONLY | HAS_RETH | HAS_IMMDT)

const struct opcode_info opcode_table[256] = {
	SEND_AND_WRITE_ROWS(SERVICE_RC),
	[SERVICE_RC + READ_REQUEST] = ROW(IS_READ | ONLY | HAS_RETH),
	[SERVICE_RC + READ_RESPONSE_FIRST] = ROW(READ_DATA | IS_FIRST | HAS_AETH),
	[SERVICE_RC + READ_RESPONSE_MIDDLE] = ROW(READ_DATA),
	[SERVICE_RC + READ_RESPONSE_LAST] = ROW(READ_DATA | IS_LAST | HAS_AETH),
	[SERVICE_RC + READ_RESPONSE_ONLY] = ROW(READ_DATA | ONLY | HAS_AETH),
	[SERVICE_RC + ACKNOWLEDGE] = ROW(ACK),
	[SERVICE_RC + ATOMIC_ACKNOWLEDGE] = ROW(ACK | IS_ATOMIC | HAS_ATOMIC_ACK_ETH),
	[SERVICE_RC + COMPARE_SWAP] = ROW(IS_ATOMIC | ONLY | HAS_ATOMIC_ETH),
	[SERVICE_RC + FETCH_ADD] = ROW(IS_ATOMIC | ONLY | HAS_ATOMIC_ETH),
	[SERVICE_RC + SEND_LAST_INV] = ROW(SEND | IS_LAST | HAS_IETH),
	[SERVICE_RC + SEND_ONLY_INV] = ROW(SEND | ONLY | HAS_IETH),
	[SERVICE_RC + FLUSH] = ROW(IS_FLUSH | ONLY | HAS_FETH | HAS_RETH),
	[SERVICE_RC + ATOMIC_WRITE] = ROW(IS_ATOMIC_WRITE | ONLY | HAS_RETH | HAS_PAYLOAD),

	SEND_AND_WRITE_ROWS(SERVICE_UC),

	[SERVICE_UD + SEND_ONLY] = ROW(SEND | ONLY | HAS_DETH),
	[SERVICE_UD + SEND_ONLY_IMM] = ROW(SEND | ONLY | HAS_DETH | HAS_IMMDT),
};
