/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device can tell about itself. */
#include <stdio.h>

#include "memory/pages.h"
#include "memory/sgl.h"
#include "verbs/args.h"
#include "verbs/device.h"
#include "wire/icrc.h"

enum dpv_mtu device_mtu(const struct dpv_device *device)
{
	enum dpv_mtu mtu = DPV_MTU_4096;

	while (DPV_MTU_BYTES(mtu) + ROCE_OVERHEAD > device->link->info.mtu)
		mtu--;
	return mtu;
}

int dpv_query_device(struct dpv_device *device, struct dpv_device_attr *attr)
{
	if (MISSING(device) || MISSING(attr) || is_inherited(device))
		return -errno;
	*attr = (struct dpv_device_attr){
		.max_qp = QP_NUMS - FIRST_QP_NUM,
		.max_qp_wr = MAX_QP_WR,
		.max_sge = MAX_SGE,
		.max_inline_data = MAX_INLINE,
		.max_qp_rd_atom = MAX_RD_ATOMIC,
		.max_cqe = MAX_CQE,
		.max_mr = KEY_INDEXES - 1,
		.max_neighbours = MAX_NEIGHBOURS,
		.max_msg_sz = MAX_MESSAGE,
		.progress = device->worker.mode,
		.worker_cpu = device->worker.cpu,
		.crc_kernel = icrc.name,
	};
	hugepages_query(&attr->hugepage_size, &attr->hugepages_free);
	return 0;
}

int dpv_query_port(struct dpv_device *device, struct dpv_port_attr *attr)
{
	const struct ip_config *ip;
	const struct link_info *link;

	if (MISSING(device) || MISSING(attr) || is_inherited(device))
		return -errno;
	ip = &device->worker.ip.config;
	link = &device->link->info;
	*attr = (struct dpv_port_attr){
		.active_mtu = device_mtu(device),
		.link_mtu = link->mtu,
		.numa_node = link->numa_node,
		.gid = gid_from_ipv4(ip->addr),
		.prefix_len = ip->prefix_len,
	};
	snprintf(attr->name, sizeof(attr->name), "%s", link->name);
	snprintf(attr->driver, sizeof(attr->driver), "%s", link->driver);
	memcpy(attr->mac, link->mac, MAC_LEN);
	if (ip->gateway)
		attr->gateway = gid_from_ipv4(ip->gateway);
	worker_lock(&device->worker);
	attr->state = worker_link_is_up(&device->worker) ? DPV_PORT_ACTIVE : DPV_PORT_DOWN;
	worker_unlock(&device->worker);
	return 0;
}

int dpv_query_counters(struct dpv_device *device, struct dpv_counter *counters, int max)
{
	if (MISSING(device) || (max > 0 && MISSING(counters)) || is_inherited(device))
		return -errno;
	if (max < 0)
		return fail(EINVAL, "dpv_query_counters: max is negative");
	worker_lock(&device->worker);
	for (int i = 0; i < max && i < COUNTER_COUNT; i++)
		counters[i] = (struct dpv_counter){
			.name = counter_texts[i].name,
			.description = counter_texts[i].description,
			.value = device->worker.counters.value[i],
		};
	worker_unlock(&device->worker);
	return COUNTER_COUNT;
}
