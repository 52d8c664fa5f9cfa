/* SPDX-License-Identifier: BSD-3-Clause */
/* The IP host's life, and its own addresses. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "ip/internal.h"
#include "util/error.h"
#include "util/log.h"

/* None is ever freed, and another process decides when there is a new one. */
enum { MAX_IDENTITIES = 256 };

static const struct ip_address loopback = { .gid.raw = { [10] = 0xff, 0xff, 127, 0, 0, 1 },
					    .prefix_len = 8 };

static bool is_same(const struct ip_config *a, const struct ip_config *b)
{
	bool same = a->mtu == b->mtu && a->count == b->count;

	for (uint32_t i = 0; same && i < a->count; i++) {
		const struct ip_address *x = &a->addresses[i], *y = &b->addresses[i];

		same = gid_equal(&x->gid, &y->gid) && gid_equal(&x->gateway, &y->gateway) &&
		       x->vlan == y->vlan && x->prefix_len == y->prefix_len;
	}
	return same;
}

static struct identity *add_identity(struct ip_host *host, const struct ip_config *config)
{
	struct identity *identity =
		host->identity_count < MAX_IDENTITIES ? calloc(1, sizeof(*identity)) : NULL;

	if (!identity)
		return NULL;
	identity->config = *config;
	identity->older = host->identities;
	for (uint32_t i = 0; i < config->count; i++)
		identity->self[i] = (struct neighbour){ .gid = config->addresses[i].gid,
							.via = &identity->config.addresses[i],
							.mac = mac_pack(host->link->mac),
							.is_static = true };
	host->identity_count++;
	return host->identities = identity;
}

static bool assume(struct ip_host *host, const struct ip_config *config)
{
	struct identity *identity = host->identities;

	while (identity && !is_same(&identity->config, config))
		identity = identity->older;
	if (!identity)
		identity = add_identity(host, config);
	if (identity)
		host->identity = identity;
	return identity;
}

/* Programs written for Soft-RoCE ask for GID 1, and others for GID 0, so the first stands twice. */
static struct ip_config behind_uplink(const struct ip_config *outer)
{
	struct ip_config config = { .mtu = outer->mtu };
	uint32_t count = RTE_MIN(outer->count, MAX_ADDRESSES - 2U);

	config.addresses[config.count++] = count ? outer->addresses[0] : loopback;
	for (uint32_t i = 0; i < count; i++)
		config.addresses[config.count++] = outer->addresses[i];
	config.addresses[config.count++] = loopback;
	return config;
}

int ip_host_init(struct ip_host *host, const struct ip_config *config, const struct link_info *link)
{
	struct ip_config own = *config;

	*host = (struct ip_host){
		.follows_uplink = !config->count,
		.link = link,
		.neighbours = neighbours_create(link->uses_eal),
		/* With room for our own, and for those that have yet to be left. */
		.groups = map_create(sizeof(union dpv_gid), 2 * MAX_GROUPS + MAX_ADDRESSES,
				     link->uses_eal),
		.report_at = NEVER,
	};
	own.mtu = link->mtu;
	if (host->follows_uplink)
		own = behind_uplink(&own);
	if (!host->neighbours || !host->groups || !assume(host, &own))
		return -ENOMEM;
	FOR_EACH_ADDRESS(address, config) {
		union dpv_gid group = solicited_node(&address->gid);

		/* Or a switch that snoops would keep solicitations from us. */
		if (!gid_is_ipv4(&address->gid) && !group_get(host, &group))
			return -ENOMEM;
	}
	return 0;
}

void ip_host_fini(struct ip_host *host)
{
	map_destroy(host->groups);
	map_destroy(host->neighbours);
	while (host->identities) {
		struct identity *identity = host->identities;

		host->identities = identity->older;
		free(identity);
	}
}

bool ip_host_follow(struct ip_host *host, const struct uplink *uplink)
{
	struct ip_config config;

	if (!host->follows_uplink)
		return false;
	if (ip_config_parse(&config, uplink->ip, *uplink->gateway ? uplink->gateway : NULL) ||
	    uplink->mtu < DPV_MTU_BYTES(DPV_MTU_256) + ROCE_OVERHEAD) {
		log_line(LEVEL_WARNING, "the shared port has unusable settings, and is ignored");
		return false;
	}
	config.mtu = RTE_MIN(uplink->mtu, host->link->mtu);
	config = behind_uplink(&config);
	/* A port that comes back may be another, which knows nothing of our groups. */
	groups_rejoin(host);
	if (is_same(&config, ip_config(host)))
		return false;
	if (assume(host, &config))
		return true;
	log_line(LEVEL_WARNING, "there is no room for the shared port's new addresses");
	return false;
}

/* The kernel would send to an address of its own from that address. Nothing is sent. */
static int is_the_machines(const union dpv_gid *gid)
{
	union {
		struct sockaddr any;
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	} to = { 0 }, from = { 0 };
	socklen_t len = gid_is_ipv4(gid) ? sizeof(to.ipv4) : sizeof(to.ipv6);
	bool found;
	int fd;

	if (gid_is_ipv4(gid)) {
		to.ipv4 = (struct sockaddr_in){ .sin_family = AF_INET,
						.sin_addr.s_addr = gid_ipv4(gid) };
	} else {
		to.ipv6.sin6_family = AF_INET6;
		memcpy(&to.ipv6.sin6_addr, gid, sizeof(*gid));
	}
	fd = socket(to.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 && is_shortage(errno))
		return fail(errno, "cannot ask whether %s is this machine's: %s", GID_TEXT(gid),
			    strerror(errno));
	if (fd < 0)
		return false;
	/* IPv4 would not choose a secondary address itself. It routes from none but its own. */
	found = (!gid_is_ipv4(gid) || !bind(fd, &to.any, len)) && !connect(fd, &to.any, len) &&
		!getsockname(fd, &from.any, &len);
	close(fd);
	from.ipv4.sin_port = 0;
	return found && !memcmp(&to.any, &from.any, len);
}

int ip_is_ours(const struct ip_host *host, const union dpv_gid *gid)
{
	if (ip_find(ip_config(host), gid))
		return true;
	if (!host->follows_uplink || gid_is_multicast(gid))
		return false;
	return gid_is_loopback(gid) ? true : is_the_machines(gid);
}

const struct ip_address *ip_loopback(const struct ip_host *host)
{
	return ip_find(ip_config(host), &loopback.gid);
}

enum dpv_mtu ip_path_mtu(const struct ip_host *host, const union dpv_gid *dest)
{
	const struct ip_config *config = ip_config(host);
	uint32_t room = dest && ip_find(config, dest) ? host->link->mtu : config->mtu;
	enum dpv_mtu mtu = DPV_MTU_4096;

	while (DPV_MTU_BYTES(mtu) + ROCE_OVERHEAD > room)
		mtu--;
	return mtu;
}

void ip_announce(struct ip_host *host, struct frame_supply *supply)
{
	const struct identity *identity = host->identity;

	for (uint32_t i = 0; i < identity->config.count && supply_left(supply); i++) {
		if (gid_is_ipv4(&identity->self[i].gid))
			arp_request(host, supply_take(supply), &identity->self[i]);
		else
			discovery_announce(host, supply_take(supply), identity->self[i].via);
	}
}
