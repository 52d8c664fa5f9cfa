/* SPDX-License-Identifier: BSD-3-Clause */
/* IP addresses of both versions, as GIDs. */
#ifndef DPV_WIRE_GID_H
#define DPV_WIRE_GID_H

#include <endian.h>
#include <stdbool.h>
#include <string.h>

#include <dpverbs/verbs.h>

enum { GID_IPV4_OFFSET = 12 };

/* addr is big-endian, as is the result of gid_ipv4(). */
static inline union dpv_gid gid_from_ipv4(uint32_t addr)
{
	return (union dpv_gid){ .global.interface_id =
					htobe64(UINT64_C(0xffff) << 32 | be32toh(addr)) };
}

static inline union dpv_gid gid_localhost(void)
{
	return gid_from_ipv4(htobe32(0x7f000001));
}

static inline uint32_t gid_ipv4(const union dpv_gid *gid)
{
	uint32_t addr;

	memcpy(&addr, gid->raw + GID_IPV4_OFFSET, sizeof(addr));
	return addr;
}

static inline bool gid_is_ipv4(const union dpv_gid *gid)
{
	return !gid->global.subnet_prefix && be64toh(gid->global.interface_id) >> 32 == 0xffff;
}

static inline bool gid_same_version(const union dpv_gid *a, const union dpv_gid *b)
{
	return gid_is_ipv4(a) == gid_is_ipv4(b);
}

static inline bool gid_equal(const union dpv_gid *a, const union dpv_gid *b)
{
	return a->global.interface_id == b->global.interface_id &&
	       a->global.subnet_prefix == b->global.subnet_prefix;
}

static inline bool gid_is_zero(const union dpv_gid *gid)
{
	return !gid->global.subnet_prefix && !gid->global.interface_id;
}

static inline bool gid_is_multicast(const union dpv_gid *gid)
{
	return gid_is_ipv4(gid) ? gid->raw[GID_IPV4_OFFSET] >> 4 == 0xe : gid->raw[0] == 0xff;
}

static inline bool gid_is_loopback(const union dpv_gid *gid)
{
	if (gid_is_ipv4(gid))
		return gid->raw[GID_IPV4_OFFSET] == 127;
	return !gid->global.subnet_prefix && be64toh(gid->global.interface_id) == 1;
}

static inline bool gid_is_link_local(const union dpv_gid *gid)
{
	return gid->raw[0] == 0xfe && (gid->raw[1] & 0xc0) == 0x80;
}

/* The Ethernet address of a multicast group. */
static inline void gid_group_mac(const union dpv_gid *gid, uint8_t mac[6])
{
	const uint8_t *low = gid->raw + GID_IPV4_OFFSET;

	if (gid_is_ipv4(gid))
		memcpy(mac, (uint8_t[]){ 0x01, 0x00, 0x5e, low[1] & 0x7f, low[2], low[3] }, 6);
	else
		memcpy(mac, (uint8_t[]){ 0x33, 0x33, low[0], low[1], low[2], low[3] }, 6);
}

#endif
