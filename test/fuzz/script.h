/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The input, read as a row of choices. Any bytes make a script, and past its end all are 0, so 0
 * should be the harmless choice.
 */
#ifndef FUZZ_SCRIPT_H
#define FUZZ_SCRIPT_H

#include "fuzz.h"

void script_begin(const uint8_t *data, size_t size);
size_t script_left(void);

/* Go back to where so much was left. */
void script_rewind(size_t left);

/* A number of 1 to 8 bytes. */
uint64_t take(unsigned int bytes);
void take_bytes(void *bytes, size_t length);

/* 0 to count - 1. */
static inline uint32_t pick(uint32_t count)
{
	return take(count > 256 ? 2 : 1) % count;
}

#define PICK(array) ((array)[pick(RTE_DIM(array))])

/* One time in sixteen. */
static inline bool rarely(void)
{
	return take(1) >= 0xf0;
}

/* Offer a live key, address or number to vary(). */
void script_learn(uint64_t value);

/* A value near this one, at some limit, learnt, or of any bytes. */
uint64_t vary(uint64_t value);

static inline uint64_t mostly(uint64_t value)
{
	return rarely() ? vary(value) : value;
}

/* Up to limit, and often at the edge of a packet. */
uint32_t pick_length(uint32_t limit);

#endif
