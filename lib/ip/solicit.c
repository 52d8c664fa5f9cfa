/* SPDX-License-Identifier: BSD-3-Clause */
/* When to ask for a neighbour's MAC. */
#include <rte_common.h>

#include "ip/internal.h"

/* Far sooner than a kernel asks again, because a QP's whole retry budget may be under a second. */
#define FIRST_INTERVAL (2 * MSEC)
enum { MAX_DOUBLINGS = 6, REQUESTS_IN_A_SECOND = 14 };

/* After a pause this long, earlier silence says nothing. */
#define FORGET_AFTER SEC

void neighbour_solicit(struct ip_host *host, struct neighbour *neighbour,
		       struct frame_supply *supply, uint64_t now)
{
	if (neighbour->is_static || neighbour->is_group || now < neighbour->next_request ||
	    !supply_left(supply))
		return;
	if (gid_is_ipv4(&neighbour->gid))
		arp_request(host, supply_take(supply), neighbour);
	else
		discovery_request(host, supply_take(supply), neighbour);
	if (now - neighbour->next_request > FORGET_AFTER)
		neighbour->unanswered = 0;
	neighbour->next_request =
		now + (FIRST_INTERVAL << RTE_MIN(neighbour->unanswered, MAX_DOUBLINGS));
	if (!neighbour_is_silent(neighbour))
		neighbour->unanswered++;
}

bool neighbour_is_silent(const struct neighbour *neighbour)
{
	return neighbour->unanswered == REQUESTS_IN_A_SECOND;
}
