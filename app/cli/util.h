/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef DPV_APP_CLI_UTIL_H
#define DPV_APP_CLI_UTIL_H

#include <stdint.h>
#include <stdio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define unlikely(x)       __builtin_expect(!!(x), 0)

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

static inline uint64_t min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
	return min(max(value, low), high);
}

enum { MAC_STRLEN = sizeof("02:00:00:00:00:01") };

static inline void format_mac(const uint8_t mac[6], char text[MAC_STRLEN])
{
	snprintf(text, MAC_STRLEN, "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2], mac[3],
		 mac[4], mac[5]);
}

#endif
