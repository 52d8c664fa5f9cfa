/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/clock.h"

#include <pthread.h>

uint64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

#ifdef __x86_64__
#include <cpuid.h>

enum { CPUID_POWER_MANAGEMENT = 7, INVARIANT_TSC = 1 << 8 };

/* Nanoseconds per TSC tick, times 2^32, or 0 where the TSC's rate varies. */
static uint64_t tick_scale;

struct reading {
	uint64_t ticks;
	uint64_t ns;
};

/* The tightest of several tries, since any one of them may be preempted. */
static struct reading read_both_clocks(void)
{
	struct reading best = { 0 };
	uint64_t best_width = UINT64_MAX;

	for (int i = 0; i < 16; i++) {
		uint64_t before = __builtin_ia32_rdtsc();
		uint64_t ns = clock_read(CLOCK_MONOTONIC);
		uint64_t width = __builtin_ia32_rdtsc() - before;

		if (width < best_width) {
			best_width = width;
			best = (struct reading){ before + width / 2, ns };
		}
	}
	return best;
}

static void calibrate(void)
{
	unsigned int eax, ebx, ecx, edx;
	struct reading start, end;

	if (!__get_cpuid(0x80000000 + CPUID_POWER_MANAGEMENT, &eax, &ebx, &ecx, &edx) ||
	    !(edx & INVARIANT_TSC))
		return;
	start = read_both_clocks();
	do
		end = read_both_clocks();
	while (end.ns - start.ns < MSEC);
	tick_scale = ((__uint128_t)(end.ns - start.ns) << 32) / (end.ticks - start.ticks);
}

void clock_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, calibrate);
}

uint64_t clock_now(void)
{
	if (!tick_scale)
		return clock_read(CLOCK_MONOTONIC);
	return ((__uint128_t)__builtin_ia32_rdtsc() * tick_scale) >> 32;
}

#else

void clock_init(void)
{
}

uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

#endif
