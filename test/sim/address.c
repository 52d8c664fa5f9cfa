/* SPDX-License-Identifier: BSD-3-Clause */
#include "address.h"

#include <string.h>

void host_mac(uint32_t host, uint8_t mac[MAC_LEN])
{
	memcpy(mac, (const uint8_t[MAC_LEN]){ 2, 0, 0, 0, 0, host + 1 }, MAC_LEN);
}

union dpv_gid host_gid(const struct scenario *scenario, uint32_t host)
{
	host = machine_of(scenario, host);
	if (scenario->uses_ipv6)
		return (union dpv_gid){ .raw = { 0x20, 1, 0xd, 0xb8, [12] = 9, 8, 7, host + 1 } };
	return mapped_gid((const uint8_t[]){ 192, 0, 2, host + 1 });
}

/* Groups 0 and 1 share a MAC, so only the IP address tells them apart. */
union dpv_gid group_gid(const struct scenario *scenario, uint32_t group)
{
	if (scenario->uses_ipv6)
		return (union dpv_gid){ .raw = { 0xff, 0x1e, [11] = group % 2, 5, 6, 7,
						 group / 2 } };
	return mapped_gid((const uint8_t[]){ 239, group % 2 << 7 | 6, 7, group / 2 });
}

void mac_for(const union dpv_gid *gid, uint8_t mac[MAC_LEN])
{
	const uint8_t *low = gid->raw + 12;

	if (gid->raw[0] == 0xff)
		memcpy(mac, (const uint8_t[]){ 0x33, 0x33, low[0], low[1], low[2], low[3] },
		       MAC_LEN);
	else if (!gid->raw[0] && low[0] >> 4 == 0xe)
		memcpy(mac, (const uint8_t[]){ 1, 0, 0x5e, low[1] & 0x7f, low[2], low[3] },
		       MAC_LEN);
	else
		host_mac(low[3] - 1, mac);
}

union dpv_gid mapped_gid(const uint8_t ipv4[4])
{
	return (union dpv_gid){ .raw = { [10] = 0xff, 0xff, ipv4[0], ipv4[1], ipv4[2], ipv4[3] } };
}

bool same_gid(union dpv_gid a, union dpv_gid b)
{
	return !memcmp(&a, &b, sizeof(a));
}
