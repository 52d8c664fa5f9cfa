/* SPDX-License-Identifier: BSD-3-Clause */
/* A link onto the simulated network, which holds the device to the link's contract. */
#ifndef SIM_NIC_H
#define SIM_NIC_H

#include <stdbool.h>
#include <stdint.h>

struct network;

/* Whoever watches the frames that a device offers its link, and the intact ones it takes. */
struct tap {
	void *context;
	void (*departure)(void *context, uint32_t host, const uint8_t *frame, uint32_t length);
	/* Frames built but not yet offered. If this is NULL, each waits for its own departure. */
	void (*waiting)(void *context, uint32_t host, const uint8_t **frames, uint32_t count);
	/* Returns whether more frames may follow in the same burst. */
	bool (*arrival)(void *context, uint32_t host, const uint8_t *frame, uint32_t length);
};

/* Open a host's device, which knows its neighbours unless the scenario uses ARP. */
struct dpv_device *nic_open_device(struct network *network, uint32_t host, const struct tap *tap);

#endif
