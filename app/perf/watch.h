/* SPDX-License-Identifier: BSD-3-Clause */
/* The slow path between polls: the clock, signals, the peer's health and the progress line. */
#ifndef DPV_APP_PERF_WATCH_H
#define DPV_APP_PERF_WATCH_H

#include "perf/run.h"

/* Due when run->polls_left runs out. */
int watch(struct run *run);

/* The same during long work that does not poll, which keeps the transport going too. */
int watch_while_busy(struct run *run);

/* Take what the peer has said, without waiting. */
int watch_peer(struct run *run);

/* Sleep for a while, or until the peer speaks. */
int watch_asleep(struct run *run);

#endif
