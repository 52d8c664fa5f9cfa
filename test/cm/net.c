/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "side.h"
#include "verbs/device.h"
#include "wire/packet.h"

enum { MAX_IN_FLIGHT = 4096, MAX_DELAY_MS = 100 };

struct net net;

static struct port {
	struct link link;
	unsigned int count;
	struct parcel {
		struct frame frame;
		uint64_t due;
	} parcels[MAX_IN_FLIGHT];
} ports[HOSTS];

static struct frame new_frame(void)
{
	net.buffers++;
	return (struct frame){ .data = malloc(FRAME_ROOM) };
}

static unsigned int reserve(struct link *link, struct frame *frames, unsigned int count)
{
	(void)link;
	for (unsigned int i = 0; i < count; i++)
		frames[i] = new_frame();
	return count;
}

static void release(struct link *link, const struct frame *frames, unsigned int count)
{
	(void)link;
	for (unsigned int i = 0; i < count; i++)
		free(frames[i].data);
	net.buffers -= count;
}

static unsigned int receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct port *port = (struct port *)link;
	unsigned int taken = 0, kept = 0;

	for (unsigned int i = 0; i < port->count; i++) {
		if (taken < max && port->parcels[i].due <= net.now)
			frames[taken++] = port->parcels[i].frame;
		else
			port->parcels[kept++] = port->parcels[i];
	}
	port->count = kept;
	return taken;
}

static void deliver(struct port *to, const struct frame *frame, uint64_t due)
{
	struct frame copy = new_frame();

	if (to->count == MAX_IN_FLIGHT)
		cr_assert_fail("the wire is flooded");
	if (!due && prng_chance(&net.prng, net.chaos))
		due = net.now + prng_below(&net.prng, MAX_DELAY_MS) * MSEC;
	copy.len = frame->len;
	memcpy(copy.data, frame->data, frame->len);
	to->parcels[to->count++] = (struct parcel){ copy, due };
}

static void carry(struct port *to, const struct frame *frame)
{
	struct cm_message message = { 0 };
	struct packet packet;
	struct harm *harm;

	if (packet_parse(frame, &packet) == FRAME_ROCE && packet.dest_qp == GSI_QP)
		cm_message_parse(packet.payload, &message);
	harm = &net.harm[message.attribute];
	net.sent[message.attribute]++;
	if (harm->drops) {
		harm->drops--;
		return;
	}
	if (harm->doubles || prng_chance(&net.prng, net.chaos))
		deliver(to, frame, 0);
	if (!prng_chance(&net.prng, net.chaos))
		deliver(to, frame, harm->holds ? NEVER : 0);
	harm->holds -= harm->holds > 0;
}

static unsigned int transmit(struct link *link, const struct frame *frames, unsigned int count)
{
	int other = link == &ports[CLIENT].link ? SERVER : CLIENT;

	for (unsigned int i = 0; i < count && net.hosts[other].device; i++)
		carry(&ports[other], &frames[i]);
	release(link, frames, count);
	return count;
}

static bool is_up(struct link *link)
{
	return link;
}

static int close_port(struct link *link)
{
	struct port *port = (struct port *)link;

	while (port->count)
		release(link, &port->parcels[--port->count].frame, 1);
	return 0;
}

void net_start(int host, uint32_t mtu)
{
	static const char *const ips[] = { "192.0.2.1,2001:db8::1", "192.0.2.2,2001:db8::2" };
	static const struct link_ops ops = { .receive = receive,
					     .reserve = reserve,
					     .send = transmit,
					     .release = release,
					     .maintain = link_maintain_nothing,
					     .is_up = is_up,
					     .close = close_port };
	const struct dpv_device_config config = { .ip = ips[host],
						  .progress = DPV_PROGRESS_CALLER,
						  .log = "error" };

	ports[host].link =
		(struct link){ .ops = &ops,
			       .info = { .mac = { 2, 0, 0, 0, 0, host + 1 },
					 .mtu = mtu,
					 .numa_node = -1,
					 .wait_fd = LINK_POLL_ONLY,
					 .fabric = host == SERVER ? net.fabric : NULL } };
	node_open(&net.hosts[host], device_open_link(&ports[host].link, &config, &net.now), true);
}

void net_stop(int host)
{
	node_close(&net.hosts[host]);
}

void net_open(void)
{
	net = (struct net){ .now = SEC };
	net_start(CLIENT, MAX_LINK_MTU);
	net_start(SERVER, MAX_LINK_MTU);
}

void net_close(void)
{
	net_stop(CLIENT);
	net_stop(SERVER);
	cr_assert_eq(net.buffers, 0);
}

void net_run(unsigned int milliseconds)
{
	for (unsigned int i = 0; i <= milliseconds; i++) {
		net.now += i ? MSEC : 0;
		while (dpv_progress(client->device) + dpv_progress(server->device))
			;
	}
}

void net_inject(const struct frame *frame)
{
	deliver(&ports[SERVER], frame, 0);
}

void net_release(void)
{
	for (int host = 0; host < HOSTS; host++)
		for (unsigned int i = 0; i < ports[host].count; i++)
			ports[host].parcels[i].due = 0;
	net_run(0);
}
