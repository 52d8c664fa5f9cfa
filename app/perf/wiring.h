/* SPDX-License-Identifier: BSD-3-Clause */
/* From one command line to two ends on one machine: their link, addresses, seeds and CPUs. */
#ifndef DPV_APP_PERF_WIRING_H
#define DPV_APP_PERF_WIRING_H

#include "perf/options.h"

struct end_config {
	enum side side;
	enum link_kind link;
	struct dpv_device_config device; /* Points into the strings below. */
	union dpv_gid peer_gid;
	int cpu;      /* For the thread that posts and polls. */
	bool crowded; /* Another thread spins on that CPU. */
	char ip[DPV_GID_STRLEN + sizeof("/126@4094")];
	char port[96], cpus[6 * MAX_WORKERS], faults[256];
};

/* Also makes whatever the link needs beforehand, which may be a new network namespace. */
int wiring_prepare(const struct options *options, struct end_config ends[SIDES]);

/* The one end that we run of a test between hosts. Its flags are taken as they are. */
int wiring_prepare_remote(const struct options *options, struct end_config *end);

/* Connect an end whose device is now open. */
int wiring_plug_in(const struct end_config *end);

#endif
