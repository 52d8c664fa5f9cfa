/* SPDX-License-Identifier: BSD-3-Clause */
/* The IP addresses of a test's two ends. */
#ifndef DPV_APP_PERF_ADDRESSES_H
#define DPV_APP_PERF_ADDRESSES_H

#include "perf/wiring.h"

/* The client takes --ip, and the server the next host of its subnet and VLAN. Returns 0 or -1. */
int addresses_give(struct end_config ends[SIDES]);

#endif
