/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers that a peer cannot predict, fetched from the kernel in bulk. */
#ifndef DPV_UTIL_ENTROPY_H
#define DPV_UTIL_ENTROPY_H

#include <stdint.h>

struct entropy {
	uint32_t left;
	uint8_t bytes[4096];
};

void entropy_init(struct entropy *entropy);

/* A number of 1 to 4 random bytes. */
uint32_t entropy_take(struct entropy *entropy, unsigned int bytes);

#endif
