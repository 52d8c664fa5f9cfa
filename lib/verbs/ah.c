/* SPDX-License-Identifier: BSD-3-Clause */
/* Address vectors and handles. */
#include <stdlib.h>

#include "verbs/args.h"
#include "verbs/objects.h"
#include "wire/inet.h"

struct route route_from_av(const struct dpv_device *device, const struct dpv_ah_attr *av)
{
	struct route route = {
		.source_ip = device->worker.ip.config.addr,
		.flow_label = av->grh.flow_label,
		.traffic_class = av->grh.traffic_class,
		.hop_limit = av->grh.hop_limit,
	};

	memcpy(route.source_mac, device->link->info.mac, MAC_LEN);
	gid_to_ipv4(&av->grh.dgid, &route.dest_ip);
	return route;
}

struct dpv_ah *dpv_create_ah(struct dpv_pd *pd, const struct dpv_ah_attr *attr)
{
	struct neighbour *neighbour;
	struct route route;
	struct dpv_ah *ah;

	if (MISSING(pd) || MISSING(attr) || is_inherited(pd->device) || check_av(attr))
		return NULL;
	route = route_from_av(pd->device, attr);
	if (IN_MULTICAST(be32toh(route.dest_ip)))
		return fail_null(EOPNOTSUPP, "multicast is not supported");
	ah = malloc(sizeof(*ah));
	if (!ah)
		return fail_null(ENOMEM, "there is no memory for an address handle");
	device_lock(pd->device);
	neighbour = neighbour_get(&pd->device->worker.ip, route.dest_ip);
	pd->users += neighbour != NULL;
	device_unlock(pd->device);
	if (!neighbour) {
		free(ah);
		return NULL;
	}
	*ah = (struct dpv_ah){ .wah.hop.neighbour = neighbour, .pd = pd, .attr = *attr };
	path_set_route(&ah->wah.path, &route);
	return ah;
}

/* Searching here spares every send a reference count. */
static const struct dpv_qp *find_user(const struct dpv_ah *ah)
{
	for (const struct dpv_qp *qp = LIST_FIRST(&ah->pd->datagram_qps); qp;
	     qp = LIST_NEXT(qp, in_pd)) {
		const struct work_queue *sq = &qp->wqp.qp.sq;
		const struct send_wqe *wqe;

		for (uint32_t index = wq_tail(sq); (wqe = wq_peek(sq, index)); index++)
			if (wqe->ud.path == &ah->wah.path)
				return qp;
	}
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
		neighbour_put(&device->worker.ip, ah->wah.hop.neighbour);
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

int dpv_init_ah_from_wc(struct dpv_device *device, const struct dpv_wc *wc,
			const struct dpv_grh *grh, struct dpv_ah_attr *attr)
{
	struct rte_ipv4_hdr ip;

	if (MISSING(device) || MISSING(wc) || MISSING(grh) || MISSING(attr) || is_inherited(device))
		return -errno;
	if (wc->status != DPV_WC_SUCCESS || !(wc->wc_flags & DPV_WC_GRH))
		return fail(EINVAL, "the completion is not that of a datagram received");
	memcpy(&ip, grh->raw + sizeof(*grh) - IPV4_LEN, IPV4_LEN);
	if (ip.version_ihl != RTE_IPV4_VHL_DEF || ipv4_sum(&ip) != 0xffff ||
	    ip.dst_addr != device->worker.ip.config.addr)
		return fail(EINVAL, "grh holds no IP header for this device: it must point to the "
				    "first byte of the receive's buffer");
	*attr = (struct dpv_ah_attr){
		.grh = { .dgid = gid_from_ipv4(ip.src_addr), .traffic_class = ip.type_of_service },
	};
	return 0;
}

struct dpv_ah *dpv_create_ah_from_wc(struct dpv_pd *pd, const struct dpv_wc *wc,
				     const struct dpv_grh *grh)
{
	struct dpv_ah_attr attr;

	if (MISSING(pd) || dpv_init_ah_from_wc(pd->device, wc, grh, &attr))
		return NULL;
	return dpv_create_ah(pd, &attr);
}
