/* SPDX-License-Identifier: BSD-3-Clause */
/* Our address, and the next hop to any other. */
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ip/ip.h"
#include "util/error.h"

enum { DEFAULT_PREFIX = 24 };

static uint32_t netmask(const struct ip_config *config)
{
	return htonl((uint32_t)(UINT64_C(0xffffffff) << (32 - config->prefix_len)));
}

static bool in_subnet(const struct ip_config *config, uint32_t addr)
{
	return !((addr ^ config->addr) & netmask(config));
}

/* Not unspecified, multicast or broadcast. Subnets of one or two addresses have no broadcast. */
static bool is_host_address(const struct ip_config *config, uint32_t addr)
{
	if (!addr || IN_MULTICAST(ntohl(addr)) || addr == INADDR_BROADCAST)
		return false;
	return config->prefix_len > 30 || addr != (config->addr | ~netmask(config));
}

bool ip_is_on_link(const struct ip_config *config, uint32_t addr)
{
	return in_subnet(config, addr) && is_host_address(config, addr) && addr != config->addr;
}

static int check_supported(const char *text)
{
	if (strchr(text, ':'))
		return fail(EOPNOTSUPP, "'%s': IPv6 is not supported", text);
	if (strchr(text, ','))
		return fail(EOPNOTSUPP, "'%s': a device has one address and one gateway", text);
	return 0;
}

static int parse_address(struct ip_config *config, const char *text)
{
	const char *slash = strchrnul(text, '/');
	unsigned long prefix_len = DEFAULT_PREFIX;
	char dotted[INET_ADDRSTRLEN + 1];
	char *end = NULL;

	snprintf(dotted, sizeof(dotted), "%.*s", (int)(slash - text), text);
	if (inet_pton(AF_INET, dotted, &config->addr) != 1)
		return fail(EINVAL, "'%s' is not an IPv4 address such as 192.0.2.2/24", text);
	if (*slash)
		prefix_len = strtoul(slash + 1, &end, 10);
	if (*slash && (!isdigit((unsigned char)slash[1]) || *end || prefix_len > 32))
		return fail(EINVAL, "the prefix length in '%s' is not a number from 0 to 32", text);
	config->prefix_len = (uint8_t)prefix_len;
	if (!is_host_address(config, config->addr))
		return fail(EINVAL, "'%s' is not an address that a host can have", text);
	return 0;
}

static int parse_gateway(struct ip_config *config, const char *text)
{
	if (inet_pton(AF_INET, text, &config->gateway) != 1)
		return fail(EINVAL, "the gateway '%s' is not an IPv4 address", text);
	if (!ip_is_on_link(config, config->gateway))
		return fail(EINVAL, "the gateway %s is not another host on the device's subnet",
			    text);
	return 0;
}

int ip_config_parse(struct ip_config *config, const char *addr, const char *gateway)
{
	int error;

	*config = (struct ip_config){ 0 };
	if (!addr)
		addr = "127.0.0.1/8";
	error = check_supported(addr);
	if (!error)
		error = parse_address(config, addr);
	if (!error && gateway)
		error = check_supported(gateway);
	if (!error && gateway)
		error = parse_gateway(config, gateway);
	return error;
}

int ip_next_hop(const struct ip_config *config, uint32_t dest, uint32_t *hop)
{
	char ours[INET_ADDRSTRLEN], theirs[INET_ADDRSTRLEN];

	*hop = in_subnet(config, dest) ? dest : config->gateway;
	if (*hop && is_host_address(config, dest))
		return 0;
	inet_ntop(AF_INET, &config->addr, ours, sizeof(ours));
	inet_ntop(AF_INET, &dest, theirs, sizeof(theirs));
	if (!is_host_address(config, dest))
		return fail(EINVAL, "the peer's address, %s, is not that of a single host", theirs);
	return fail(ENETUNREACH,
		    "%s is outside the subnet of the device's ip, %s/%u, and it has "
		    "no gateway",
		    theirs, ours, config->prefix_len);
}
