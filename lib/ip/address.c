/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses as text. */
#include "ip/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include <dpvtext/number.h>

#include "util/error.h"

enum { MAX_VLAN = 4094 };

int gid_parse(const char *text, union dpv_gid *gid)
{
	uint32_t addr;

	if (inet_pton(AF_INET, text, &addr) == 1)
		*gid = gid_from_ipv4(addr);
	else if (inet_pton(AF_INET6, text, gid->raw) != 1)
		return fail(EINVAL, "'%s' is not an IPv4 or IPv6 address", text);
	return 0;
}

const char *gid_format(const union dpv_gid *gid, char text[DPV_GID_STRLEN])
{
	if (gid_is_ipv4(gid))
		return inet_ntop(AF_INET, gid->raw + GID_IPV4_OFFSET, text, DPV_GID_STRLEN);
	return inet_ntop(AF_INET6, gid->raw, text, DPV_GID_STRLEN);
}

/* Cut a mark and its number off the text. Returns the fallback without one, -1 if it is bad. */
static long take_suffix(char *text, char mark, long fallback, uint64_t min, uint64_t max)
{
	char *suffix = strrchr(text, mark);
	uint64_t number;

	if (!suffix)
		return fallback;
	*suffix++ = '\0';
	trim_in_place(text);
	if (!read_digits(word_of(suffix), 10, &number) || number < min || number > max)
		return -1;
	return (long)number;
}

static int add_address(struct ip_config *config, char *text)
{
	bool is_ipv6 = strchr(text, ':');
	long max_prefix = is_ipv6 ? 128 : 32;
	long vlan = take_suffix(text, '@', 0, 1, MAX_VLAN);
	long prefix_len = take_suffix(text, '/', is_ipv6 ? 64 : 24, 0, max_prefix);
	struct ip_address address = { .vlan = (uint16_t)vlan, .prefix_len = (uint8_t)prefix_len };

	if (gid_parse(text, &address.gid) || gid_is_ipv4(&address.gid) == is_ipv6)
		return fail(EINVAL,
			    "'%s' is not an IPv4 address such as 192.0.2.2/24, or an IPv6 "
			    "one such as 2001:db8::2/64",
			    text);
	if (vlan < 0)
		return fail(EINVAL, "the VLAN of '%s' is not a number from 1 to %d", text,
			    MAX_VLAN);
	if (prefix_len < 0)
		return fail(EINVAL, "the prefix length of '%s' is not a number from 0 to %ld", text,
			    max_prefix);
	if (!ip_is_host(&address, &address.gid))
		return fail(EINVAL, "'%s' is not an address that a host can have", text);
	if (ip_find(config, &address.gid))
		return fail(EINVAL, "the address %s is given twice", text);
	if (config->count == MAX_ADDRESSES)
		return fail(EINVAL, "a device has at most %d addresses", MAX_ADDRESSES);
	config->addresses[config->count++] = address;
	return 0;
}

static int add_gateway(struct ip_config *config, char *text)
{
	union dpv_gid gateway;
	bool on_link = false, used = false;

	if (gid_parse(text, &gateway))
		return fail(EINVAL, "the gateway '%s' is not an IPv4 or IPv6 address", text);
	for (uint32_t i = 0; i < config->count && !ip_find(config, &gateway); i++) {
		struct ip_address *address = &config->addresses[i];

		if (!ip_is_on_link(address, &gateway))
			continue;
		on_link = true;
		if (gid_is_zero(&address->gateway)) {
			address->gateway = gateway;
			used = true;
		}
	}
	if (!on_link)
		return fail(EINVAL, "the gateway %s is not another host on the device's subnet",
			    text);
	return used ? 0 : fail(EINVAL, "the subnet of %s has a gateway already", text);
}

static int add_each(struct ip_config *config, const char *list,
		    int (*add)(struct ip_config *, char *))
{
	char *copy = strdup(list), *rest = copy;
	int error = copy ? 0 : fail(ENOMEM, "there is no memory to read the addresses");

	while (rest && !error)
		error = add(config, trim_in_place(strsep(&rest, ",")));
	free(copy);
	return error;
}

int ip_config_parse(struct ip_config *config, const char *addresses, const char *gateways)
{
	int error;

	*config = (struct ip_config){ 0 };
	error = add_each(config, addresses ? addresses : "127.0.0.1/8", add_address);
	return error || !gateways ? error : add_each(config, gateways, add_gateway);
}
