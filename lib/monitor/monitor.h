/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How others see into a running process: `dpv top` by a socket of ours, and any client of DPDK's
 * telemetry. Their threads visit the devices between steps.
 */
#ifndef DPV_MONITOR_MONITOR_H
#define DPV_MONITOR_MONITOR_H

#include "worker/recorder.h"

/* A device, as the monitor knows it. */
struct subject {
	struct crew *crew; /* NULL unless it has been added. */
	struct recorder *recorder;
	uint32_t number; /* Counts the process's devices from 0, and is not used again. */
	TAILQ_ENTRY(subject) entry;
};

/* A device works without the monitor, so a failure is only logged. */
void monitor_add(struct subject *subject, struct crew *crew, struct recorder *recorder);

/* On return, nobody looks at it any more. */
void monitor_remove(struct subject *subject);

#endif
