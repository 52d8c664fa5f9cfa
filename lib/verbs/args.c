/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/args.h"

#include <string.h>

#include "ip/address.h"

enum { MAX_FLOW_LABEL = 0xfffff, MAX_SL = 7 };

/* The name of a private function would tell the caller nothing. */
void note_missing(const char *argument, const char *function)
{
	if (strncmp(function, "dpv_", strlen("dpv_")) == 0)
		dpv_set_error(EINVAL, "%s: %s is NULL", function, argument);
	else
		dpv_set_error(EINVAL, "%s is NULL", argument);
}

bool reserved_is_dirty(const void *reserved, size_t size, const char *name)
{
	for (size_t i = 0; i < size; i++) {
		if (((const uint8_t *)reserved)[i]) {
			dpv_set_error(EINVAL,
				      "%s: a reserved field is not zero; zero the struct before "
				      "filling it in",
				      name);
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
	if (reserved_is_dirty(av->reserved, sizeof(av->reserved), "ah_attr.reserved") ||
	    check_range("grh.reserved", av->grh.reserved, 0, 0) ||
	    check_range("sl", av->sl, 0, MAX_SL) ||
	    check_range("flow_label", av->grh.flow_label, 0, MAX_FLOW_LABEL))
		return -EINVAL;
	return gid_is_zero(&av->grh.dgid) ? fail(EINVAL, "the GID is all zero") : 0;
}

bool settle_size(uint32_t *size, const char *name, uint32_t fallback, uint32_t limit)
{
	if (!*size)
		*size = fallback;
	if (*size > limit)
		dpv_set_error(EINVAL, "%s is %u, and the limit is %u", name, *size, limit);
	return *size <= limit;
}

int dpv_parse_gid(const char *text, union dpv_gid *gid)
{
	if (MISSING(text) || MISSING(gid))
		return -EINVAL;
	return gid_parse(text, gid);
}

const char *dpv_format_gid(const union dpv_gid *gid, char text[DPV_GID_STRLEN])
{
	return gid_format(gid, text);
}
