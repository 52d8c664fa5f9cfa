/* SPDX-License-Identifier: BSD-3-Clause */
#include "seed.h"

#include <malloc.h>
#include <stdlib.h>

#include "dice.h"
#include "tally.h"
#include "util/prng.h"

static struct prng entropy;

/* These two take the place of libc's, so that the seed decides PSNs, keys and sessions too. */
uint32_t arc4random(void)
{
	return prng_next(&entropy);
}

void arc4random_buf(void *buf, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)buf)[i] = prng_next(&entropy);
}

uint64_t seed_run(void (*drive)(void), const char *options, uint64_t seed, enum trace_mode mode)
{
	/* Or glibc would put each device's large tables on its heap, and have to clear them. */
	mallopt(M_MMAP_THRESHOLD, 128 * 1024);
	trace_begin(options, seed, mode);
	dice_seed(seed);
	entropy.state = ~seed;
	drive();
	EXPECT(tally_of("link closed") == tally_of("link opened"), "a device left its link open");
	return trace_end();
}
