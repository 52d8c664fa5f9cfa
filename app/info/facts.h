/* SPDX-License-Identifier: BSD-3-Clause */
/* What dpv info learns from the configured device, and its two ways of showing it. */
#ifndef DPV_APP_INFO_FACTS_H
#define DPV_APP_INFO_FACTS_H

#include <stdbool.h>

#include <dpverbs/verbs.h>

#include "cli/util.h"

/* More than the library has of either. */
enum { MAX_TABLE = 256 };

struct address_facts {
	char ip[DPV_GID_STRLEN + 4];
	char gateway[DPV_GID_STRLEN]; /* "" if there is none. */
	uint16_t vlan;
};

struct facts {
	struct dpv_device_attr device;
	struct dpv_port_attr port;
	char mac[MAC_STRLEN];
	struct address_facts addresses[MAX_TABLE];
	uint16_t pkeys[MAX_TABLE];
	bool got_hugepages; /* A trial dpv_alloc_mr() did. */

	/* NULL if nothing is missing. */
	const char *port_remedy, *hugepage_remedy;
};

int facts_gather(struct dpv_device_config attr, struct facts *facts);

/* facts is NULL if the device could not be opened. */
void facts_print(const struct facts *facts);
void facts_print_json(const struct facts *facts);

#endif
