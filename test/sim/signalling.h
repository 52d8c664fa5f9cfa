/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules for what a device sends over IP besides RoCE: neighbour discovery, IGMP and MLD. */
#ifndef SIM_SIGNALLING_H
#define SIM_SIGNALLING_H

#include "scenario.h"

/* Fails the run unless the frame is one of those, and well formed. */
void signalling_check(const struct scenario *scenario, uint32_t host, const uint8_t *frame,
		      uint32_t length);

#endif
