/* SPDX-License-Identifier: BSD-3-Clause */
/* Hosts and groups are numbered from 0, and their addresses follow from that. */
#ifndef SIM_ADDRESS_H
#define SIM_ADDRESS_H

#include "scenario.h"
#include "wire/frame.h"

enum { GROUPS = 3 };

/* The host whose addresses this one has: itself, unless it is a process. */
static inline uint32_t machine_of(const struct scenario *scenario, uint32_t host)
{
	return host < scenario->processes ? 0 : host;
}

/* Processes have the lowest slot, the highest, and two between. */
static inline uint32_t slot_of(uint32_t process)
{
	return 21 * process;
}

void host_mac(uint32_t host, uint8_t mac[MAC_LEN]);
union dpv_gid host_gid(const struct scenario *scenario, uint32_t host);
union dpv_gid group_gid(const struct scenario *scenario, uint32_t group);

/* Where a frame for a host or a group must go. */
void mac_for(const union dpv_gid *gid, uint8_t mac[MAC_LEN]);

union dpv_gid mapped_gid(const uint8_t ipv4[4]);
bool same_gid(union dpv_gid a, union dpv_gid b);

#endif
