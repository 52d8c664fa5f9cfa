/* SPDX-License-Identifier: BSD-3-Clause */
/* How two hosts find each other, and agree that they can run a test. */
#ifndef DPV_APP_PERF_MEETING_H
#define DPV_APP_PERF_MEETING_H

#include "perf/end.h"

/* Connect an open end's channel: a server waits for a client that suits it, and a client calls. */
int meet(struct end *end, const struct options *options);

#endif
