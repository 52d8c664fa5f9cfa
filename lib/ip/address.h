/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's addresses, and the next hop from one of them to any other. */
#ifndef DPV_IP_ADDRESS_H
#define DPV_IP_ADDRESS_H

#include "wire/gid.h"

enum { MAX_ADDRESSES = 16 };

struct ip_address {
	union dpv_gid gid;
	union dpv_gid gateway; /* Zero if there is none. */
	uint16_t vlan;         /* Likewise. */
	uint8_t prefix_len;    /* As written, so at most 32 for IPv4. */
};

struct ip_config {
	uint32_t mtu; /* Of the way to other hosts. */
	uint32_t count;
	struct ip_address addresses[MAX_ADDRESSES];
};

/* It declares address, which therefore cannot stand in parentheses. */
#define FOR_EACH_ADDRESS(address, config) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
	for (const struct ip_address *address = (config)->addresses;                       \
	     (address) < (config)->addresses + (config)->count; (address)++)

/* A GID as text that lasts to the end of the enclosing block. */
#define GID_TEXT(gid) gid_format(gid, (char[DPV_GID_STRLEN]){ 0 })

/* The address of ours that gid is, or NULL. */
static inline const struct ip_address *ip_find(const struct ip_config *config,
					       const union dpv_gid *gid)
{
	FOR_EACH_ADDRESS(address, config)
		if (gid_equal(&address->gid, gid))
			return address;
	return NULL;
}

/* The same, if it is also on that VLAN. */
static inline const struct ip_address *ip_find_on(const struct ip_config *config,
						  const union dpv_gid *gid, uint16_t vlan)
{
	const struct ip_address *address = ip_find(config, gid);

	return address && address->vlan == vlan ? address : NULL;
}

/* address.c */

/* Returns 0 or fail(). */
int gid_parse(const char *text, union dpv_gid *gid);
const char *gid_format(const union dpv_gid *gid, char text[DPV_GID_STRLEN]);

/* Read lists of addresses and gateways, either of which may be NULL. Returns 0 or fail(). */
int ip_config_parse(struct ip_config *config, const char *addresses, const char *gateways);

/* route.c */

/* Not unspecified, multicast, or the broadcast address of from's subnet. */
bool ip_is_host(const struct ip_address *from, const union dpv_gid *gid);

/* Whether gid is another host's on from's subnet. */
bool ip_is_on_link(const struct ip_address *from, const union dpv_gid *gid);

/* Our first address on a VLAN that is of gid's IP version, or NULL. */
const struct ip_address *ip_first_on(const struct ip_config *config, const union dpv_gid *gid,
				     uint16_t vlan);

/* Ours on the subnet of gid, or else one with a gateway. NULL if none is of its version. */
const struct ip_address *ip_source_for(const struct ip_config *config, const union dpv_gid *gid);

/* For a unicast dest of from's IP version. Returns the hop or fail_null(). */
const union dpv_gid *ip_next_hop(const struct ip_address *from, const union dpv_gid *dest);

#endif
