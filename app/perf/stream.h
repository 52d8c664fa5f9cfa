/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping every lane as full as it may be: dpv bw, and the responder of one-sided latency. */
#ifndef DPV_APP_PERF_STREAM_H
#define DPV_APP_PERF_STREAM_H

#include "perf/run.h"

/* Post the phase's requests, and return when the last has completed. */
int stream_requests(struct run *run);

/* Poll once, and do what the completions call for. */
int stream_step(struct run *run);

/* Post nothing more, and wait until the peer has served, or given up, all that was posted. */
int stream_settle(struct run *run);

#endif
