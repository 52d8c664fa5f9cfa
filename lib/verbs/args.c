/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/args.h"

#include <arpa/inet.h>
#include <string.h>

enum { MAX_FLOW_LABEL = 0xfffff };

static const uint8_t ipv4_prefix[12] = { [10] = 0xff, 0xff };

bool reserved_is_dirty(const void *reserved, size_t size, const char *function)
{
	for (size_t i = 0; i < size; i++) {
		if (((const uint8_t *)reserved)[i]) {
			error_set(EINVAL,
				  "%s: a reserved field is not zero; zero the struct before "
				  "filling it in",
				  function);
			return true;
		}
	}
	return false;
}

int check_range(const char *name, uint32_t value, uint32_t min, uint32_t max)
{
	if (value >= min && value <= max)
		return 0;
	if (min == max)
		return fail(EINVAL, "%s is %u, and must be %u", name, value, min);
	return fail(EINVAL, "%s is %u, and must be from %u to %u", name, value, min, max);
}

int check_av(const struct dpv_ah_attr *av)
{
	uint32_t addr;

	if (reserved_is_dirty(av->reserved, sizeof(av->reserved), "ah_attr") ||
	    check_range("grh.reserved", av->grh.reserved, 0, 0) ||
	    check_range("sgid_index", av->grh.sgid_index, 0, 0) ||
	    check_range("flow_label", av->grh.flow_label, 0, MAX_FLOW_LABEL))
		return -EINVAL;
	return gid_to_ipv4(&av->grh.dgid, &addr);
}

bool settle_size(uint32_t *size, const char *name, uint32_t fallback, uint32_t limit)
{
	if (!*size)
		*size = fallback;
	if (*size > limit)
		error_set(EINVAL, "%s is %u, and the limit is %u", name, *size, limit);
	return *size <= limit;
}

static bool gid_is_ipv4(const union dpv_gid *gid)
{
	return memcmp(gid->raw, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
}

union dpv_gid gid_from_ipv4(uint32_t addr)
{
	union dpv_gid gid;

	memcpy(gid.raw, ipv4_prefix, sizeof(ipv4_prefix));
	memcpy(gid.raw + sizeof(ipv4_prefix), &addr, sizeof(addr));
	return gid;
}

int gid_to_ipv4(const union dpv_gid *gid, uint32_t *addr)
{
	char text[DPV_GID_STRLEN];

	memcpy(addr, gid->raw + sizeof(ipv4_prefix), sizeof(*addr));
	if (gid_is_ipv4(gid))
		return 0;
	if (!gid->global.subnet_prefix && !gid->global.interface_id)
		return fail(EINVAL, "the GID is all zero");
	return fail(EOPNOTSUPP, "%s: IPv6 is not supported", dpv_format_gid(gid, text));
}

int dpv_parse_gid(const char *text, union dpv_gid *gid)
{
	uint32_t addr;

	if (MISSING(text) || MISSING(gid))
		return -EINVAL;
	if (inet_pton(AF_INET, text, &addr) == 1)
		*gid = gid_from_ipv4(addr);
	else if (inet_pton(AF_INET6, text, gid->raw) != 1)
		return fail(EINVAL, "'%s' is not an IPv4 or IPv6 address", text);
	return 0;
}

const char *dpv_format_gid(const union dpv_gid *gid, char text[DPV_GID_STRLEN])
{
	if (gid_is_ipv4(gid))
		return inet_ntop(AF_INET, gid->raw + sizeof(ipv4_prefix), text, DPV_GID_STRLEN);
	return inet_ntop(AF_INET6, gid->raw, text, DPV_GID_STRLEN);
}
