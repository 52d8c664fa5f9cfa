/* SPDX-License-Identifier: BSD-3-Clause */
/* One real device whose QPs talk to each other, with the script between them as the network. */
#ifndef FUZZ_RIG_H
#define FUZZ_RIG_H

#include "machine.h"
#include "script.h"
#include "wire.h"

typedef void action(void);

/* What a target adds. */
struct role {
	/* Its own, which share the script with the network's. List one twice to favour it. */
	action *const *actions;
	uint32_t action_count;
	/* What its user does after each step. Returns whether there was anything. */
	bool (*attend)(void);
};

extern struct dpv_device *rig_device;

void rig_open(struct link *link, const struct role *role);
void rig_open_host(const char *port, const struct role *role);
void rig_close(void);

/* Run until the device is idle, or at most so many frames have arrived. */
void rig_flow(uint32_t frames);

/* Do the script's actions. The device must then come to rest. */
void rig_play(void);

/* An action for layers above the transport: change the payload of a coming frame. */
void rig_corrupt_message(void);

#endif
