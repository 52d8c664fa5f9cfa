/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK port as a link: what all drivers share, and the hooks for each one's traps. */
#ifndef DPV_ETHDEV_PORT_H
#define DPV_ETHDEV_PORT_H

#include <rte_ethdev.h>

#include "ethdev/devargs.h"
#include "link/link.h"

/* The least that carries a path MTU of 256. */
enum { MIN_LINK_MTU = 256 + ROCE_OVERHEAD };

/* The first member of each driver's own structure. Each further queue pair has a copy. */
struct port {
	struct link link;
	struct rte_mempool *pool;
	uint32_t max_frame; /* A longer frame is too long for us, or may have been cut. */
	uint16_t id;
	uint16_t queue;
	uint16_t workers;
	bool adopted; /* It was there before us, and stays after us. */
	const struct pmd *pmd;
	uint32_t asked_mtu; /* From mtu=N, or 0. */
	struct link_ops ops;
};

/* The hooks run under the lock in open.c, and return 0 or fail(). */
struct pmd {
	const char *driver;
	size_t port_size;
	/* Check and complete the arguments of a port yet to be made. EAL may not be running. */
	int (*prepare)(struct devargs *args);
	/* Optional: stands in for rte_eal_hotplug_add(), and returns what that does. */
	int (*make)(const struct devargs *args, const char *text);
	/* Set it up and start it, replacing any of port->ops. Args are what it was made with. */
	int (*start)(struct port *port, const struct devargs *args);
	/* Stop the port, even if start() failed. */
	void (*stop)(struct port *port);
};

extern const struct pmd af_packet_pmd, generic_pmd, memif_pmd, null_pmd, ring_pmd, tap_pmd;

/* How a driver wants its queue pairs. */
struct port_setup {
	struct rte_eth_conf conf;
	uint16_t descriptors; /* In each direction. */
	bool shares_mbufs;    /* Something other than the link's calls may free them. */
	bool multi_queue;     /* It keeps the plain operations, so each worker may have one. */
};

/* Set info.mtu to what was asked for, or else to the default, within the port's limit. */
int port_choose_mtu(struct port *port, uint32_t preferred, uint32_t limit);

/* Stop the port if it runs, and give it its queues, each with a pool. Set port->ops first. */
int port_configure(struct port *port, const struct port_setup *setup);
int port_start(struct port *port);
void port_stop(struct port *port);
int port_admit_all(struct link *link);

/* Read the arguments that a port was made with. Returns 0 or fail(). */
int port_read_devargs(uint16_t id, struct devargs *args);

/* The first port from id on with this driver, owned or not, or RTE_MAX_ETHPORTS. */
uint16_t port_next_of_driver(uint16_t id, const char *driver);

#define FOR_EACH_PORT(id, driver)                                            \
	for ((id) = port_next_of_driver(0, driver); (id) < RTE_MAX_ETHPORTS; \
	     (id) = port_next_of_driver((id) + 1, driver))

/* The plain operations of a link, in burst.c. */
unsigned int port_receive(struct link *link, struct frame *frames, unsigned int max);
unsigned int port_reserve(struct link *link, struct frame *frames, unsigned int count);
unsigned int port_send(struct link *link, const struct frame *frames, unsigned int count);
void port_release(struct link *link, const struct frame *frames, unsigned int count);
bool port_is_up(struct link *link);

static inline struct port *port_of(struct link *link)
{
	return (struct port *)link;
}

static inline struct port *port_next_queue(const struct port *port)
{
	return port_of(port->link.next_queue);
}

#endif
