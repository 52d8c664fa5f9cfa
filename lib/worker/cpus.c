/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker/cpus.h"

#include <errno.h>
#include <numa.h>
#include <stdbool.h>
#include <string.h>

#include "util/error.h"
#include "util/log.h"

void cpus_deal(const cpu_set_t *allowed, const cpu_set_t *near, int *cpus, unsigned int count)
{
	unsigned int dealt = 0;

	for (bool wants_near = true; dealt < count; wants_near = !wants_near)
		for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && dealt < count; cpu--)
			if (CPU_ISSET(cpu, allowed) && !!CPU_ISSET(cpu, near) == wants_near)
				cpus[dealt++] = cpu;
}

int cpus_choose(const cpu_set_t *named, int numa_node, int *cpus, unsigned int count)
{
	bool has_numa = numa_node >= 0 && numa_available() >= 0;
	cpu_set_t allowed = *named, near;

	if (!CPU_COUNT(&allowed) && sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return fail(errno, "cannot tell which CPUs are allowed, so name them: %s",
			    strerror(errno));
	if ((unsigned int)CPU_COUNT(&allowed) < count)
		log_line(LEVEL_WARNING, "%u dedicated workers share %d CPUs, and will be slow",
			 count, CPU_COUNT(&allowed));
	CPU_ZERO(&near);
	for (int cpu = 0; has_numa && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && numa_node_of_cpu(cpu) == numa_node)
			CPU_SET(cpu, &near);
	cpus_deal(&allowed, &near, cpus, count);
	return 0;
}
