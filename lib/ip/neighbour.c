/* SPDX-License-Identifier: BSD-3-Clause */
/* The table from IP addresses to MACs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ip/internal.h"
#include "util/error.h"

/* One address on two VLANs is two neighbours. */
struct key {
	union dpv_gid gid;
	uint64_t vlan;
};

struct map *neighbours_create(bool use_eal)
{
	return map_create(sizeof(struct key), MAX_NEIGHBOURS, use_eal);
}

static struct neighbour *find(const struct ip_host *host, const union dpv_gid *gid, uint16_t vlan)
{
	return map_find(host->neighbours, &(struct key){ *gid, vlan });
}

static struct neighbour *find_or_add(struct ip_host *host, const struct ip_address *via,
				     const union dpv_gid *gid)
{
	struct neighbour *neighbour = find(host, gid, via->vlan);
	int error;

	if (neighbour) {
		/* Its first way may be by an address that we no longer have. */
		neighbour->via = via;
		return neighbour;
	}
	neighbour = calloc(1, sizeof(*neighbour));
	error = neighbour ? map_add(host->neighbours, &(struct key){ *gid, via->vlan }, neighbour)
			  : -ENOMEM;
	if (!error) {
		neighbour->gid = *gid;
		neighbour->via = via;
		return neighbour;
	}
	free(neighbour);
	if (error == -ENOSPC)
		return fail_null(ENOSPC, "the device already has %d neighbours, which is its limit",
				 MAX_NEIGHBOURS);
	return fail_null(ENOMEM, "there is no memory for another neighbour");
}

static void remove_if_unheld(struct ip_host *host, struct neighbour *neighbour)
{
	if (neighbour->users || neighbour->is_static)
		return;
	map_remove(host->neighbours, &(struct key){ neighbour->gid, neighbour->via->vlan });
	free(neighbour);
}

static struct neighbour *neighbour_for(struct ip_host *host, const struct ip_address *from,
				       const union dpv_gid *dest)
{
	struct identity *identity = host->identity;
	const struct ip_address *ours = ip_find(&identity->config, dest);
	struct neighbour *neighbour;

	if (ours)
		return &identity->self[ours - identity->config.addresses];
	if (!gid_is_multicast(dest)) {
		const union dpv_gid *hop = ip_next_hop(from, dest);

		return hop ? find_or_add(host, from, hop) : NULL;
	}
	neighbour = find_or_add(host, from, dest);
	if (neighbour) {
		uint8_t mac[MAC_LEN];

		gid_group_mac(dest, mac);
		neighbour->mac = mac_pack(mac);
		neighbour->is_group = true;
	}
	return neighbour;
}

struct neighbour *neighbour_get(struct ip_host *host, const struct ip_address *from,
				const union dpv_gid *dest)
{
	struct neighbour *neighbour = neighbour_for(host, from, dest);

	if (neighbour)
		neighbour->users++;
	return neighbour;
}

void neighbour_put(struct ip_host *host, struct neighbour *neighbour)
{
	neighbour->users--;
	remove_if_unheld(host, neighbour);
}

static void set_mac(struct ip_host *host, struct neighbour *neighbour, const uint8_t *mac)
{
	neighbour->unanswered = 0;
	if (neighbour->mac == mac_pack(mac))
		return;
	neighbour->mac = mac_pack(mac);
	host->news++;
}

static bool is_unicast(const uint8_t *mac)
{
	static const uint8_t zero[MAC_LEN];

	return !(mac[0] & 1) && memcmp(mac, zero, MAC_LEN) != 0;
}

/* QPs keep the last MAC until a timeout makes them ask again. */
static int clear_static(struct ip_host *host, struct neighbour *neighbour)
{
	if (!neighbour || !neighbour->is_static)
		return fail(ENOENT, "that address has no static neighbour entry");
	neighbour->is_static = false;
	remove_if_unheld(host, neighbour);
	return 0;
}

int neighbour_set_static(struct ip_host *host, const union dpv_gid *gid, const uint8_t *mac)
{
	const struct ip_address *via = ip_source_for(ip_config(host), gid);
	struct neighbour *neighbour;

	if (!via || !ip_is_on_link(via, gid) || ip_find(ip_config(host), gid))
		return fail(EINVAL, "a neighbour must be another host on the device's subnet");
	if (!mac)
		return clear_static(host, find(host, gid, via->vlan));
	if (!is_unicast(mac))
		return fail(EINVAL, "a neighbour's MAC must be unicast, and not zero");
	neighbour = find_or_add(host, via, gid);
	if (!neighbour)
		return -errno;
	neighbour->is_static = true;
	set_mac(host, neighbour, mac);
	return 0;
}

void neighbour_learn(struct ip_host *host, const union dpv_gid *gid, uint16_t vlan,
		     const uint8_t *mac, bool overrides)
{
	struct neighbour *neighbour = find(host, gid, vlan);

	if (!neighbour || neighbour->is_static || neighbour->is_group || !is_unicast(mac))
		return;
	if (overrides || !neighbour->mac || neighbour->mac == mac_pack(mac))
		set_mac(host, neighbour, mac);
}
