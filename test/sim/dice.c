/* SPDX-License-Identifier: BSD-3-Clause */
#include "dice.h"

#include <string.h>

#include "util/prng.h"

static struct prng stream;

void dice_seed(uint64_t seed)
{
	stream.state = seed;
}

uint32_t draw(uint32_t low, uint32_t high)
{
	return low + prng_below(&stream, high - low + 1);
}

uint32_t draw_scale(uint32_t low, uint32_t high)
{
	uint32_t span = high - low;
	uint32_t bits = 32 - __builtin_clz(span | 1);

	return low + draw(0, span >> draw(0, bits - 1));
}

double draw_rate(double most)
{
	return draw(0, 2) ? most * draw(1, 100) / 100 : 0;
}

uint64_t draw_word(void)
{
	return prng_next(&stream);
}

void draw_bytes(uint8_t *bytes, size_t length)
{
	uint64_t word;

	for (; length >= sizeof(word); length -= sizeof(word), bytes += sizeof(word)) {
		word = draw_word();
		memcpy(bytes, &word, sizeof(word));
	}
	word = draw_word();
	memcpy(bytes, &word, length);
}

bool chance(double probability)
{
	return prng_chance(&stream, probability);
}

uint32_t draw_bit(uint32_t bits)
{
	uint32_t bit;

	do
		bit = draw(0, 31);
	while (!(bits >> bit & 1));
	return bit;
}
