/* SPDX-License-Identifier: BSD-3-Clause */
#include "nic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "attach.h"
#include "dice.h"
#include "link/link.h"
#include "network.h"
#include "packet.h"
#include "signalling.h"
#include "tally.h"
#include "trace.h"

enum {
	/* Few enough that a slow leak runs into the limit. */
	MAX_LOANS = 8 * LINK_BURST,
	JUNK = 0xdb,
};

/*
 * A buffer that the device holds. Each is an allocation of its own, of the exact size, so that
 * ASan sees any use beyond its end or after its return.
 */
struct loan {
	uint8_t *data; /* NULL if the slot is free. */
	uintptr_t serial;
	uint32_t size;
	bool reserved;
	bool observed;
};

struct nic {
	struct link link;
	struct network *network;
	struct tap tap;
	uint32_t host;
	uint32_t reserved; /* How many of the loans are. */
	uintptr_t serial;
	struct loan loans[MAX_LOANS];
};

static struct nic *nic_of(struct link *link, unsigned int count)
{
	struct nic *nic = (struct nic *)link;

	EXPECT(count <= LINK_BURST, "h%u: %u frames in one call to the link", nic->host, count);
	return nic;
}

static struct frame lend(struct nic *nic, uint32_t size, bool reserved)
{
	uint8_t *data = malloc(size ? size : 1);

	EXPECT(data, "out of memory");
	for (int tries = 0; tries < MAX_LOANS; tries++) {
		struct loan *loan = &nic->loans[++nic->serial % MAX_LOANS];

		if (loan->data)
			continue;
		*loan = (struct loan){ data, nic->serial, size, reserved, false };
		nic->reserved += reserved;
		return (struct frame){ .data = data,
				       .handle = (void *)loan->serial,
				       .len = reserved ? 0 : size };
	}
	sim_fail("h%u: the device hoards %d frame buffers", nic->host, MAX_LOANS);
}

static struct loan *loan_of(struct nic *nic, const struct frame *frame)
{
	struct loan *loan = &nic->loans[(uintptr_t)frame->handle % MAX_LOANS];

	EXPECT(loan->data && loan->serial == (uintptr_t)frame->handle && loan->data == frame->data,
	       "h%u: the device passed a frame that it does not hold", nic->host);
	return loan;
}

static void take_back(struct nic *nic, struct loan *loan)
{
	nic->reserved -= loan->reserved;
	/* Without ASan, a late read then shows as wrong data. */
	explicit_bzero(loan->data, loan->size);
	free(loan->data);
	loan->data = NULL;
}

/* How many of count frames the link can manage just now. */
static unsigned int ration(struct nic *nic, unsigned int count, enum outage outage, double shortage,
			   const char *name)
{
	if (!count || network_suffers(nic->network, nic->host, outage))
		return 0;
	if (!chance(shortage))
		return count;
	tally(name);
	return draw_scale(0, count - 1);
}

static unsigned int nic_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct nic *nic = nic_of(link, max);
	struct parcel *parcel;
	unsigned int count = 0;
	bool more = true;

	while (more && count < max && (parcel = network_receive(nic->network, nic->host))) {
		if (!parcel->corrupt)
			more = nic->tap.arrival(nic->tap.context, nic->host, parcel->bytes,
						parcel->length);
		frames[count] = lend(nic, parcel->length, false);
		memcpy(frames[count++].data, parcel->bytes, parcel->length);
		free(parcel);
	}
	return count;
}

static unsigned int nic_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	struct nic *nic = nic_of(link, count);

	if (nic->network->scenario->few_buffers && count > LINK_BURST - nic->reserved)
		count = LINK_BURST - nic->reserved;
	count = ration(nic, count, OUTAGE_DROUGHT, nic->network->scenario->faults.short_reserve,
		       "short reserve");
	for (unsigned int i = 0; i < count; i++) {
		frames[i] = lend(nic, FRAME_ROOM, true);
		memset(frames[i].data, JUNK, FRAME_ROOM);
	}
	return count;
}

/* A frame is judged when it is first offered, since a full ring may hold it past its time. */
static void inspect(struct nic *nic, const struct frame *frame)
{
	const struct scenario *scenario = nic->network->scenario;
	struct loan *loan = loan_of(nic, frame);

	EXPECT(loan->reserved, "h%u: the device sent a frame that it did not reserve", nic->host);
	EXPECT(frame->len >= ETHER_LEN && frame->len <= ETHER_LEN + nic->link.info.mtu,
	       "h%u: a frame of %u bytes does not fit the link", nic->host, frame->len);
	if (loan->observed)
		return;
	loan->observed = true;
	if (packet_is_raw(frame->data))
		EXPECT(scenario->has_raw_frames, "h%u: a frame of an unknown protocol", nic->host);
	else if (packet_is_ip(frame->data) && !packet_is_roce(frame->data))
		signalling_check(scenario, machine_of(scenario, nic->host), frame->data,
				 frame->len);
	nic->tap.departure(nic->tap.context, nic->host, frame->data, frame->len);
}

/* More frames may wait behind those just refused. Their Ethertype shows that they are built. */
static void inspect_waiting(struct nic *nic)
{
	const uint8_t *waiting[MAX_LOANS];
	uint32_t count = 0;

	for (struct loan *loan = nic->loans; loan < nic->loans + MAX_LOANS; loan++) {
		if (!loan->data || !loan->reserved || loan->observed ||
		    loan->data[ETHER_LEN - 1] == JUNK)
			continue;
		loan->observed = true;
		waiting[count++] = loan->data;
	}
	nic->tap.waiting(nic->tap.context, nic->host, waiting, count);
}

static unsigned int nic_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct nic *nic = nic_of(link, count);
	unsigned int taken = ration(nic, count, OUTAGE_JAM,
				    nic->network->scenario->faults.short_send, "short send");

	for (unsigned int i = 0; i < count; i++) {
		inspect(nic, &frames[i]);
		if (i >= taken)
			continue;
		network_send(nic->network, nic->host, frames[i].data, frames[i].len);
		take_back(nic, loan_of(nic, &frames[i]));
	}
	if (taken < count && count == LINK_BURST && nic->tap.waiting)
		inspect_waiting(nic);
	return taken;
}

static void nic_release(struct link *link, const struct frame *frames, unsigned int count)
{
	struct nic *nic = nic_of(link, count);

	for (unsigned int i = 0; i < count; i++)
		take_back(nic, loan_of(nic, &frames[i]));
}

static uint64_t nic_maintain(struct link *link, uint64_t now)
{
	EXPECT(now == sim_now, "h%u: the device is not on virtual time", nic_of(link, 0)->host);
	return NEVER;
}

static bool nic_is_up(struct link *link)
{
	(void)link;
	return true;
}

static int nic_close(struct link *link)
{
	struct nic *nic = nic_of(link, 0);

	for (int i = 0; i < MAX_LOANS; i++)
		EXPECT(!nic->loans[i].data, "h%u: the device leaked a frame buffer", nic->host);
	free(nic);
	tally("link closed");
	return 0;
}

static const struct link_ops nic_ops = {
	.receive = nic_receive,
	.reserve = nic_reserve,
	.send = nic_send,
	.release = nic_release,
	.maintain = nic_maintain,
	.is_up = nic_is_up,
	.close = nic_close,
};

/* The driver brings the news itself. */
static void fabric_refresh(struct fabric *fabric)
{
	(void)fabric;
}

static struct fabric *join_fabric(struct port *port, uint32_t process)
{
	static const struct fabric_ops ops = { .refresh = fabric_refresh };

	port->vacant = false;
	port->fabric = (struct fabric){ .ops = &ops, .slot = slot_of(process), .id = 1 };
	return &port->fabric;
}

/* Closing the link frees it. */
static struct link *nic_open(struct network *network, uint32_t host, const struct tap *tap)
{
	struct nic *nic = sim_alloc(1, sizeof(*nic));

	nic->network = network;
	nic->tap = *tap;
	nic->host = host;
	nic->link.ops = &nic_ops;
	nic->link.info = (struct link_info){
		.driver = "sim",
		.mtu = DPV_MTU_BYTES(network->scenario->max_mtu) + ROCE_OVERHEAD,
		.numa_node = -1,
		.wait_fd = LINK_POLL_ONLY,
		.loops_back = true,
	};
	snprintf(nic->link.info.name, sizeof(nic->link.info.name), "sim%u", host);
	host_mac(machine_of(network->scenario, host), nic->link.info.mac);
	if (host < network->scenario->processes) {
		nic->link.info.mtu = MAX_LINK_MTU;
		nic->link.info.fabric = join_fabric(&network->ports[host], host);
	}
	return &nic->link;
}

struct dpv_device *nic_open_device(struct network *network, uint32_t host, const struct tap *tap)
{
	union dpv_gid gid = host_gid(network->scenario, host);
	struct dpv_device *device = attach_device(nic_open(network, host, tap), &gid);

	MUST(device);
	tally("link opened");
	for (uint32_t other = 0; other < network->scenario->hosts; other++) {
		uint8_t mac[MAC_LEN];

		gid = host_gid(network->scenario, other);
		mac_for(&gid, mac);
		if (!same_gid(gid, host_gid(network->scenario, host)) &&
		    !network->scenario->uses_arp)
			MUST(!dpv_set_neighbour(device, &gid, mac));
	}
	return device;
}
