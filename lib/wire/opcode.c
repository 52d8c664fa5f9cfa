/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/opcode.h"

#include "wire/headers.h"

#define LEN_IF(properties, property, header) ((properties) & (property) ? sizeof(struct header) : 0)
#define EXTENSION_LEN(p)                                                                     \
	(LEN_IF(p, HAS_DETH, deth) + LEN_IF(p, HAS_FETH, feth) + LEN_IF(p, HAS_RETH, reth) + \
	 LEN_IF(p, HAS_ATOMIC_ETH, atomic_eth) + LEN_IF(p, HAS_AETH, aeth) +                 \
	 LEN_IF(p, HAS_ATOMIC_ACK_ETH, atomic_ack_eth) + LEN_IF(p, HAS_IMMDT, immdt) +       \
	 LEN_IF(p, HAS_IETH, ieth) + LEN_IF(p, HAS_RDETH | HAS_XRCETH, rdeth) +              \
	 LEN_IF(p, HAS_SRDETH, srdeth) + LEN_IF(p, HAS_RELAYETH, relayeth))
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
	RD = HAS_RDETH | HAS_DETH,
	SRD = HAS_SRDETH | HAS_DETH | ONLY,
};

/* h is the headers that a service adds to each. */
/* clang-format off */
#define SEND_AND_WRITE_ROWS(service, h)                                                      \
	[(service) + SEND_FIRST] = ROW((h) | SEND | IS_FIRST),                               \
	[(service) + SEND_MIDDLE] = ROW((h) | SEND),                                         \
	[(service) + SEND_LAST] = ROW((h) | SEND | IS_LAST),                                 \
	[(service) + SEND_LAST_IMM] = ROW((h) | SEND | IS_LAST | HAS_IMMDT),                 \
	[(service) + SEND_ONLY] = ROW((h) | SEND | ONLY),                                    \
	[(service) + SEND_ONLY_IMM] = ROW((h) | SEND | ONLY | HAS_IMMDT),                    \
	[(service) + WRITE_FIRST] = ROW((h) | WRITE | IS_FIRST | HAS_RETH),                  \
	[(service) + WRITE_MIDDLE] = ROW((h) | WRITE),                                       \
	[(service) + WRITE_LAST] = ROW((h) | WRITE | IS_LAST),                               \
	[(service) + WRITE_LAST_IMM] = ROW((h) | WRITE | IS_LAST | HAS_IMMDT),               \
	[(service) + WRITE_ONLY] = ROW((h) | WRITE | ONLY | HAS_RETH),                       \
	[(service) + WRITE_ONLY_IMM] = ROW((h) | WRITE | ONLY | HAS_RETH | HAS_IMMDT)

#define RELIABLE_REQUEST_ROWS(service, h)                                                    \
	SEND_AND_WRITE_ROWS(service, h),                                                     \
	[(service) + READ_REQUEST] = ROW((h) | IS_READ | ONLY | HAS_RETH),                   \
	[(service) + COMPARE_SWAP] = ROW((h) | IS_ATOMIC | ONLY | HAS_ATOMIC_ETH),           \
	[(service) + FETCH_ADD] = ROW((h) | IS_ATOMIC | ONLY | HAS_ATOMIC_ETH),              \
	[(service) + FLUSH] = ROW((h) | IS_FLUSH | ONLY | HAS_FETH | HAS_RETH),              \
	[(service) + ATOMIC_WRITE] = ROW((h) | IS_ATOMIC_WRITE | ONLY | HAS_RETH | HAS_PAYLOAD)

#define INVALIDATE_ROWS(service, h)                                                          \
	[(service) + SEND_LAST_INV] = ROW((h) | SEND | IS_LAST | HAS_IETH),                  \
	[(service) + SEND_ONLY_INV] = ROW((h) | SEND | ONLY | HAS_IETH)

#define RESPONSE_ROWS(service, h)                                                            \
	[(service) + READ_RESPONSE_FIRST] = ROW((h) | READ_DATA | IS_FIRST | HAS_AETH),      \
	[(service) + READ_RESPONSE_MIDDLE] = ROW((h) | READ_DATA),                           \
	[(service) + READ_RESPONSE_LAST] = ROW((h) | READ_DATA | IS_LAST | HAS_AETH),        \
	[(service) + READ_RESPONSE_ONLY] = ROW((h) | READ_DATA | ONLY | HAS_AETH),           \
	[(service) + ACKNOWLEDGE] = ROW((h) | ACK),                                          \
	[(service) + ATOMIC_ACKNOWLEDGE] = ROW((h) | ACK | IS_ATOMIC | HAS_ATOMIC_ACK_ETH)
/* clang-format on */

const struct opcode_info opcode_table[256] = {
	RELIABLE_REQUEST_ROWS(SERVICE_RC, 0),
	INVALIDATE_ROWS(SERVICE_RC, 0),
	RESPONSE_ROWS(SERVICE_RC, 0),

	SEND_AND_WRITE_ROWS(SERVICE_UC, 0),

	RELIABLE_REQUEST_ROWS(SERVICE_RD, RD),
	[SERVICE_RD + RESYNC] = ROW(RD | IS_RESYNC | ONLY),
	RESPONSE_ROWS(SERVICE_RD, HAS_RDETH),

	[SERVICE_UD + SEND_ONLY] = ROW(SEND | ONLY | HAS_DETH),
	[SERVICE_UD + SEND_ONLY_IMM] = ROW(SEND | ONLY | HAS_DETH | HAS_IMMDT),

	RELIABLE_REQUEST_ROWS(SERVICE_XRC, HAS_XRCETH),
	INVALIDATE_ROWS(SERVICE_XRC, HAS_XRCETH),
	RESPONSE_ROWS(SERVICE_XRC, 0),

	[SERVICE_SRD + SEND_ONLY] = ROW(SRD | SEND),
	[SERVICE_SRD + SEND_ONLY_IMM] = ROW(SRD | SEND | HAS_IMMDT),
	[SERVICE_SRD + WRITE_ONLY] = ROW(SRD | WRITE | HAS_RETH),
	[SERVICE_SRD + WRITE_ONLY_IMM] = ROW(SRD | WRITE | HAS_RETH | HAS_IMMDT),
	[SERVICE_SRD + READ_REQUEST] = ROW(SRD | IS_READ | HAS_RETH),
	[SERVICE_SRD + READ_RESPONSE_ONLY] = ROW(SRD | READ_DATA),
	[SERVICE_SRD + ACKNOWLEDGE] = ROW(SRD | IS_RESPONSE | HAS_PAYLOAD),

	/* The BTH of a relayed request names the SRQ. RESYNC tells that the target has gone. */
	RELIABLE_REQUEST_ROWS(SERVICE_RELAY, HAS_RELAYETH),
	INVALIDATE_ROWS(SERVICE_RELAY, HAS_RELAYETH),
	[SERVICE_RELAY + RESYNC] = ROW(HAS_RELAYETH | IS_RESYNC | ONLY),
	RESPONSE_ROWS(SERVICE_RELAY, HAS_RELAYETH),
};

const char *opcode_name(uint8_t opcode)
{
#define NAME(operation) [operation] = #operation
	static const char *const names[(uint8_t)~SERVICE_MASK + 1] = {
		NAME(SEND_FIRST),
		NAME(SEND_MIDDLE),
		NAME(SEND_LAST),
		NAME(SEND_LAST_IMM),
		NAME(SEND_ONLY),
		NAME(SEND_ONLY_IMM),
		NAME(WRITE_FIRST),
		NAME(WRITE_MIDDLE),
		NAME(WRITE_LAST),
		NAME(WRITE_LAST_IMM),
		NAME(WRITE_ONLY),
		NAME(WRITE_ONLY_IMM),
		NAME(READ_REQUEST),
		NAME(READ_RESPONSE_FIRST),
		NAME(READ_RESPONSE_MIDDLE),
		NAME(READ_RESPONSE_LAST),
		NAME(READ_RESPONSE_ONLY),
		NAME(ACKNOWLEDGE),
		NAME(ATOMIC_ACKNOWLEDGE),
		NAME(COMPARE_SWAP),
		NAME(FETCH_ADD),
		NAME(RESYNC),
		NAME(SEND_LAST_INV),
		NAME(SEND_ONLY_INV),
		NAME(FLUSH),
		NAME(ATOMIC_WRITE),
	};
#undef NAME
	const char *name = opcode_table[opcode].properties ? names[opcode & ~SERVICE_MASK] : NULL;

	if (opcode == OPCODE_CNP)
		return "CNP";
	return name ? name : "an unknown opcode";
}
