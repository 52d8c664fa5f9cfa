/* SPDX-License-Identifier: BSD-3-Clause */
/* The content of messages: no two are alike, and no word repeats within one. */
#ifndef DPV_APP_PERF_PATTERN_H
#define DPV_APP_PERF_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* The first word of a message. stream tells QPs and directions apart. */
uint64_t pattern_seed(uint32_t stream, uint64_t message);

/* The seed of the rest of a message, from an offset that is a multiple of 8. */
uint64_t pattern_skip(uint64_t seed, size_t offset);

void pattern_fill(uint8_t *data, size_t length, uint64_t seed);

/* The offset of the first byte that is wrong, or length. */
size_t pattern_compare(const uint8_t *data, size_t length, uint64_t seed);

#endif
