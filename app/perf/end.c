/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/end.h"

#include <sched.h>
#include <string.h>

#include "cli/clock.h"
#include "cli/interrupt.h"
#include "cli/util.h"

#define LINK_SECONDS 20
#define SPIN_NS      (2 * MILLISECOND)
#define MAX_COUNTERS 256

const uint8_t invented_mac[6] = { 0x02, 0, 0, 0, 0, 0x02 };

static int pin(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	return sched_setaffinity(0, sizeof(cpus), &cpus) ? fail_errno("move to a CPU") : 0;
}

/* 1 if the peer has spoken. */
static int wait_briefly(struct end *end, int milliseconds)
{
	if (interrupt_check())
		return -1;
	return channel_poll(&end->channel, dpv_progress(end->device) > 0 ? 0 : milliseconds);
}

static int wait_for_link(struct end *end)
{
	uint64_t deadline = clock_ns() + LINK_SECONDS * SECOND;

	while (clock_ns() < deadline) {
		if (dpv_query_port(end->device, &end->port))
			return fail_verb("query the port");
		end->mtu = end->port.active_mtu;
		if (end->port.state == DPV_PORT_ACTIVE)
			return 0;
		if (wait_briefly(end, 0) < 0)
			return -1;
		nanosleep(&(struct timespec){ .tv_nsec = MILLISECOND }, NULL);
	}
	return fail("the link did not come up in %d seconds", LINK_SECONDS);
}

/* Nobody would answer ARP, and then no request would even be sent. */
static int invent_neighbour(struct end *end)
{
	if (dpv_set_neighbour(end->device, &end->config->peer_gid, invented_mac))
		return fail_verb("add a neighbour");
	return 0;
}

int end_open(struct end *end)
{
	/* Before the device opens, so that its helper threads stay on this end's CPU too. */
	if (!end_is_remote(end) && pin(end->config->cpu))
		return -1;
	end->device = open_device(&end->config->device);
	if (!end->device)
		return -1;
	if (dpv_query_device(end->device, &end->limits))
		return fail_verb("query the device");
	end->pd = dpv_alloc_pd(end->device);
	if (!end->pd)
		return fail_verb("make a protection domain");
	/* A listener's link may come up only with its client, and at any time. */
	if (end_is_remote(end) && end->config->side == SERVER)
		return 0;
	if (wiring_plug_in(end->config) || wait_for_link(end))
		return -1;
	return end_is_alone(end) ? invent_neighbour(end) : 0;
}

int end_close(struct end *end)
{
	if (end->pd && dpv_dealloc_pd(end->pd))
		return fail_verb("free the protection domain");
	if (end->device && dpv_close_device(end->device))
		return fail_verb("close the device");
	return 0;
}

const char *end_link_name(const struct end *end)
{
	return end_is_remote(end) ? end->port.name : link_name(end->config->link);
}

/* Spin at first: an end that starts a test must not find the other still waking up. */
int end_receive(struct end *end, struct message *message)
{
	uint64_t sleep_from = end->config->crowded ? 0 : clock_ns() + SPIN_NS;
	int spoken;

	do
		spoken = wait_briefly(end, clock_ns() > sleep_from);
	while (!spoken);
	return spoken < 0 ? -1 : channel_receive(&end->channel, message);
}

int end_expect(struct end *end, enum message_type type, struct message *message)
{
	if (end_receive(end, message))
		return -1;
	if (message->type != type)
		return fail("the peer sent control message %u in place of %u", message->type, type);
	return 0;
}

int end_agree(struct end *end, enum message_type type)
{
	struct message message = { .type = type };

	if (end_is_alone(end))
		return 0;
	if (end->config->side == SERVER)
		return end_expect(end, type, &message) ? -1 : channel_send(&end->channel, &message);
	return channel_send(&end->channel, &message) ? -1 : end_expect(end, type, &message);
}

void end_give_way(struct end *end)
{
	/* An empty poll may well have moved frames, and then more are likely to be due. */
	if (end->limits.progress == DPV_PROGRESS_DEDICATED || !dpv_progress(end->device))
		sched_yield();
}

int end_count_retransmits(struct end *end, uint64_t *count)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int known = dpv_query_counters(end->device, counters, MAX_COUNTERS);

	if (known < 0)
		return fail_verb("read the counters");
	for (size_t i = 0; i < min(known, MAX_COUNTERS); i++) {
		if (!strcmp(counters[i].name, "retransmits")) {
			*count = counters[i].value;
			return 0;
		}
	}
	return fail("the device does not count retransmits");
}
