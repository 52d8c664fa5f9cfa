/* SPDX-License-Identifier: BSD-3-Clause */
/* Trading offers with the peer, and making each lane's QPs ready to talk to its own. */
#ifndef DPV_APP_PERF_CONNECT_H
#define DPV_APP_PERF_CONNECT_H

#include "perf/run.h"

/* Gives the key of the peer's buffers. */
int connect_lanes(struct run *run, uint32_t *rkey);

#endif
