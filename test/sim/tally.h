/* SPDX-License-Identifier: BSD-3-Clause */
/* How often each fault, feature and recovery occurred: a check that never ran proves nothing. */
#ifndef SIM_TALLY_H
#define SIM_TALLY_H

#include <stdint.h>
#include <stdio.h>

/* The counts add up over every run in the process. The name must be static. */
void tally_add(const char *name, uint64_t count);
uint64_t tally_of(const char *name);
void tally_print(FILE *out);

static inline void tally(const char *name)
{
	tally_add(name, 1);
}

#endif
