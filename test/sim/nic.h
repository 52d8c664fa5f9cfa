/* SPDX-License-Identifier: BSD-3-Clause */
/* A link onto the simulated network, which holds the device to the link's contract. */
#ifndef SIM_NIC_H
#define SIM_NIC_H

#include "link/link.h"

struct world;

/* Closing the link frees it. */
struct link *nic_open(struct world *world, uint32_t host);

#endif
