/* SPDX-License-Identifier: BSD-3-Clause */
/* A seeded, repeatable random stream (SplitMix64), for faults and tests. Not for secrets. */
#ifndef DPV_UTIL_PRNG_H
#define DPV_UTIL_PRNG_H

#include <stdbool.h>
#include <stdint.h>

struct prng {
	uint64_t state; /* Any value is a valid seed. */
};

static inline uint64_t prng_next(struct prng *prng)
{
	uint64_t z = prng->state += 0x9e3779b97f4a7c15;

	z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
	z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
	return z ^ (z >> 31);
}

/* 0 to bound - 1. */
static inline uint32_t prng_below(struct prng *prng, uint32_t bound)
{
	return (uint32_t)(((prng_next(prng) >> 32) * bound) >> 32);
}

static inline bool prng_chance(struct prng *prng, double probability)
{
	return (double)(prng_next(prng) >> 11) * 0x1p-53 < probability;
}

#endif
