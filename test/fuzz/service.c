/* SPDX-License-Identifier: BSD-3-Clause */
/* The targets of the transport services: requester and responder together. */
#include "service.h"

#include <sys/mman.h>

struct service service;

static void choose_attr(void)
{
	static const uint32_t psns[] = { 0, MASK_24 - 2, 0x7ffffe, 0x123456 };
	struct dpv_qp_attr *attr = &service.attr;
	uint32_t choice = take(2);

	attr->path_mtu = DPV_MTU_256 + choice % 5;
	attr->sq_psn = psns[choice / 8 % RTE_DIM(psns)];
	attr->max_rd_atomic = attr->max_dest_rd_atomic = 16 >> choice / 32 % 4;
	attr->retry_cnt = 7 >> choice / 128 % 4;
	attr->rnr_retry = 7 >> choice / 512 % 4;
	attr->timeout = 14 >> choice / 2048 % 2;
	attr->qkey = QKEY;
	attr->ah_attr.grh.sgid_index = service.gid_index;
}

static void open_addresses(void)
{
	struct dpv_ah_attr attr = service.attr.ah_attr;
	struct dpv_gid_entry entry;

	MUST(!dpv_query_gid(rig_device, service.gid_index, &entry));
	service.attr.ah_attr.grh.dgid = attr.grh.dgid = entry.gid;
	service.ah = dpv_create_ah(pd, &attr);
	service.group = attr.grh.dgid = group_gid(!gid_is_ipv4(&entry.gid), 200);
	service.group_ah = dpv_create_ah(pd, &attr);
	MUST(service.ah && service.group_ah);
}

/* Only a domain that has a file reaches other processes. */
static struct dpv_xrcd *open_shared_xrcd(void)
{
	static int file = -1;

	if (file < 0)
		file = memfd_create("xrcd", MFD_CLOEXEC);
	return dpv_open_xrcd(rig_device, file);
}

void srq_create(uint32_t index)
{
	const struct dpv_srq_init_attr attr = {
		.attr = { .max_wr = 16, .max_sge = MAX_PIECES, .srq_limit = index * 2 },
		.xrcd = service.xrcd,
		.cq = service.xrcd ? service.cq : NULL
	};

	service.srqs[index] = dpv_create_srq(pd, &attr);
	MUST(service.srqs[index]);
	script_learn(dpv_srq_num(service.srqs[index]));
}

static enum dpv_qp_type type_of(enum dpv_qp_type type, uint32_t index)
{
	if (type == DPV_QPT_XRC_SEND && index % 2)
		return DPV_QPT_XRC_RECV;
	return type == DPV_QPT_RAW_ETHERTYPE && index >= 2 ? DPV_QPT_RAW_IPV6 : type;
}

static void open_ends(enum dpv_qp_type type)
{
	bool may_share = type != DPV_QPT_RD && type != DPV_QPT_XRC_SEND;

	for (uint32_t i = 0; i < ENDS; i++) {
		struct end *end = &service.ends[i];

		end->type = type_of(type, i);
		end->srq = may_share && i >= 2 ? service.srqs[0] : NULL;
		if (service.rdd && i < 2) {
			end->eec = dpv_create_eec(service.rdd);
			script_learn(dpv_eec_num(end->eec));
		}
		end_create(end);
	}
	for (uint32_t i = 0; i < ENDS; i++) {
		end_connect(&service.ends[i]);
		post_receives(&service.ends[i], pick(4));
	}
	for (uint32_t i = 0, count = pick(3); i < count; i++)
		post_bind(&service.ends[i]);
}

void service_open(enum dpv_qp_type type, uint32_t detour)
{
	static const uint8_t opcodes[] = {
		[DPV_QPT_RC] = SERVICE_RC,   [DPV_QPT_UC] = SERVICE_UC,
		[DPV_QPT_UD] = SERVICE_UD,   [DPV_QPT_RD] = SERVICE_RD,
		[DPV_QPT_SRD] = SERVICE_SRD, [DPV_QPT_XRC_SEND] = SERVICE_XRC,
	};
	struct dpv_port_attr port;

	MUST(!dpv_query_port(rig_device, &port));
	service = (struct service){ .opcodes = opcodes[type], .detour = detour };
	service.gid_index = pick(RTE_MIN(port.gid_tbl_len, (uint8_t)OWN_GIDS));
	service.cq =
		dpv_create_cq(rig_device, &(struct dpv_cq_init_attr){ .cqe = rarely() ? 2 : 256 });
	service.xrcd = type == DPV_QPT_XRC_SEND ? open_shared_xrcd() : NULL;
	service.rdd = type == DPV_QPT_RD ? dpv_alloc_rdd(rig_device) : NULL;
	grants_open();
	tickets_open();
	choose_attr();
	open_addresses();
	for (uint32_t i = 0; i < SRQS; i++)
		srq_create(i);
	open_ends(type);
}

/* Whatever has happened to it, a QP that fails gives back all of its work. */
static void check_flush(const struct end *end)
{
	dpv_modify_qp(end->qp, &(struct dpv_qp_attr){ .qp_state = DPV_QPS_ERR }, DPV_QP_STATE);
	if (tickets_are_due(end))
		rig_flow(0);
	EXPECT(service.has_overflowed || !tickets_are_due(end), "a work request never completed");
}

void service_close(void)
{
	for (struct end *end = service.ends; end < service.ends + ENDS; end++) {
		check_flush(end);
		end_destroy(end);
		MUST(!end->eec || !dpv_destroy_eec(end->eec));
	}
	for (uint32_t i = 0; i < SRQS; i++)
		MUST(!dpv_destroy_srq(service.srqs[i]));
	MUST(!dpv_destroy_ah(service.ah) && !dpv_destroy_ah(service.group_ah));
	MUST(!service.xrcd || !dpv_close_xrcd(service.xrcd));
	MUST(!service.rdd || !dpv_dealloc_rdd(service.rdd));
	MUST(!dpv_destroy_cq(service.cq));
	tickets_close();
	grants_close();
}

bool service_attend(void)
{
	struct dpv_wc wcs[16];
	bool has_any = false;
	int count;

	while ((count = dpv_poll_cq(service.cq, RTE_DIM(wcs), wcs)) > 0) {
		for (const struct dpv_wc *wc = wcs; wc < wcs + count; wc++) {
			ticket_complete(wc);
			if (!wc->status &&
			    (wc->opcode == DPV_WC_LOCAL_INV || wc->wc_flags & DPV_WC_WITH_INV))
				grants_note_invalidation();
		}
		has_any = true;
	}
	service.has_overflowed |= count < 0;
	return has_any;
}

static void fuzz_service(enum dpv_qp_type type)
{
	static action *const actions[] = { service_post_send, service_post_recv, service_post_send,
					   service_forge,     service_post_send, service_post_recv,
					   service_forge,     service_control };
	static const struct role role = { actions, RTE_DIM(actions), service_attend };

	rig_open(nic_open(type == DPV_QPT_XRC_SEND), &role);
	service_open(type, 0);
	rig_play();
	service_close();
	rig_close();
}

#define SERVICE_TARGET(name, type)  \
	void fuzz_##name(void)      \
	{                           \
		fuzz_service(type); \
	}

SERVICE_TARGET(rc, DPV_QPT_RC)
SERVICE_TARGET(uc, DPV_QPT_UC)
SERVICE_TARGET(ud, DPV_QPT_UD)
SERVICE_TARGET(rd, DPV_QPT_RD)
SERVICE_TARGET(xrc, DPV_QPT_XRC_SEND)
SERVICE_TARGET(srd, DPV_QPT_SRD)
SERVICE_TARGET(raw, DPV_QPT_RAW_ETHERTYPE)
