/* SPDX-License-Identifier: BSD-3-Clause */
#include "network.h"

#include <stdlib.h>
#include <string.h>

#include "dice.h"
#include "packet.h"
#include "tally.h"
#include "trace.h"

enum {
	MIN_FRAME = 60,
	MAX_BURST = 16,
	/* A burst also ends with time, or it could eat every retry of a lone packet. */
	BURST_NS = 50 * USEC,
};

void network_init(struct network *network, const struct scenario *scenario)
{
	*network = (struct network){ .scenario = scenario };
	for (uint32_t host = 0; host < MAX_PORTS; host++)
		TAILQ_INIT(&network->ports[host].inbound);
}

void port_empty(struct port *port)
{
	struct parcel *parcel = TAILQ_FIRST(&port->inbound);

	while (parcel) {
		struct parcel *next = TAILQ_NEXT(parcel, entry);

		free(parcel);
		parcel = next;
	}
	TAILQ_INIT(&port->inbound);
}

void network_free(struct network *network)
{
	for (uint32_t host = 0; host < MAX_PORTS; host++)
		port_empty(&network->ports[host]);
}

static void note(const char *fault, uint32_t host)
{
	tally(fault);
	trace("h%u   %s", host, fault);
}

static bool strikes(double probability, const char *fault, uint32_t host)
{
	if (!chance(probability))
		return false;
	note(fault, host);
	return true;
}

bool network_suffers(const struct network *network, uint32_t host, enum outage outage)
{
	return sim_now < network->ports[host].outage_end[outage];
}

static void start_outage(struct network *network)
{
	static const char *const names[OUTAGES] = { "blackout", "jam", "drought", "stall" };
	uint32_t host = draw(0, network->scenario->hosts - 1);
	enum outage outage = draw(0, OUTAGES - 1);
	uint32_t longest = network->scenario->faults.max_outage_ns;

	network->outages++;
	network->ports[host].outage_end[outage] =
		sim_now + (chance(0.5) ? draw(1, longest) : draw_scale(1, longest));
	note(names[outage], host);
}

/* Trouble comes with traffic and not with time, most of which passes in idle waits. */
static void start_trouble(struct network *network, uint32_t from)
{
	const struct faults *faults = &network->scenario->faults;

	if (++network->frames == faults->fatal_frame) {
		network->dead = true;
		note("network death", from);
	}
	if (network->outages < faults->max_outages && chance(faults->outage))
		start_outage(network);
	if (strikes(faults->burst, "burst", from)) {
		network->ports[from].burst_left = draw(2, MAX_BURST);
		network->ports[from].burst_end = sim_now + BURST_NS;
	}
}

static bool is_lost(struct network *network, uint32_t from)
{
	struct port *port = &network->ports[from];

	if (network->dead || port->unplugged || network_suffers(network, from, OUTAGE_BLACKOUT))
		return true;
	if (port->burst_left && sim_now < port->burst_end) {
		port->burst_left--;
		return true;
	}
	return strikes(network->scenario->faults.drop, "drop", from);
}

static void corrupt(struct parcel *parcel, uint32_t length)
{
	uint32_t at;

	parcel->corrupt = true;
	if (chance(0.2)) {
		parcel->length = draw_scale(0, length - 1);
		return;
	}
	do
		at = draw_scale(0, length - 1);
	while (!packet_protects(parcel->bytes, at));
	parcel->bytes[at] ^= 1 << draw(0, 7);
}

static void enqueue(struct port *port, struct parcel *parcel)
{
	struct parcel *before = TAILQ_LAST(&port->inbound, parcel_queue);

	while (before && before->due > parcel->due)
		before = TAILQ_PREV(before, parcel_queue, entry);
	if (before)
		TAILQ_INSERT_AFTER(&port->inbound, before, parcel, entry);
	else
		TAILQ_INSERT_HEAD(&port->inbound, parcel, entry);
}

static void carry(struct network *network, uint32_t from, uint32_t to, const uint8_t *bytes,
		  uint32_t length, bool lags)
{
	const struct scenario *scenario = network->scenario;
	struct port *port = &network->ports[to];
	uint32_t padded = length < MIN_FRAME ? MIN_FRAME : length;
	struct parcel *parcel = sim_alloc(1, sizeof(*parcel) + padded);
	uint64_t due = sim_now + scenario->latency_ns + draw(0, scenario->jitter_ns);

	if (due > port->last_due)
		port->last_due = due;
	parcel->due = port->last_due + (lags ? draw_scale(0, scenario->faults.max_lag_ns) : 0);
	parcel->length = padded;
	parcel->from = from;
	memcpy(parcel->bytes, bytes, length);
	/* Only RoCE is damaged. The rest rely on Ethernet's checksum to drop such a frame. */
	if (packet_is_raw(bytes) &&
	    strikes(scenario->faults.corrupt, "bad Ethernet checksum", to)) {
		free(parcel);
		return;
	}
	if (packet_is_roce(bytes) && strikes(scenario->faults.corrupt, "corrupt", to))
		corrupt(parcel, length);
	enqueue(port, parcel);
}

/* As on the host link, what a process sends to a slot that is vacant comes back to be refused. */
static bool is_steered(const struct network *network, const uint8_t *bytes, uint32_t from,
		       uint32_t to)
{
	uint32_t slot = packet_bth(bytes)[5] >> 2, processes = network->scenario->processes;

	for (uint32_t owner = 0; from < processes && owner < processes; owner++)
		if (slot == slot_of(owner) && network->ports[owner].vacant)
			return to == from && packet_bth(bytes)[0] >= FIRST_RELAY_OPCODE;
	return slot == slot_of(to);
}

static bool is_addressed(const struct network *network, const uint8_t *bytes, uint32_t from,
			 uint32_t to)
{
	uint8_t mac[MAC_LEN];

	host_mac(machine_of(network->scenario, to), mac);
	if (to < network->scenario->processes && packet_is_roce(bytes) &&
	    !is_steered(network, bytes, from, to))
		return false;
	if (!(bytes[0] & 1))
		return !memcmp(bytes, mac, MAC_LEN);
	/* Some links hand a group's datagram back to its sender. */
	return to != from || (packet_is_roce(bytes) && strikes(0.3, "echo", to));
}

void network_send(struct network *network, uint32_t from, const uint8_t *bytes, uint32_t length)
{
	const struct faults *faults = &network->scenario->faults;

	start_trouble(network, from);
	if (is_lost(network, from))
		return;
	for (uint32_t to = 0; to < network->scenario->hosts; to++) {
		if (network->ports[to].unplugged || !is_addressed(network, bytes, from, to))
			continue;
		carry(network, from, to, bytes, length, strikes(faults->reorder, "reorder", to));
		if (strikes(faults->duplicate, "duplicate", to))
			carry(network, from, to, bytes, length, true);
	}
}

struct parcel *network_receive(struct network *network, uint32_t host)
{
	struct parcel_queue *inbound = &network->ports[host].inbound;
	struct parcel *parcel = TAILQ_FIRST(inbound);

	if (!parcel || parcel->due > sim_now || network->paused)
		return NULL;
	TAILQ_REMOVE(inbound, parcel, entry);
	return parcel;
}

uint64_t network_next_due(const struct network *network)
{
	uint64_t next = NEVER;

	for (uint32_t host = 0; host < network->scenario->hosts; host++) {
		const struct port *port = &network->ports[host];
		const struct parcel *parcel = TAILQ_FIRST(&port->inbound);
		uint64_t due = port->outage_end[OUTAGE_STALL];

		if (!parcel)
			continue;
		if (parcel->due > due)
			due = parcel->due;
		if (due < next)
			next = due;
	}
	return next;
}

void network_advance_clock(const struct network *network)
{
	uint64_t step = draw(1, network->scenario->max_step_ns);
	uint64_t leap = sim_now + step + (sim_now - trace_latest()) / 8;
	uint64_t due = network_next_due(network);

	if (due < leap)
		leap = due;
	sim_now = leap > sim_now + step ? leap : sim_now + step;
}
