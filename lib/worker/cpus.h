/* SPDX-License-Identifier: BSD-3-Clause */
/* Where dedicated workers run. */
#ifndef DPV_WORKER_CPUS_H
#define DPV_WORKER_CPUS_H

#include <sched.h>

/*
 * Give each of count workers one of the CPUs allowed: first those that are near, and the highest
 * first, as systems favour the lowest for their own work. If they run out, workers share.
 */
void cpus_deal(const cpu_set_t *allowed, const cpu_set_t *near, int *cpus, unsigned int count);

/* Do so for a NUMA node, or -1. An empty set allows the caller's CPUs. Returns 0 or fail(). */
int cpus_choose(const cpu_set_t *named, int numa_node, int *cpus, unsigned int count);

#endif
