/* SPDX-License-Identifier: BSD-3-Clause */
/* net_ring, which hands the sender's own mbufs to the receiver. */
#include "ethdev/port.h"

/* The driver's own rings hold twice this, and the pool has room for two sets of descriptors. */
enum { RING_DESCRIPTORS = 512, MAX_DRAIN_BURSTS = 4096 };

static int ring_prepare(struct devargs *args)
{
	return devargs_check_keys(args, "nodeaction");
}

static int ring_start(struct port *port, const struct devargs *args)
{
	const struct port_setup setup = {
		.descriptors = RING_DESCRIPTORS,
		.shares_mbufs = true,
		/* Other rings may be read by something that knows only the first. */
		.multi_queue = args->count == 0
	};
	int error = port_choose_mtu(port, MAX_LINK_MTU, MAX_LINK_MTU);

	/* A port from rte_eth_from_rings() has an argument, and may be wired in any way. */
	port->link.info.loops_back = args->count == 0;
	if (!error)
		error = port_configure(port, &setup);
	return error ? error : port_start(port);
}

/* Send waiting mbufs home, since their pool cannot be freed without them. */
static void drain(struct port *port)
{
	struct frame frames[LINK_BURST];

	for (; port && port->pool && port_is_up(&port->link); port = port_next_queue(port)) {
		unsigned int count = 1;

		for (int i = 0; count && i < MAX_DRAIN_BURSTS; i++) {
			count = port_receive(&port->link, frames, LINK_BURST);
			port_release(&port->link, frames, count);
		}
	}
}

/* The driver makes a ring for every queue that it could have, but frees only those in use. */
static void use_every_queue(const struct port *port)
{
	struct rte_eth_dev_info info;

	if (rte_eth_dev_info_get(port->id, &info) ||
	    rte_eth_dev_configure(port->id, info.max_rx_queues, 1, &(struct rte_eth_conf){ 0 }))
		return;
	for (uint16_t queue = 0; queue < info.max_rx_queues; queue++)
		rte_eth_rx_queue_setup(port->id, queue, 0, SOCKET_ID_ANY, NULL, port->pool);
}

static void ring_stop(struct port *port)
{
	if (port->pool)
		drain(port);
	port_stop(port);
	if (port->pool && !port->adopted)
		use_every_queue(port);
}

const struct pmd ring_pmd = {
	.driver = "net_ring",
	.port_size = sizeof(struct port),
	.prepare = ring_prepare,
	.start = ring_start,
	.stop = ring_stop,
};
