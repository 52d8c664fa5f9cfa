/* SPDX-License-Identifier: BSD-3-Clause */
/* The server as a child process. */
#ifndef DPV_APP_PERF_PEER_H
#define DPV_APP_PERF_PEER_H

#include <sys/types.h>

#include "perf/end.h"

/* Start it, and give our side of its channel. No device may be open yet: EAL cannot fork. */
pid_t peer_start(struct end_config *config, enum test_kind kind, struct channel *channel);

/* Wait until it has gone, by force if need be. It is a failure if it did not end well. */
int peer_finish(pid_t pid, struct channel *channel);

#endif
