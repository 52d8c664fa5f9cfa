/* SPDX-License-Identifier: BSD-3-Clause */
/* Subnets, and the next hop to any address. */
#include <errno.h>

#include "ip/address.h"
#include "util/error.h"

/* The first bits of a 64-bit word, big-endian. */
static uint64_t mask_of(int bits)
{
	if (bits <= 0)
		return 0;
	return bits >= 64 ? UINT64_MAX : htobe64(UINT64_MAX << (64 - bits));
}

static int prefix_bits(const struct ip_address *address)
{
	return address->prefix_len + (gid_is_ipv4(&address->gid) ? 8 * GID_IPV4_OFFSET : 0);
}

static bool in_subnet(const struct ip_address *from, const union dpv_gid *gid)
{
	uint64_t high = from->gid.global.subnet_prefix ^ gid->global.subnet_prefix;
	uint64_t low = from->gid.global.interface_id ^ gid->global.interface_id;

	if (!gid_same_version(&from->gid, gid))
		return false;
	return gid_is_link_local(gid) ||
	       !(high & mask_of(prefix_bits(from)) || low & mask_of(prefix_bits(from) - 64));
}

bool ip_is_host(const struct ip_address *from, const union dpv_gid *gid)
{
	if (gid_is_zero(gid) || gid_is_multicast(gid))
		return false;
	if (!gid_is_ipv4(gid))
		return true;
	if (!gid_ipv4(gid) || gid_ipv4(gid) == UINT32_MAX)
		return false;
	/* Subnets of one or two addresses have no broadcast. */
	return from->prefix_len > 30 || !in_subnet(from, gid) ||
	       (gid->global.interface_id | mask_of(prefix_bits(from) - 64)) != UINT64_MAX;
}

bool ip_is_on_link(const struct ip_address *from, const union dpv_gid *gid)
{
	return in_subnet(from, gid) && ip_is_host(from, gid) && !gid_equal(&from->gid, gid);
}

const struct ip_address *ip_first_on(const struct ip_config *config, const union dpv_gid *gid,
				     uint16_t vlan)
{
	FOR_EACH_ADDRESS(address, config)
		if (address->vlan == vlan && gid_same_version(&address->gid, gid))
			return address;
	return NULL;
}

const struct ip_address *ip_source_for(const struct ip_config *config, const union dpv_gid *gid)
{
	const struct ip_address *best = NULL;

	FOR_EACH_ADDRESS(address, config) {
		if (in_subnet(address, gid))
			return address;
		if (gid_same_version(&address->gid, gid) &&
		    (!best || (gid_is_zero(&best->gateway) && !gid_is_zero(&address->gateway))))
			best = address;
	}
	return best;
}

const union dpv_gid *ip_next_hop(const struct ip_address *from, const union dpv_gid *dest)
{
	if (!ip_is_host(from, dest))
		return fail_null(EINVAL, "the peer's address, %s, is not that of a single host",
				 GID_TEXT(dest));
	if (in_subnet(from, dest))
		return dest;
	if (!gid_is_zero(&from->gateway))
		return &from->gateway;
	return fail_null(
		ENETUNREACH,
		"%s is outside the subnet of the device's ip, %s/%u, and it has no gateway",
		GID_TEXT(dest), GID_TEXT(&from->gid), from->prefix_len);
}
