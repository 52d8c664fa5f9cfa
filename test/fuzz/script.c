/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

#include <string.h>

static struct {
	const uint8_t *next, *end;
	uint64_t learnt[64];
	uint32_t learnt_count;
} script;

void script_begin(const uint8_t *data, size_t size)
{
	memset(&script, 0, sizeof(script));
	script.next = data;
	script.end = data + size;
}

size_t script_left(void)
{
	return script.end - script.next;
}

void script_rewind(size_t left)
{
	script.next = script.end - left;
}

uint64_t take(unsigned int bytes)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < bytes && script_left(); i++)
		value |= (uint64_t)*script.next++ << 8 * i;
	return value;
}

void take_bytes(void *bytes, size_t length)
{
	size_t present = RTE_MIN(length, script_left());

	memset(mempcpy(bytes, script.next, present), 0, length - present);
	script.next += present;
}

void script_learn(uint64_t value)
{
	script.learnt[script.learnt_count++ % RTE_DIM(script.learnt)] = value;
}

uint64_t vary(uint64_t value)
{
	switch (pick(10)) {
	case 0:
		return value + 1;
	case 1:
		return value - 1;
	case 2:
		return value + (int8_t)take(1);
	case 3:
		return value + (int16_t)take(2);
	case 4:
		return value ^ UINT64_C(1) << pick(64);
	case 5:
		return (UINT64_C(1) << pick(64)) - 1;
	case 6:
		return (int8_t)take(1);
	case 7:
		return take(1 + pick(8));
	default:
		return script
			.learnt[pick(RTE_MAX(script.learnt_count, 1U)) % RTE_DIM(script.learnt)];
	}
}

uint32_t pick_length(uint32_t limit)
{
	uint32_t choice = take(1), length = choice % 64;

	if (choice >= 224)
		return limit - RTE_MIN(limit, choice % 4);
	if (choice >= 160)
		return pick(limit + 1);
	if (choice >= 64)
		length = DPV_MTU_BYTES(DPV_MTU_256 + choice % 7) + (choice % 5 + 1) / 2 - 1;
	return RTE_MIN(length, limit);
}
