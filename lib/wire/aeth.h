/* SPDX-License-Identifier: BSD-3-Clause */
/* The AETH's syndrome: ACKs with their credits, RNR NAKs with their timer, and NAKs. */
#ifndef DPV_WIRE_AETH_H
#define DPV_WIRE_AETH_H

#include <stdint.h>

enum {
	SYNDROME_TYPE = 0xe0,
	SYNDROME_CODE = 0x1f,

	SYNDROME_ACK = 0x00,
	SYNDROME_RNR = 0x20,

	NAK_PSN_SEQUENCE = 0x60,
	NAK_INVALID_REQUEST = 0x61,
	NAK_REMOTE_ACCESS = 0x62,
	NAK_REMOTE_OPERATION = 0x63,
	NAK_INVALID_RD_REQUEST = 0x64,

	/* The responder does not count its receives. */
	CREDITS_UNLIMITED = 31,
};

/* Credits and RNR times follow one series: 0, 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on. */
static inline uint32_t credits_decode(uint8_t code)
{
	return code < 2 ? code : (2U + (code & 1)) << (code / 2 - 1);
}

/* Rounds down. */
static inline uint8_t credits_encode(uint32_t credits)
{
	unsigned int top;

	if (credits < 2)
		return (uint8_t)credits;
	if (credits >= credits_decode(CREDITS_UNLIMITED - 1))
		return CREDITS_UNLIMITED - 1;
	top = 31 - (unsigned int)__builtin_clz(credits);
	return (uint8_t)(2 * top + ((credits >> (top - 1)) & 1));
}

/* Code 0 is the longest wait, not the shortest. */
static inline uint64_t rnr_timer_ns(uint8_t code)
{
	return UINT64_C(10000) * credits_decode(code ? code : 32);
}

#endif
