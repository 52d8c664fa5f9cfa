/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow path between polls: the clock, signals, the peer's health and the progress line. */
#ifndef DPV_APP_PERF_WATCH_H
#define DPV_APP_PERF_WATCH_H

#include "perf/run.h"

/* Polls for each reading of the clock. */
#define WATCH_INTERVAL 256

int watch(struct run *run);

/* The same during long work that does not poll, which keeps the transport going too. */
int watch_while_busy(struct run *run);

/* Sleep for a while, or until the peer speaks. */
int watch_asleep(struct run *run);

#endif
