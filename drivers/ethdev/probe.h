/* SPDX-License-Identifier: BSD-3-Clause */
/* From what the user calls a port to an ethdev port. Callers hold the lock in open.c. */
#ifndef DPV_ETHDEV_PROBE_H
#define DPV_ETHDEV_PROBE_H

#include "ethdev/port.h"

struct probed {
	uint16_t id;
	bool existed;
	uint32_t asked_mtu;
	char name[64]; /* As the user knows it. */
};

/* Find the port, or else start EAL if need be and make it. Returns 0 or fail(). */
int probe_port(const char *text, const char *eal_args, struct probed *probed);

/* Close a stopped port that probe_port() made, and remove its device. */
void probe_undo(uint16_t id);

/* The hooks for a driver's name, or for a vdev's, which starts with its driver's. */
const struct pmd *probe_pmd(const char *name);

#endif
