/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP, neighbour discovery, echo, IGMP and MLD, while UD QPs await neighbours and join groups. */
#include "rig.h"

enum { HANDLES = 4, QPS = 2, GROUPS = 4 };

static struct {
	struct dpv_pd *pd;
	struct dpv_cq *cq;
	struct dpv_qp *qps[QPS];
	struct dpv_ah *ahs[HANDLES];
	bool is_attached[QPS][2][GROUPS];
} ip;

static void inject(void)
{
	struct parcel *parcel = wire_insert();

	specimen_of_signalling(parcel);
	for (uint32_t count = pick(4); count; count--)
		tamper(parcel);
	if (!rarely())
		rig_flow(1);
}

/* The last is behind the gateway. */
static union dpv_gid pick_neighbour(unsigned int index)
{
	uint8_t host = 1 + pick(6);

	return host < 6 ? subnet_gid(index, host) : gid_from_ipv4(htobe32(0xcb007101));
}

static void replace_handle(struct dpv_ah **ah)
{
	struct dpv_ah_attr attr = { .grh.sgid_index = pick(OWN_GIDS) };

	attr.grh.dgid = pick_neighbour(attr.grh.sgid_index);
	if (!*ah || !dpv_destroy_ah(*ah))
		*ah = dpv_create_ah(ip.pd, &attr);
}

static void send_to_neighbour(void)
{
	struct dpv_ah **ah = &ip.ahs[pick(HANDLES)];
	struct dpv_send_wr wr = { .opcode = DPV_WR_SEND, .send_flags = DPV_SEND_SIGNALED };

	if (!*ah || pick(2))
		replace_handle(ah);
	wr.wr.ud.ah = *ah;
	wr.wr.ud.remote_qpn = 2;
	dpv_post_send(PICK(ip.qps), &wr, NULL);
}

static void fix_neighbour(void)
{
	static const uint8_t mac[MAC_LEN] = { 0x02, 0xff };
	const union dpv_gid gid = pick_neighbour(pick(OWN_GIDS));

	dpv_set_neighbour(rig_device, &gid, pick(2) ? NULL : mac);
}

static void set_membership(uint32_t number, bool wanted)
{
	uint32_t qp = number % QPS, version = number / QPS % 2, group = number / QPS / 2;
	const union dpv_gid gid = group_gid(version, group);
	bool *is_attached = &ip.is_attached[qp][version][group];

	if (wanted != *is_attached &&
	    !(wanted ? dpv_attach_mcast : dpv_detach_mcast)(ip.qps[qp], &gid))
		*is_attached = wanted;
}

static void change_membership(void)
{
	uint32_t number = pick(sizeof(ip.is_attached));

	set_membership(number, pick(3) < 2);
}

static bool attend(void)
{
	struct dpv_wc wcs[16];

	return dpv_poll_cq(ip.cq, RTE_DIM(wcs), wcs) > 0;
}

void fuzz_ip(void)
{
	static action *const actions[] = { inject, send_to_neighbour, inject, change_membership,
					   inject, fix_neighbour };
	static const struct role role = { actions, RTE_DIM(actions), attend };
	struct link *link = nic_open(false);

	link->info.mtu = pick(2) ? MAX_LINK_MTU : 1500;
	rig_open(link, &role);
	memset(&ip, 0, sizeof(ip));
	ip.pd = dpv_alloc_pd(rig_device);
	ip.cq = dpv_create_cq(rig_device, &(struct dpv_cq_init_attr){ .cqe = 32 });
	for (uint32_t i = 0; i < QPS; i++) {
		const struct dpv_qp_init_attr attr = { .send_cq = ip.cq,
						       .cap = { .max_send_wr = 8,
								.max_recv_wr = 8 },
						       .qp_type = DPV_QPT_UD };

		ip.qps[i] = dpv_create_qp(ip.pd, &attr);
		MUST(!dpv_connect_qp(ip.qps[i], NULL, NULL, 0));
	}
	rig_play();
	for (uint32_t number = 0; number < sizeof(ip.is_attached); number++)
		set_membership(number, false);
	for (uint32_t i = 0; i < QPS; i++)
		MUST(!dpv_destroy_qp(ip.qps[i]));
	for (uint32_t i = 0; i < HANDLES; i++)
		MUST(!ip.ahs[i] || !dpv_destroy_ah(ip.ahs[i]));
	MUST(!dpv_destroy_cq(ip.cq) && !dpv_dealloc_pd(ip.pd));
	rig_close();
}
