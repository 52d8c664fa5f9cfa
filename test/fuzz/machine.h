/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The linker leads the library's calls for time, chance and large tables here, so that an input
 * always runs in the same way, and a device opens in microseconds.
 */
#ifndef FUZZ_MACHINE_H
#define FUZZ_MACHINE_H

#include <stdint.h>

/* Declare both names that the linker's --wrap gives a function. meson.build lists them. */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name

/* In nanoseconds. */
extern uint64_t virtual_now;

void machine_begin(void);

/* A table that is still in use has leaked. */
void machine_end(void);

#endif
