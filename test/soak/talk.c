/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects of a talk. */
#include "talk.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define OP(name) (1U << DPV_WR_##name)

enum {
	SENDS = OP(SEND) | OP(SEND_WITH_IMM),
	TRANSFERS = SENDS | OP(RDMA_WRITE) | OP(RDMA_WRITE_WITH_IMM) | OP(RDMA_READ),
	ALL = TRANSFERS | OP(ATOMIC_CMP_AND_SWP) | OP(ATOMIC_FETCH_AND_ADD) | OP(ATOMIC_WRITE) |
	      OP(FLUSH),
	ACCESS = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_READ |
		 DPV_ACCESS_REMOTE_ATOMIC | DPV_ACCESS_MW_BIND | DPV_ACCESS_FLUSH_GLOBAL,
	/* No one flipped bit makes these out of a protocol that the device speaks. */
	FIRST_ETHERTYPE = 0xa100,
	FIRST_NEXT_HEADER = 192,
};

const struct service_info services[SERVICES] = {
	[RC] = { "RC", DPV_QPT_RC, true, ALL | OP(BIND_MW) | OP(LOCAL_INV) },
	[UC] = { "UC", DPV_QPT_UC, false, SENDS | OP(RDMA_WRITE_WITH_IMM) },
	[UD] = { "UD", DPV_QPT_UD, false, SENDS },
	[MULTICAST] = { "multicast", DPV_QPT_UD, false, SENDS },
	[RD] = { "RD", DPV_QPT_RD, true, ALL },
	[XRC] = { "XRC", DPV_QPT_XRC_SEND, true, ALL },
	[SRD] = { "SRD", DPV_QPT_SRD, true, TRANSFERS },
	[RAW_ETHERTYPE] = { "raw", DPV_QPT_RAW_ETHERTYPE, false, OP(SEND) },
	[RAW_IPV6] = { "raw-IPv6", DPV_QPT_RAW_IPV6, false, OP(SEND) },
};

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void site_open(struct site *site, const struct dpv_device_config *config, int xrcd_file)
{
	MUST(site->device = dpv_open_device(config));
	MUST(site->pd = dpv_alloc_pd(site->device));
	MUST(site->channel = dpv_cm_create_channel(site->device));
	MUST(site->xrcd = dpv_open_xrcd(site->device, xrcd_file));
	MUST(!dpv_query_port(site->device, &site->port));
}

void site_close(struct site *site)
{
	MUST(!dpv_close_xrcd(site->xrcd));
	MUST(!dpv_cm_destroy_channel(site->channel));
	MUST(!dpv_dealloc_pd(site->pd));
	MUST(!dpv_close_device(site->device));
}

uint16_t ethertype_of(const struct talk *talk, bool of_hub)
{
	return FIRST_ETHERTYPE + 2 * talk->ours.place + of_hub;
}

static union dpv_gid group_of(const struct talk *talk)
{
	return (union dpv_gid){ .raw = { [10] = 0xff, 0xff, 239, 1, 1, talk->ours.place } };
}

/* A QP that the id does not connect. */
static void start_alone(struct talk *talk, struct dpv_qp_init_attr init)
{
	const struct dpv_qp_attr attr = { .qkey = talk->ours.qkey, .timeout = ACK_TIMEOUT };
	const union dpv_gid group = group_of(talk);
	enum service service = talk->ours.service;
	unsigned int mask = service == SRD ? DPV_QP_QKEY | DPV_QP_TIMEOUT : DPV_QP_QKEY;

	init.raw_protocol = service == RAW_IPV6 ? FIRST_NEXT_HEADER + talk->ours.place
						: ethertype_of(talk, talk->is_hub);
	MUST(talk->qp = dpv_create_qp(talk->site->pd, &init));
	MUST(!dpv_connect_qp(talk->qp, NULL, &attr, service >= RAW_ETHERTYPE ? 0 : mask));
	if (service == MULTICAST)
		MUST(!dpv_attach_mcast(talk->qp, &group));
}

static void create_qps(struct talk *talk, const struct site *owner)
{
	struct dpv_qp_init_attr init = { .send_cq = talk->cq,
					 .qp_type = services[talk->ours.service].type,
					 .sq_sig_all = 1 };
	struct dpv_pd *pd = talk->site->pd;

	if (talk->ours.service == XRC && talk->is_hub) {
		const struct dpv_srq_init_attr srq = { .xrcd = owner->xrcd, .cq = talk->cq };

		MUST(talk->srq = dpv_create_srq(owner->pd, &srq));
		init = (struct dpv_qp_init_attr){ .xrcd = talk->site->xrcd };
	}
	if (talk->ours.service == RD) {
		MUST(talk->rdd = init.rdd = dpv_alloc_rdd(talk->site->device));
		MUST(talk->eec = dpv_cm_create_eec(talk->id, talk->rdd));
		start_alone(talk, init);
	} else if (talk->ours.service <= UC || talk->ours.service == XRC) {
		MUST(talk->qp = dpv_cm_create_qp(talk->id, pd, &init));
	} else {
		start_alone(talk, init);
		init.qp_type = DPV_QPT_RC;
		MUST(talk->tether = dpv_cm_create_qp(talk->id, pd, &init));
	}
}

struct talk *talk_open(struct site *site, struct dpv_cm_id *id, struct card terms, bool is_hub)
{
	const struct site *owner = terms.service == XRC && site->annex ? site->annex : site;
	struct talk *talk = malloc(sizeof(*talk));

	MUST(talk);
	*talk = (struct talk){
		.site = site, .is_hub = is_hub, .ours = terms, .dice = { arc4random() }, .id = id
	};
	MUST(!dpv_cm_set_context(id, talk));
	MUST(talk->cq = dpv_create_cq(owner->device, &(struct dpv_cq_init_attr){ .cqe = 32 }));
	MUST(talk->mr = dpv_alloc_mr(owner->pd, sizeof(*talk->arena), ACCESS));
	if (terms.service == RC)
		MUST(talk->mw = dpv_alloc_mw(site->pd, DPV_MW_TYPE_2));
	talk->arena = dpv_mr_addr(talk->mr);
	create_qps(talk, owner);
	talk->ours.addr = (uintptr_t)talk->arena->target;
	talk->ours.rkey = dpv_mr_rkey(talk->mr);
	talk->ours.number = talk->srq ? dpv_srq_num(talk->srq) : dpv_qp_num(talk->qp);
	memcpy(talk->ours.mac, site->port.mac, sizeof(talk->ours.mac));
	for (uint32_t i = 0; i < RECEIVES && (is_hub || terms.service != XRC); i++)
		talk_post_receive(talk, i);
	return talk;
}

struct dpv_cm_param talk_param(const struct talk *talk)
{
	return (struct dpv_cm_param){ .private_data = &talk->ours,
				      .private_data_len = sizeof(talk->ours),
				      .ack_timeout = ACK_TIMEOUT,
				      .timeout_ms = CM_TIMEOUT_MS };
}

struct card card_of_peer(struct dpv_cm_id *id)
{
	struct dpv_cm_id_info info;
	struct card card;

	MUST(!dpv_cm_query_id(id, &info));
	memcpy(&card, info.private_data, sizeof(card));
	return card;
}

void talk_start(struct talk *talk)
{
	struct dpv_cm_id_info info;

	MUST(!dpv_cm_query_id(talk->id, &info));
	if (talk->ours.service == MULTICAST)
		info.ah_attr = (struct dpv_ah_attr){ .grh.dgid = group_of(talk) };
	if (talk->tether && talk->ours.service != RAW_ETHERTYPE)
		MUST(talk->ah = dpv_create_ah(talk->site->pd, &info.ah_attr));
	talk->theirs = card_of_peer(talk->id);
	talk->has_started = true;
}

void talk_close(struct talk *talk)
{
	const union dpv_gid group = group_of(talk);

	MUST(!dpv_cm_destroy_id(talk->id));
	MUST(talk->ours.service != MULTICAST || !dpv_detach_mcast(talk->qp, &group));
	MUST(!dpv_destroy_qp(talk->qp));
	MUST(!talk->tether || !dpv_destroy_qp(talk->tether));
	MUST(!talk->eec || !dpv_destroy_eec(talk->eec));
	MUST(!talk->rdd || !dpv_dealloc_rdd(talk->rdd));
	MUST(!talk->srq || !dpv_destroy_srq(talk->srq));
	MUST(!talk->ah || !dpv_destroy_ah(talk->ah));
	MUST(!talk->mw || !dpv_dealloc_mw(talk->mw));
	MUST(!dpv_dereg_mr(talk->mr));
	MUST(!dpv_destroy_cq(talk->cq));
	free(talk);
}
