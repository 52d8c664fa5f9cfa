/* SPDX-License-Identifier: BSD-3-Clause */
/* Questions to the kernel about its network interfaces. */
#ifndef DPV_ETHDEV_NETDEV_H
#define DPV_ETHDEV_NETDEV_H

#include <net/if.h>
#include <stdbool.h>

/* Make an interface ioctl about name. Returns 0 or a negative errno. */
int netdev_ioctl(const char *name, unsigned long request, struct ifreq *ifr);

/* Whether the interface exists, is up and has a carrier. */
bool netdev_is_running(const char *name);

#endif
