/* SPDX-License-Identifier: BSD-3-Clause */
#include "seed.h"

#include "dice.h"
#include "tally.h"

uint64_t seed_run(void (*drive)(void), const char *options, uint64_t seed, enum trace_mode mode)
{
	trace_begin(options, seed, mode);
	dice_seed(seed);
	drive();
	EXPECT(tally_of("link closed") == tally_of("link opened"), "a device left its link open");
	return trace_end();
}
