/* SPDX-License-Identifier: BSD-3-Clause */
/* A NIC, or any other driver that means what it reports. */
#include <rte_bus.h>
#include <rte_dev.h>

#include "ethdev/port.h"
#include "util/log.h"

enum { NIC_DESCRIPTORS = 1024 };

struct generic {
	struct port port;
	struct link_counts counts;
	struct rte_eth_stats at_start; /* A port that we adopt has counted before. */
};

static uint32_t mtu_limit(const struct rte_eth_dev_info *info)
{
	return RTE_MIN((uint32_t)info->max_mtu,
		       info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
}

/* A port that came without a usable MAC has been given one, which its filter must let in. */
static void admit_our_mac(const struct port *port)
{
	struct rte_ether_addr ours, current;

	memcpy(ours.addr_bytes, port->link.info.mac, MAC_LEN);
	if (rte_eth_macaddr_get(port->id, &current) == 0 && rte_is_same_ether_addr(&ours, &current))
		return;
	if (rte_eth_dev_default_mac_addr_set(port->id, &ours))
		rte_eth_promiscuous_enable(port->id);
}

/*
 * Starting a NIC renegotiates its link, and programs give up on a port that is down. The driver
 * knows how long that can take.
 */
static void await_link(const struct port *port)
{
	struct rte_eth_link state;

	if (rte_eth_link_get(port->id, &state) == 0 && !state.link_status)
		log_line(LEVEL_INFO, "the port %s has no link yet", port->link.info.name);
}

/* The application may have reset the port's counts. */
static uint64_t since(uint64_t start, uint64_t now)
{
	return now >= start ? now - start : now;
}

static void read_drops(struct link_counts *counts)
{
	const struct generic *nic = container_of(counts, struct generic, counts);
	uint64_t *value = counts->counters.value;
	struct rte_eth_stats now;

	if (rte_eth_stats_get(nic->port.id, &now))
		return;
	value[COUNT_rx_missed] = since(nic->at_start.imissed, now.imissed);
	value[COUNT_rx_port_errors] = since(nic->at_start.ierrors, now.ierrors);
	value[COUNT_tx_port_errors] = since(nic->at_start.oerrors, now.oerrors);
}

/* Only a NIC's counts are of drops. A vdev's also have the frames that it refused for now. */
static void count_drops(struct generic *nic)
{
	rte_eth_stats_get(nic->port.id, &nic->at_start);
	nic->counts.refresh = read_drops;
	link_add_counts(&nic->port.link.info, &nic->counts);
}

static int generic_start(struct port *port, const struct devargs *args)
{
	struct port_setup setup = { .descriptors = NIC_DESCRIPTORS };
	struct rte_eth_dev_info info = { 0 };
	uint16_t mtu = RTE_ETHER_MTU;
	bool is_nic = rte_eth_dev_info_get(port->id, &info) == 0 &&
		      strcmp(rte_bus_name(rte_dev_bus(info.device)), "vdev") != 0;
	int error;

	(void)args;
	/* A vdev may be built on rings, and so hand our mbufs to another thread. */
	setup.shares_mbufs = !is_nic;
	/* Without RSS, a NIC's further queues may exist only in its driver, as with e1000's. */
	setup.multi_queue = !is_nic || info.flow_type_rss_offloads;
	rte_eth_dev_get_mtu(port->id, &mtu);
	error = port_choose_mtu(port, mtu, mtu_limit(&info));
	if (error)
		return error;
	setup.conf.rxmode.mtu = port->link.info.mtu;
	/* We keep this offload's promises, but an application that takes its port back may not. */
	if (!port->adopted)
		setup.conf.txmode.offloads =
			info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	error = port_configure(port, &setup);
	if (!error)
		error = port_start(port);
	if (error)
		return error;
	admit_our_mac(port);
	/* For groups and neighbour discovery. A driver that lacks this call has no such filter. */
	rte_eth_allmulticast_enable(port->id);
	if (is_nic) {
		count_drops((struct generic *)port);
		await_link(port);
	}
	return 0;
}

const struct pmd generic_pmd = {
	.port_size = sizeof(struct generic),
	.start = generic_start,
	.stop = port_stop,
};
