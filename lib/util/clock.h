/* SPDX-License-Identifier: BSD-3-Clause */
/* Monotonic time in nanoseconds, cheap enough to read at every step, with or without EAL. */
#ifndef DPV_UTIL_CLOCK_H
#define DPV_UTIL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define USEC  UINT64_C(1000)
#define MSEC  (1000 * USEC)
#define SEC   (1000 * MSEC)
#define NEVER UINT64_MAX

/* Call before clock_now(). The first call takes about a millisecond. */
void clock_init(void);

uint64_t clock_now(void);

/* One of the kernel's clocks, for its deadlines and for time stamps. clock_now() is neither. */
uint64_t clock_read(clockid_t clock);

static inline struct timespec clock_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / SEC), .tv_nsec = (long)(ns % SEC) };
}

#endif
