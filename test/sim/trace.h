/* SPDX-License-Identifier: BSD-3-Clause */
/* The run's clock, its record of events, and the way in which it fails. */
#ifndef SIM_TRACE_H
#define SIM_TRACE_H

#include <stddef.h>
#include <stdint.h>

#include "util/clock.h"

enum trace_mode { TRACE_OFF, TRACE_HASH, TRACE_PRINT };

/* Virtual nanoseconds. The devices read it, and only the main loop moves it. */
extern uint64_t sim_now;

/* Until trace_end(), a failed check or a crash prints the command that replays the seed. */
void trace_begin(const char *options, uint64_t seed, enum trace_mode mode);

/* Returns the hash of the events, which means nothing under TRACE_OFF. */
uint64_t trace_end(void);

/* Record an event. Memory addresses differ between replays, so they must stay out of it. */
__attribute__((format(printf, 1, 2))) void trace(const char *format, ...);

/* When the latest event was. */
uint64_t trace_latest(void);

__attribute__((format(printf, 1, 2))) _Noreturn void sim_fail(const char *format, ...);

#define EXPECT(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))

/* Fail with the library's own reason unless a verb worked. */
#define MUST(worked) EXPECT(worked, "%s: %s", #worked, dpv_last_error())

/* Zeroed memory, never NULL. */
void *sim_alloc(size_t count, size_t size);

#endif
