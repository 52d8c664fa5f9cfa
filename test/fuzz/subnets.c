/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of hosts that a net or disk controller serves. */
#include "common/allow.h"
#include "fuzz.h"
#include "options.h"

bool parse_subnets(int count __rte_unused, char **lines)
{
	struct allow_list list;

	if (allow_parse(&list, lines[1]))
		return false;
	EXPECT(list.count, "a list was taken to allow everyone");
	for (unsigned int i = 0; i < list.count; i++)
		EXPECT(allow_has(&list, &list.subnets[i].gid), "a subnet lacks its own address");
	return true;
}
