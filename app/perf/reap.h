/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking completions, and counting them to their lanes. */
#ifndef DPV_APP_PERF_REAP_H
#define DPV_APP_PERF_REAP_H

#include "perf/run.h"

/* Poll once, and return how many completions are now in run->wcs. Every loop waits in here. */
int reap(struct run *run);

/* Count the peer's next message on the lane, which has landed. */
int reap_arrival(struct run *run, struct lane *lane);

#endif
