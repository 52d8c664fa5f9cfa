/* SPDX-License-Identifier: BSD-3-Clause */
/* The progress line of a long run, shown only if stderr is a terminal. */
#ifndef DPV_APP_PERF_METER_H
#define DPV_APP_PERF_METER_H

#include <stdint.h>

/* done goes from 0 to 1. */
void meter_show(uint64_t elapsed_ns, uint64_t messages, double done);
void meter_clear(void);

#endif
