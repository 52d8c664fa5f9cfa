/* SPDX-License-Identifier: BSD-3-Clause */
/* BTH opcodes, and the one table of their properties that parser and builder share. */
#ifndef DPV_WIRE_OPCODE_H
#define DPV_WIRE_OPCODE_H

#include <stdbool.h>
#include <stdint.h>

/* An opcode is a service plus an operation. */
enum {
	SERVICE_MASK = 0xe0,
	SERVICE_RC = 0x00,
	SERVICE_UC = 0x20,
	SERVICE_RD = 0x40,
	SERVICE_UD = 0x60,
	SERVICE_XRC = 0xa0,
	/* The vendors' opcodes. */
	SERVICE_SRD = 0xc0,
	SERVICE_RELAY = 0xe0,
	SERVICE_NONE = 0xff,
};

/* The congestion notification packet, which is of no service. */
enum { OPCODE_CNP = 0x81 };

enum operation {
	SEND_FIRST = 0x00,
	SEND_MIDDLE,
	SEND_LAST,
	SEND_LAST_IMM,
	SEND_ONLY,
	SEND_ONLY_IMM,
	WRITE_FIRST,
	WRITE_MIDDLE,
	WRITE_LAST,
	WRITE_LAST_IMM,
	WRITE_ONLY,
	WRITE_ONLY_IMM,
	READ_REQUEST,
	READ_RESPONSE_FIRST,
	READ_RESPONSE_MIDDLE,
	READ_RESPONSE_LAST,
	READ_RESPONSE_ONLY,
	ACKNOWLEDGE,
	ATOMIC_ACKNOWLEDGE,
	COMPARE_SWAP,
	FETCH_ADD,
	RESYNC,
	SEND_LAST_INV,
	SEND_ONLY_INV,
	FLUSH = 0x1c,
	ATOMIC_WRITE,
};

enum opcode_property {
	/* Extension headers, in the order that they follow the BTH. */
	HAS_DETH = 1 << 0,
	HAS_FETH = 1 << 1,
	HAS_RETH = 1 << 2,
	HAS_ATOMIC_ETH = 1 << 3,
	HAS_AETH = 1 << 4,
	HAS_ATOMIC_ACK_ETH = 1 << 5,
	HAS_IMMDT = 1 << 6,
	HAS_IETH = 1 << 7,

	HAS_PAYLOAD = 1 << 8,
	IS_FIRST = 1 << 9,
	IS_LAST = 1 << 10,
	IS_RESPONSE = 1 << 11,

	/* The kind of message that the packet belongs to, or answers. */
	IS_SEND = 1 << 12,
	IS_WRITE = 1 << 13,
	IS_READ = 1 << 14,
	IS_ATOMIC = 1 << 15,
	/* An empty READ response answers these two. */
	IS_FLUSH = 1 << 16,
	IS_ATOMIC_WRITE = 1 << 17,
	MESSAGE_KIND = IS_SEND | IS_WRITE | IS_READ | IS_ATOMIC | IS_FLUSH | IS_ATOMIC_WRITE,
	IS_RESYNC = 1 << 18,

	/* One of these may stand before the other extension headers. */
	HAS_RDETH = 1 << 19,
	HAS_XRCETH = 1 << 20,
	HAS_SRDETH = 1 << 21,
	HAS_RELAYETH = 1 << 22,
	HAS_VENDOR_HEADER = HAS_SRDETH | HAS_RELAYETH,
	HAS_SERVICE_HEADER = HAS_RDETH | HAS_XRCETH | HAS_VENDOR_HEADER,
};

/* All zero for an opcode that is reserved, or that we lack. */
struct opcode_info {
	uint32_t properties;
	uint32_t extension_len;
};

extern const struct opcode_info opcode_table[256];

/* Its operation, such as "SEND_ONLY". */
const char *opcode_name(uint8_t opcode);

/* One packet's operation. first_op is SEND_FIRST or WRITE_FIRST, whose rows are alike. */
static inline uint8_t data_operation(enum operation first_op, bool first, bool last, bool imm)
{
	if (!last)
		return first_op + (first ? SEND_FIRST : SEND_MIDDLE);
	return first_op + (first ? SEND_ONLY : SEND_LAST) + imm;
}

static inline uint8_t read_response_operation(bool first, bool last)
{
	if (!last)
		return first ? READ_RESPONSE_FIRST : READ_RESPONSE_MIDDLE;
	return first ? READ_RESPONSE_ONLY : READ_RESPONSE_LAST;
}

#endif
