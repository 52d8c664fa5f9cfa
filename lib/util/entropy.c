/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/entropy.h"

#include <stdlib.h>

void entropy_init(struct entropy *entropy)
{
	arc4random_buf(entropy->bytes, sizeof(entropy->bytes));
	entropy->left = sizeof(entropy->bytes);
}

uint32_t entropy_take(struct entropy *entropy, unsigned int bytes)
{
	uint32_t value = 0;

	if (entropy->left < bytes)
		entropy_init(entropy);
	while (bytes--)
		value = value << 8 | entropy->bytes[--entropy->left];
	return value;
}
