/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/pattern.h"

#include <string.h>

#define WORD sizeof(uint64_t)
/* 2^64 over the golden ratio. Words only add it, so that the loops below vectorise. */
#define STEP UINT64_C(0x9e3779b97f4a7c15)

uint64_t pattern_seed(uint32_t stream, uint64_t message)
{
	uint64_t seed = (((uint64_t)stream << 44) + message + 1) * STEP;

	seed = (seed ^ seed >> 32) * STEP;
	return seed ^ seed >> 32;
}

uint64_t pattern_skip(uint64_t seed, size_t offset)
{
	return seed + offset / WORD * STEP;
}

void pattern_fill(uint8_t *data, size_t length, uint64_t seed)
{
	size_t words = length / WORD;
	uint64_t last = pattern_skip(seed, length);

	for (size_t i = 0; i < words; i++, seed += STEP)
		memcpy(data + i * WORD, &seed, WORD);
	if (length % WORD)
		memcpy(data + words * WORD, &last, length % WORD);
}

static uint64_t difference(const uint8_t *data, size_t words, uint64_t seed)
{
	uint64_t bits = 0, word;

	for (size_t i = 0; i < words; i++, seed += STEP) {
		memcpy(&word, data + i * WORD, WORD);
		bits |= word ^ seed;
	}
	return bits;
}

size_t pattern_compare(const uint8_t *data, size_t length, uint64_t seed)
{
	size_t offset = difference(data, length / WORD, seed) ? 0 : length - length % WORD;

	for (; offset < length; offset++) {
		uint64_t word = pattern_skip(seed, offset);

		if (data[offset] != ((const uint8_t *)&word)[offset % WORD])
			break;
	}
	return offset;
}
