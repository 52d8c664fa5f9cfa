/* SPDX-License-Identifier: BSD-3-Clause */
/* What processes hold once each has sent a message to every other. */
#ifndef TEST_FIGURES_CENSUS_H
#define TEST_FIGURES_CENSUS_H

#include "port.h"

enum {
	/* Of every send queue, receive queue and SRQ. */
	QUEUE_DEPTH = 8,
	MESSAGE_BYTES = 64,
};

/* Totals over all processes. */
struct census {
	uint64_t qps;
	uint64_t srqs;
	uint64_t handles;
	uint64_t contexts; /* RD's EE contexts, XRC's stand-ins, or SRD's peers and sessions. */
	uint64_t bytes;    /* Of heap, for all of those. */
	uint64_t messages;
};

struct census take_census(enum dpv_qp_type type, uint32_t hosts, uint32_t per_host);

#endif
