/* SPDX-License-Identifier: BSD-3-Clause */
/* The blocks of a pcapng file with one Ethernet interface, in this machine's byte order. */
#ifndef DPV_LINK_PCAPNG_H
#define DPV_LINK_PCAPNG_H

#include "link/link.h"

enum {
	PCAPNG_SNAP_LEN = 8192,
	/* The most that either function below writes. */
	PCAPNG_MAX_BLOCK = PCAPNG_SNAP_LEN + 64,
};

enum pcapng_direction { PCAPNG_INBOUND = 1, PCAPNG_OUTBOUND = 2 };

/* Each writes at out, and returns the end of what it wrote. */
uint8_t *pcapng_put_header(uint8_t *out, const struct link_info *info);
uint8_t *pcapng_put_frame(uint8_t *out, const struct frame *frame, enum pcapng_direction direction,
			  uint64_t unix_ns);

#endif
