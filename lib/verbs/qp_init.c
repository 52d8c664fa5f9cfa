/* SPDX-License-Identifier: BSD-3-Clause */
/* What a QP may be made from, and the defaults. */
#include "memory/sgl.h"
#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/qp_rules.h"
#include "wire/inet.h"

enum { DEFAULT_INLINE = 64, FIRST_ETHERTYPE = 0x0600 };

static bool settle_cap(struct dpv_qp_cap *cap, enum dpv_qp_type type, bool has_srq)
{
	if (has_srq || !qp_type_has(type, HAS_RECEIVE_QUEUE))
		cap->max_recv_wr = cap->max_recv_sge = 0;
	else if (!settle_size(&cap->max_recv_wr, "max_recv_wr", DEFAULT_WR, MAX_QP_WR) ||
		 !settle_size(&cap->max_recv_sge, "max_recv_sge", DEFAULT_SGE, MAX_SGE))
		return false;
	if (!qp_type_has(type, HAS_SEND_QUEUE)) {
		*cap = (struct dpv_qp_cap){ 0 };
		return true;
	}
	return settle_size(&cap->max_send_wr, "max_send_wr", DEFAULT_WR, MAX_QP_WR) &&
	       settle_size(&cap->max_send_sge, "max_send_sge", DEFAULT_SGE, MAX_SGE) &&
	       settle_size(&cap->max_inline_data, "max_inline_data", DEFAULT_INLINE, MAX_INLINE);
}

int qp_check_protocol(enum dpv_qp_type type, uint32_t protocol)
{
	bool is_ipv6 = type == DPV_QPT_RAW_IPV6;

	if (is_ipv6 ? !protocol || protocol > UINT8_MAX || protocol == IPPROTO_ICMPV6
		    : (protocol && protocol < FIRST_ETHERTYPE) || protocol > UINT16_MAX ||
			      protocol == RTE_ETHER_TYPE_ARP || protocol == RTE_ETHER_TYPE_VLAN)
		return fail(
			EINVAL, "raw_protocol is %#x, and must be %s", protocol,
			is_ipv6 ? "a next header from 1 to 255, other than ICMPv6's"
				: "an Ethertype from 0x600 to 0xffff, other than ARP's and VLAN's");
	return 0;
}

static int check_queues(const struct dpv_device *device, const struct dpv_qp_init_attr *attr)
{
	if (attr->srq && !qp_type_has(attr->qp_type, MAY_HAVE_SRQ))
		return fail(EINVAL, "%s cannot have an SRQ", qp_type_name(attr->qp_type));
	if (attr->srq && attr->srq->pd->device != device)
		return fail(EINVAL, "a QP's SRQ must be of the same device as its PD");
	if (attr->srq && attr->srq->xrc)
		return fail(EINVAL, "an XRC SRQ serves only the requests that name its number");
	if (attr->send_cq &&
	    (attr->send_cq->device != device || (attr->recv_cq && attr->recv_cq->device != device)))
		return fail(EINVAL,
			    "a QP's completion queues must be of the same device as its PD");
	return 0;
}

static int check_init_attr(const struct dpv_device *device, const struct dpv_qp_init_attr *attr)
{
	if (attr->flags & ~DPV_QP_CREATE_SINGLE_THREADED)
		return fail(EINVAL, "the QP flags %#x are unknown",
			    attr->flags & ~DPV_QP_CREATE_SINGLE_THREADED);
	if (attr->qp_type == DPV_QPT_RD && (!attr->rdd || attr->rdd->domain.device != device))
		return fail(EINVAL, "an RD QP needs an rdd of the same device as its PD");
	if (qp_type_has(attr->qp_type, IS_RAW) && !device->crew.is_promiscuous &&
	    qp_check_protocol(attr->qp_type, attr->raw_protocol))
		return -EINVAL;
	return check_queues(device, attr);
}

/* Keep only what the type has a use for. */
static struct dpv_qp_init_attr settle_type(struct dpv_qp_init_attr attr)
{
	if (!qp_type_has(attr.qp_type, HAS_SEND_QUEUE))
		attr.send_cq = NULL;
	if (!qp_type_has(attr.qp_type, HAS_RECEIVE_QUEUE))
		attr.recv_cq = NULL;
	else if (!attr.recv_cq)
		attr.recv_cq = attr.send_cq;
	if (!qp_type_has(attr.qp_type, IS_RAW))
		attr.raw_protocol = 0;
	attr.sq_sig_all |= attr.qp_type == DPV_QPT_SRD;
	return attr;
}

struct dpv_qp *dpv_create_qp(struct dpv_pd *pd, const struct dpv_qp_init_attr *attr)
{
	struct dpv_qp_init_attr settled;
	struct dpv_device *device;
	bool is_target;

	if (MISSING(attr))
		return NULL;
	is_target = attr->qp_type == DPV_QPT_XRC_RECV;
	if ((is_target ? MISSING(attr->xrcd) : MISSING(pd) || MISSING(attr->send_cq)) ||
	    DIRTY(attr->reserved) || DIRTY(attr->cap.reserved))
		return NULL;
	device = is_target ? attr->xrcd->domain.device : pd->device;
	if (is_inherited(device))
		return NULL;
	settled = *attr;
	settled.qp_type = attr->qp_type ? attr->qp_type : DPV_QPT_RC;
	if (!qp_type_is_public(settled.qp_type))
		return fail_null(EOPNOTSUPP, "qp_type is %d, which is not a dpv_qp_type",
				 attr->qp_type);
	settled = settle_type(settled);
	if (check_init_attr(device, &settled) ||
	    !settle_cap(&settled.cap, settled.qp_type, settled.srq))
		return NULL;
	return qp_create(device, is_target ? NULL : pd, &settled);
}
