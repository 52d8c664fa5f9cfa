/* SPDX-License-Identifier: BSD-3-Clause */
/* Address vectors and handles. */
#include <stdlib.h>

#include "verbs/args.h"
#include "verbs/objects.h"
#include "wire/inet.h"

static const struct ip_address *choose_source(const struct ip_host *host,
					      const struct dpv_global_route *grh)
{
	const struct ip_config *config = ip_config(host);
	const struct ip_address *from;

	if (check_range("sgid_index", grh->sgid_index, 0, config->count - 1))
		return NULL;
	from = &config->addresses[grh->sgid_index];
	if (gid_same_version(&from->gid, &grh->dgid))
		return from;
	return fail_null(EINVAL, "%s and the device's GID %u, %s, are not both IPv4 or both IPv6",
			 GID_TEXT(&grh->dgid), grh->sgid_index, GID_TEXT(&from->gid));
}

struct neighbour *av_resolve(struct dpv_device *device, const struct dpv_ah_attr *av,
			     struct route *route)
{
	const struct dpv_global_route *grh = &av->grh;
	struct ip_host *host = &device->crew.ip;
	const union dpv_gid *dest = &grh->dgid;
	const struct ip_address *from;
	struct neighbour *neighbour;
	int is_ours = false;

	crew_refresh(&device->crew);
	if (host->follows_uplink && grh->sgid_index < ip_config(host)->count)
		is_ours = ip_is_ours(host, dest);
	if (is_ours < 0)
		return NULL;
	/* Two ends may know the machine by different names, and must still agree on the headers. */
	if (is_ours) {
		from = ip_loopback(host);
		dest = &from->gid;
	} else {
		from = choose_source(host, grh);
	}
	neighbour = from ? neighbour_get(host, from, dest) : NULL;
	if (!neighbour)
		return NULL;
	*route = (struct route){
		.tci = av->sl << VLAN_PRIORITY_SHIFT | neighbour->via->vlan,
		.source_ip = from->gid,
		.dest_ip = *dest,
		.flow_label = grh->flow_label,
		.traffic_class = grh->traffic_class,
		.hop_limit = grh->hop_limit,
	};
	memcpy(route->source_mac, device_link(device)->mac, MAC_LEN);
	return neighbour;
}

struct dpv_ah *dpv_create_ah(struct dpv_pd *pd, const struct dpv_ah_attr *attr)
{
	struct neighbour *neighbour;
	struct route route;
	struct dpv_ah *ah;

	if (MISSING(pd) || MISSING(attr) || is_inherited(pd->device) || check_av(attr))
		return NULL;
	ah = malloc(sizeof(*ah));
	if (!ah)
		return fail_null(ENOMEM, "there is no memory for an address handle");
	device_lock(pd->device);
	neighbour = av_resolve(pd->device, attr, &route);
	pd->users += neighbour != NULL;
	device_unlock(pd->device);
	if (!neighbour) {
		free(ah);
		return NULL;
	}
	*ah = (struct dpv_ah){ .wah.next_hop = neighbour, .pd = pd, .attr = *attr };
	path_set_route(&ah->wah.path, &route);
	return ah;
}

/* Searching here spares every send a reference count. */
static const struct dpv_qp *find_user(const struct dpv_ah *ah)
{
	for (const struct dpv_qp *qp = LIST_FIRST(&ah->pd->datagram_qps); qp;
	     qp = LIST_NEXT(qp, in_pd))
		if (qp_uses_path(&qp->wqp.qp, &ah->wah.path))
			return qp;
	return NULL;
}

int dpv_destroy_ah(struct dpv_ah *ah)
{
	struct dpv_device *device;
	uint32_t user;

	if (MISSING(ah))
		return -EINVAL;
	device = ah->pd->device;
	if (is_inherited(device))
		return 0;
	device_lock(device);
	user = dpv_qp_num(find_user(ah));
	if (!user) {
		neighbour_put(&device->crew.ip, ah->wah.next_hop);
		ah->pd->users--;
	}
	device_unlock(device);
	if (user)
		return fail(EBUSY, "a send on QP %u still names the address handle", user);
	free(ah);
	return 0;
}

int dpv_query_ah(struct dpv_ah *ah, struct dpv_ah_attr *attr)
{
	if (MISSING(ah) || MISSING(attr) || is_inherited(ah->pd->device))
		return -errno;
	*attr = ah->attr;
	return 0;
}

/* Fill in the sender and its traffic class, and find whom it wrote to. False for no header. */
static bool read_grh(const struct dpv_grh *grh, struct dpv_global_route *back, union dpv_gid *dest)
{
	struct rte_ipv6_hdr ipv6;
	struct rte_ipv4_hdr ipv4;

	if (grh->raw[0] >> 4 == IPV6_VERSION) {
		memcpy(&ipv6, grh->raw, IPV6_LEN);
		memcpy(&back->dgid, &ipv6.src_addr, sizeof(back->dgid));
		memcpy(dest, &ipv6.dst_addr, sizeof(*dest));
		back->traffic_class = (uint8_t)(be32toh(ipv6.vtc_flow) >> IPV6_CLASS_SHIFT);
		return true;
	}
	memcpy(&ipv4, grh->raw + sizeof(*grh) - IPV4_LEN, IPV4_LEN);
	back->dgid = gid_from_ipv4(ipv4.src_addr);
	*dest = gid_from_ipv4(ipv4.dst_addr);
	back->traffic_class = ipv4.type_of_service;
	return ipv4.version_ihl == RTE_IPV4_VHL_DEF && ipv4_sum(&ipv4) == 0xffff;
}

int dpv_init_ah_from_wc(struct dpv_device *device, const struct dpv_wc *wc,
			const struct dpv_grh *grh, struct dpv_ah_attr *attr)
{
	struct dpv_global_route back = { 0 };
	const struct ip_address *ours = NULL;
	const struct ip_config *config;
	union dpv_gid dest;

	if (MISSING(device) || MISSING(wc) || MISSING(grh) || MISSING(attr) || is_inherited(device))
		return -errno;
	if (wc->status != DPV_WC_SUCCESS || !(wc->wc_flags & DPV_WC_GRH))
		return fail(EINVAL, "the completion is not that of a datagram received");
	config = device_addresses(device);
	if (read_grh(grh, &back, &dest))
		ours = gid_is_multicast(&dest) ? ip_source_for(config, &back.dgid)
					       : ip_find(config, &dest);
	if (!ours)
		return fail(EINVAL, "grh holds no IP header for this device: it must point to the "
				    "first byte of the receive's buffer");
	back.sgid_index = (uint8_t)(ours - config->addresses);
	*attr = (struct dpv_ah_attr){ .grh = back };
	return 0;
}

struct dpv_ah *dpv_create_ah_from_wc(struct dpv_pd *pd, const struct dpv_wc *wc,
				     const struct dpv_grh *grh)
{
	struct dpv_ah_attr attr = { 0 };

	if (MISSING(pd) || dpv_init_ah_from_wc(pd->device, wc, grh, &attr))
		return NULL;
	return dpv_create_ah(pd, &attr);
}
