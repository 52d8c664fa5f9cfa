/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/addresses.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include <dpvtext/word.h>

#include "cli/failure.h"
#include "cli/parse.h"

#define DEFAULT_IP "192.0.2.1/24"

enum { MAX_VLAN = 4094, MIN_HOST_BITS = 2 };

struct address {
	union dpv_gid gid;
	uint64_t width; /* In bits. */
	uint64_t prefix;
	uint64_t vlan;
};

static int parse_address(const char *text, struct address *address)
{
	bool is_ipv6 = strchr(text, ':');
	char copy[2 * DPV_GID_STRLEN], *vlan = copy, *prefix, *host;
	int length = snprintf(copy, sizeof(copy), "%s", text);

	prefix = strsep(&vlan, "@");
	host = trim_in_place(strsep(&prefix, "/"));
	*address = (struct address){ .width = is_ipv6 ? 128 : 32, .prefix = is_ipv6 ? 64 : 24 };
	if (length >= (int)sizeof(copy) || strchr(text, ',') || dpv_parse_gid(host, &address->gid))
		return fail_usage("--ip takes one IPv4 address, such as " DEFAULT_IP
				  ", or one IPv6 address, not '%s'",
				  text);
	if (prefix && parse_count("the prefix of --ip", prefix, 1, address->width - MIN_HOST_BITS,
				  &address->prefix))
		return -1;
	return vlan ? parse_count("the VLAN of --ip", vlan, 1, MAX_VLAN, &address->vlan) : 0;
}

/* The next host of the subnet, or the first after the last. */
static void next_host(struct address *address)
{
	uint64_t bits = address->width - address->prefix;
	uint64_t mask = bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
	uint64_t low = be64toh(address->gid.global.interface_id);

	address->gid.global.interface_id =
		htobe64((low & mask) < mask - 1 ? low + 1 : (low & ~mask) + 1);
}

int addresses_give(struct end_config ends[SIDES])
{
	const char *given = ends[CLIENT].device.ip;
	struct address address;

	if (parse_address(given ? given : DEFAULT_IP, &address))
		return -1;
	for (enum side side = CLIENT; side < SIDES; side++) {
		struct end_config *end = &ends[side];
		char host[DPV_GID_STRLEN];
		int length =
			snprintf(end->ip, sizeof(end->ip), "%s/%u",
				 dpv_format_gid(&address.gid, host), (unsigned int)address.prefix);

		if (address.vlan)
			snprintf(end->ip + length, sizeof(end->ip) - length, "@%u",
				 (unsigned int)address.vlan);
		end->device.ip = end->ip;
		ends[!side].peer_gid = address.gid;
		next_host(&address);
	}
	return 0;
}
