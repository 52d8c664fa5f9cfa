/* SPDX-License-Identifier: BSD-3-Clause */
/* The table from IP addresses to MACs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ip/ip.h"
#include "util/error.h"

int ip_host_init(struct ip_host *host, const struct ip_config *config, const struct link_info *link,
		 struct counters *counters)
{
	*host = (struct ip_host){
		.config = *config,
		.link = link,
		.counters = counters,
		.neighbours = map_create(sizeof(uint32_t), MAX_NEIGHBOURS, link->uses_eal),
		.self = { .addr = config->addr, .version = 1, .is_static = true },
	};
	memcpy(host->self.mac, link->mac, MAC_LEN);
	return host->neighbours ? 0 : -ENOMEM;
}

void ip_host_fini(struct ip_host *host)
{
	map_destroy(host->neighbours);
}

static struct neighbour *find_or_add(struct ip_host *host, uint32_t addr)
{
	struct neighbour *neighbour = map_find(host->neighbours, &addr);
	int error;

	if (neighbour)
		return neighbour;
	neighbour = calloc(1, sizeof(*neighbour));
	error = neighbour ? map_add(host->neighbours, &addr, neighbour) : -ENOMEM;
	if (!error) {
		neighbour->addr = addr;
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
	map_remove(host->neighbours, &neighbour->addr);
	free(neighbour);
}

struct neighbour *neighbour_get(struct ip_host *host, uint32_t dest)
{
	struct neighbour *neighbour;
	uint32_t hop;

	if (ip_next_hop(&host->config, dest, &hop))
		return NULL;
	neighbour = hop == host->self.addr ? &host->self : find_or_add(host, hop);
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
	if (neighbour->version && memcmp(neighbour->mac, mac, MAC_LEN) == 0)
		return;
	memcpy(neighbour->mac, mac, MAC_LEN);
	if (!++neighbour->version)
		neighbour->version = 1;
	host->learned = true;
}

static bool is_unicast(const uint8_t *mac)
{
	static const uint8_t zero[MAC_LEN];

	return !(mac[0] & 1) && memcmp(mac, zero, MAC_LEN) != 0;
}

/* QPs keep the last MAC until a timeout makes them ask again. */
static int clear_static(struct ip_host *host, uint32_t addr)
{
	struct neighbour *neighbour = map_find(host->neighbours, &addr);

	if (!neighbour || !neighbour->is_static)
		return fail(ENOENT, "that address has no static neighbour entry");
	neighbour->is_static = false;
	remove_if_unheld(host, neighbour);
	return 0;
}

int neighbour_set_static(struct ip_host *host, uint32_t addr, const uint8_t *mac)
{
	struct neighbour *neighbour;

	if (!ip_is_on_link(&host->config, addr))
		return fail(EINVAL, "a neighbour must be another host on the device's subnet");
	if (!mac)
		return clear_static(host, addr);
	if (!is_unicast(mac))
		return fail(EINVAL, "a neighbour's MAC must be unicast, and not zero");
	neighbour = find_or_add(host, addr);
	if (!neighbour)
		return -errno;
	neighbour->is_static = true;
	set_mac(host, neighbour, mac);
	return 0;
}

void neighbour_learn(struct ip_host *host, uint32_t addr, const uint8_t *mac)
{
	struct neighbour *neighbour = map_find(host->neighbours, &addr);

	if (neighbour && !neighbour->is_static && is_unicast(mac))
		set_mac(host, neighbour, mac);
}
