/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef DPV_UTIL_SPAN_H
#define DPV_UTIL_SPAN_H

#include <stdint.h>

/* A run of bytes that has passed its checks. It is valid for the current step only. */
struct span {
	uint8_t *data;
	uint32_t len;
};

#endif
