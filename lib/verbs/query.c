/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device can tell about itself. */
#include <stdio.h>

#include "memory/pages.h"
#include "memory/sgl.h"
#include "verbs/args.h"
#include "verbs/device.h"
#include "wire/icrc.h"

/* The latest, as the device may be behind a shared port that has only just come. */
static const struct ip_config *fresh_addresses(struct dpv_device *device)
{
	crew_lock(&device->crew);
	crew_refresh(&device->crew);
	crew_unlock(&device->crew);
	return device_addresses(device);
}

int dpv_query_device(struct dpv_device *device, struct dpv_device_attr *attr)
{
	if (MISSING(device) || MISSING(attr) || is_inherited(device))
		return -errno;
	*attr = (struct dpv_device_attr){
		.max_qp = END_QP_NUM - FIRST_QP_NUM,
		.max_qp_wr = MAX_QP_WR,
		.max_sge = MAX_SGE,
		.max_inline_data = MAX_INLINE,
		.max_qp_rd_atom = MAX_RD_ATOMIC,
		.max_cqe = MAX_CQE,
		.max_mr = KEY_INDEXES - 1,
		.max_neighbours = MAX_NEIGHBOURS,
		.max_mcast_grp = MAX_GROUPS,
		.max_cm_id = CM_ID_INDEXES - 1,
		.max_srd_peers = MAX_SRD_PEERS,
		.max_workers = MAX_WORKERS,
		.max_gids = MAX_ADDRESSES,
		.max_pkeys = MAX_PKEYS,
		.max_host_devices = SLOTS,
		.max_msg_sz = MAX_MESSAGE,
		.progress = device->crew.workers->mode,
		.workers = device->crew.size,
		.worker_cpu = device->crew.workers->cpu,
		.flags = device->flags,
		.crc_kernel = icrc.name,
	};
	hugepages_query(&attr->hugepage_size, &attr->hugepages_free);
	return 0;
}

int dpv_query_port(struct dpv_device *device, struct dpv_port_attr *attr)
{
	const struct ip_config *config;
	const struct ip_address *ip;
	const struct link_info *link;

	if (MISSING(device) || MISSING(attr) || is_inherited(device))
		return -errno;
	config = fresh_addresses(device);
	ip = config->addresses;
	link = device_link(device);
	*attr = (struct dpv_port_attr){
		.active_mtu = device_mtu(device),
		.link_mtu = config->mtu,
		.numa_node = link->numa_node,
		.gid = ip->gid,
		.gateway = ip->gateway,
		.prefix_len = ip->prefix_len,
		.gid_tbl_len = (uint8_t)config->count,
		.pkey_tbl_len = (uint8_t)device_pkeys(device)->count,
	};
	snprintf(attr->name, sizeof(attr->name), "%s", link->name);
	snprintf(attr->driver, sizeof(attr->driver), "%s", link->driver);
	memcpy(attr->mac, link->mac, MAC_LEN);
	crew_lock(&device->crew);
	attr->state = worker_link_is_up(device->crew.workers) ? DPV_PORT_ACTIVE : DPV_PORT_DOWN;
	crew_unlock(&device->crew);
	return 0;
}

int dpv_query_gid(struct dpv_device *device, unsigned int index, struct dpv_gid_entry *entry)
{
	const struct ip_address *address;
	const struct ip_config *config;

	if (MISSING(device) || MISSING(entry) || is_inherited(device))
		return -errno;
	config = fresh_addresses(device);
	if (check_range("index", index, 0, config->count - 1))
		return -EINVAL;
	address = &config->addresses[index];
	*entry = (struct dpv_gid_entry){
		.gid = address->gid,
		.gateway = address->gateway,
		.vlan_id = address->vlan,
		.prefix_len = address->prefix_len,
	};
	return 0;
}

int dpv_query_pkey(struct dpv_device *device, unsigned int index, uint16_t *pkey)
{
	if (MISSING(device) || MISSING(pkey) || is_inherited(device) ||
	    check_range("index", index, 0, device_pkeys(device)->count - 1))
		return -errno;
	*pkey = device_pkeys(device)->values[index];
	return 0;
}
