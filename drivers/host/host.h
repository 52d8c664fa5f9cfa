/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's end of the host link. */
#ifndef DPV_HOST_HOST_H
#define DPV_HOST_HOST_H

#include <sys/queue.h>

#include "host/steering.h"
#include "link/wrapper.h"

struct host {
	struct wrapper wrapper; /* Around the heap, for its buffers. */
	struct fabric fabric;
	struct exchange exchange;
	struct steering steering;
	LIST_HEAD(, claim) claims;
	int groups; /* The socket that asks for multicast, or negative. */
};

extern const struct fabric_ops host_fabric_ops;

#endif
