/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/wiring.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <dpvtext/number.h>

#include "cli/clock.h"
#include "cli/failure.h"
#include "cli/parse.h"
#include "cli/util.h"
#include "perf/addresses.h"
#include "perf/netns.h"

#define BRIDGE   "dpvbr"
#define VETH_MTU 4200

static const char *const interfaces[SIDES] = { "dpv0", "dpv1" };

static void name_port(struct end_config *end, uint64_t unique)
{
	if (end->link == LINK_NULL)
		return;
	if (end->link == LINK_MEMIF)
		snprintf(end->port, sizeof(end->port), "net_memif0,role=%s,socket=dpv-%d-%" PRIx64,
			 end->side == SERVER ? "server" : "client", getpid(), unique);
	else if (end->link == LINK_HOST)
		snprintf(end->port, sizeof(end->port), "host,name=dpv-%d-%" PRIx64, getpid(),
			 unique);
	else
		snprintf(end->port, sizeof(end->port), "%s%s",
			 end->link == LINK_TAP ? "net_tap0,iface=" : "", interfaces[end->side]);
	end->device.port = end->port;
}

/* The last seed in a list of faults. The library judges the list. */
static uint64_t seed_of(const char *faults)
{
	uint64_t seed = 1, given;

	for (struct word rest = word_of(faults); rest.text;) {
		struct word value = word_cut(&rest, ','), name = word_cut(&value, '=');

		if (word_is(name, "seed") && value.text && read_count(value, &given) == WHOLE_OK)
			seed = given;
	}
	return seed;
}

/* With one seed, both ends would harm their frames in step. */
static int give_seed(struct end_config *end)
{
	const char *faults = end->device.faults;
	int length;

	if (!faults)
		return 0;
	length = snprintf(end->faults, sizeof(end->faults), "%s,seed=%" PRIu64, faults,
			  seed_of(faults) + end->side);
	end->device.faults = end->faults;
	return length < (int)sizeof(end->faults) ? 0 : fail_usage("--faults is too long");
}

/* The CPU at a place in a set, counting round and round. */
static int nth_cpu(const cpu_set_t *cpus, int place)
{
	int cpu = -1;

	for (int left = place % CPU_COUNT(cpus); left >= 0; left -= CPU_ISSET(cpu, cpus) != 0)
		cpu++;
	return cpu;
}

/* A lone worker that has no CPU to itself shares that of its own end. */
static int default_worker_cpu(const struct end_config *end, const cpu_set_t *allowed, int place)
{
	bool spare = CPU_COUNT(allowed) > place;

	if (end->device.workers > 1 || (end->device.progress == DPV_PROGRESS_DEDICATED && spare))
		return nth_cpu(allowed, place);
	return end->cpu;
}

/* The ends take CPUs in turn, from those named or else from those after their own. */
static void give_worker_cpus(struct end_config *end, const cpu_set_t *allowed,
			     const cpu_set_t *named, cpu_set_t *taken)
{
	int ends = end->link == LINK_NULL ? 1 : SIDES;
	char *text = end->cpus;

	if (!end->device.workers && named && end->device.progress == DPV_PROGRESS_DEDICATED)
		end->device.workers = min(CPU_COUNT(named) / ends, MAX_WORKERS);
	end->device.workers = max(end->device.workers, 1);
	for (int i = 0; i < (int)end->device.workers; i++) {
		int place = i * ends + (int)end->side;
		int cpu = named ? nth_cpu(named, place)
				: default_worker_cpu(end, allowed, ends + place);

		text += sprintf(text, "%s%d", i ? "," : "", cpu);
		if ((int)end->side < ends)
			CPU_SET(cpu, taken);
	}
	end->device.cpus = end->cpus;
}

/* Keep the posting threads off the CPUs that were named for dedicated workers, if we can. */
static void leave_to_workers(cpu_set_t *allowed, const cpu_set_t *named)
{
	cpu_set_t both, rest;

	CPU_AND(&both, allowed, named);
	CPU_XOR(&rest, allowed, &both);
	if (CPU_COUNT(&rest))
		*allowed = rest;
}

static int give_cpus(struct end_config ends[SIDES])
{
	bool dedicated = ends[CLIENT].device.progress == DPV_PROGRESS_DEDICATED;
	const char *list = ends[CLIENT].device.cpus;
	cpu_set_t allowed, named, taken = { 0 };

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return fail_errno("tell which CPUs are allowed");
	if (list && parse_cpus("--cpus", list, &named))
		return -1;
	if (list && dedicated)
		leave_to_workers(&allowed, &named);
	for (enum side side = CLIENT; side < SIDES; side++) {
		ends[side].cpu = nth_cpu(&allowed, side);
		give_worker_cpus(&ends[side], &allowed, list ? &named : NULL, &taken);
	}
	for (struct end_config *end = ends; end < ends + SIDES; end++)
		end->crowded =
			CPU_COUNT(&allowed) == 1 || (dedicated && CPU_ISSET(end->cpu, &taken));
	return 0;
}

static int make_link(enum link_kind link)
{
	if (link != LINK_TAP && link != LINK_AF_PACKET)
		return 0;
	if (netns_enter())
		return -1;
	if (link == LINK_TAP)
		return netns_add_bridge(BRIDGE);
	return netns_add_veth(interfaces[CLIENT], interfaces[SERVER], VETH_MTU);
}

int wiring_prepare(const struct options *options, struct end_config ends[SIDES])
{
	/* The process ID is not enough: containers may share a network namespace. */
	uint64_t unique = clock_ns();

	for (enum side side = CLIENT; side < SIDES; side++) {
		ends[side] = (struct end_config){ .side = side,
						  .link = options->link,
						  .device = options->common.device };
		name_port(&ends[side], unique);
		if (give_seed(&ends[side]))
			return -1;
	}
	/* The ends of a host link are one device, with one address. */
	if ((options->link != LINK_HOST && addresses_give(ends)) || give_cpus(ends))
		return -1;
	return make_link(options->link);
}

int wiring_prepare_remote(const struct options *options, struct end_config *end)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return fail_errno("tell which CPUs are allowed");
	*end = (struct end_config){ .side = options->server ? SERVER : CLIENT,
				    .link = LINK_REMOTE,
				    .device = options->common.device };
	end->crowded = end->device.progress == DPV_PROGRESS_DEDICATED && CPU_COUNT(&allowed) == 1;
	return give_seed(end);
}

int wiring_plug_in(const struct end_config *end)
{
	return end->link == LINK_TAP ? netns_join_bridge(interfaces[end->side], BRIDGE) : 0;
}
