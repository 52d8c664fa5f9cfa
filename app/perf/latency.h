/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv lat: one message at a time, on each lane in turn. */
#ifndef DPV_APP_PERF_LATENCY_H
#define DPV_APP_PERF_LATENCY_H

#include "perf/histogram.h"
#include "perf/run.h"

/* The client's side of a phase: add the time of each whole round trip to times. */
int latency_ping(struct run *run, struct histogram *times);

/* The server's side of a ping-pong: answer each message, until the client stops. */
int latency_pong(struct run *run);

#endif
