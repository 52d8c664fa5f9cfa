/* SPDX-License-Identifier: BSD-3-Clause */
/* The API's values, as arguments and as results. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "puppet.h"

void *next_pointer(void)
{
	return (void *)(uintptr_t)next_number();
}

union dpv_gid next_gid(void)
{
	union dpv_gid gid;

	if (dpv_parse_gid(next_word(), &gid))
		errx(2, "%s", dpv_last_error());
	return gid;
}

void next_route(struct dpv_ah_attr *attr)
{
	struct dpv_global_route *route = &attr->grh;

	route->dgid = next_gid();
	route->flow_label = next_number();
	route->hop_limit = next_number();
	route->traffic_class = next_number();
	route->sgid_index = next_number();
	attr->sl = next_number();
}

void next_bind_info(struct dpv_mw_bind_info *info)
{
	info->mr = next_pointer();
	info->addr = next_number();
	info->length = next_number();
	info->mw_access_flags = next_number();
}

void put_number(const char *name, uint64_t value)
{
	printf("\"%s\": %" PRIu64 ", ", name, value);
}

void put_bytes(const char *name, const void *bytes, size_t len)
{
	printf("\"%s\": ", name);
	print_bytes(bytes, len);
	printf(", ");
}

void put_text(const char *name, const char *text)
{
	put_bytes(name, text, text ? strlen(text) : 0);
}

int put_handle(const void *handle)
{
	if (!handle)
		return -errno;
	put_number("handle", (uintptr_t)handle);
	return 0;
}
