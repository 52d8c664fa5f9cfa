/* SPDX-License-Identifier: BSD-3-Clause */
/* How every run begins and ends, whichever driver it has. */
#ifndef SIM_SEED_H
#define SIM_SEED_H

#include "trace.h"

/* options are those that choose the driver in a replay. Returns the trace's hash. */
uint64_t seed_run(void (*drive)(void), const char *options, uint64_t seed, enum trace_mode mode);

#endif
