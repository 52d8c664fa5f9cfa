/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The links that a device can stand on. Each returns a link or fail_null(). It has a queue pair for
 * each worker, or else one with buffers enough for all.
 */
#ifndef DPV_DRIVERS_H
#define DPV_DRIVERS_H

#include "link/link.h"
#include "wire/gid.h"

/* One that leads nowhere. */
struct link *heap_open(unsigned int workers);

/* The port "host" with any arguments, which joins the processes of a user and needs no EAL. */
struct link *host_open(const char *port, unsigned int workers);

/*
 * A DPDK port: a PCI address, a vdev with its arguments, a kernel interface, or the name of a
 * port that the application's EAL already has. Starts EAL if need be, adding eal_args (or NULL).
 */
struct link *ethdev_open(const char *port, const char *eal_args, unsigned int workers);

struct shared_address {
	union dpv_gid gid;
	uint16_t vlan; /* 0 if there is none. */
};

/*
 * Carry frames between a port and a host link, for the port's addresses. What is for none of that
 * link's processes is left to whoever receives. It owns the port, unless it fails.
 */
struct link *host_bridge(struct link *port, const char *host, const struct uplink *uplink,
			 const struct shared_address *addresses, unsigned int count);

#endif
