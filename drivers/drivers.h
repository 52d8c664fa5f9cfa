/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The links that a device can stand on. Each returns a link or fail_null(). It has a queue pair for
 * each worker, or else one with buffers enough for all.
 */
#ifndef DPV_DRIVERS_H
#define DPV_DRIVERS_H

#include "link/link.h"

/* The port "host", which needs no EAL and leads nowhere beyond the device. */
struct link *host_open(unsigned int workers);

/*
 * A DPDK port: a PCI address, a vdev with its arguments, a kernel interface, or the name of a
 * port that the application's EAL already has. Starts EAL if need be, adding eal_args (or NULL).
 */
struct link *ethdev_open(const char *port, const char *eal_args, unsigned int workers);

#endif
