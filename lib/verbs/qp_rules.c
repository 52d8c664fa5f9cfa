/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/qp_rules.h"

#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "verbs/args.h"
#include "verbs/device.h"

struct attribute {
	unsigned int bit;
	const char *bit_name;
	const char *field_name;
	size_t offset;
	size_t size;
	uint32_t min;
	uint32_t max;
};

#define ATTRIBUTE(bit, field, min, max)                                          \
	{                                                                        \
		DPV_QP_##bit, #bit, #field, offsetof(struct dpv_qp_attr, field), \
			RTE_SIZEOF_FIELD(struct dpv_qp_attr, field), min, max    \
	}

static const struct attribute attributes[] = {
	ATTRIBUTE(STATE, qp_state, DPV_QPS_RESET, DPV_QPS_ERR),
	ATTRIBUTE(CUR_STATE, cur_qp_state, DPV_QPS_RESET, DPV_QPS_ERR),
	ATTRIBUTE(EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify, 0, 1),
	ATTRIBUTE(ACCESS_FLAGS, qp_access_flags, 0, UINT32_MAX),
	ATTRIBUTE(PKEY_INDEX, pkey_index, 0, UINT16_MAX),
	ATTRIBUTE(PORT, port_num, 1, 1),
	ATTRIBUTE(QKEY, qkey, 0, UINT32_MAX),
	ATTRIBUTE(AV, ah_attr, 0, 0), /* Not a number: see check_av(). */
	ATTRIBUTE(PATH_MTU, path_mtu, DPV_MTU_256, DPV_MTU_4096),
	ATTRIBUTE(TIMEOUT, timeout, 0, 31),
	ATTRIBUTE(RETRY_CNT, retry_cnt, 0, 7),
	ATTRIBUTE(RNR_RETRY, rnr_retry, 0, 7),
	ATTRIBUTE(RQ_PSN, rq_psn, 0, MASK_24),
	ATTRIBUTE(MAX_QP_RD_ATOMIC, max_rd_atomic, 0, MAX_RD_ATOMIC),
	ATTRIBUTE(MIN_RNR_TIMER, min_rnr_timer, 0, 31),
	ATTRIBUTE(SQ_PSN, sq_psn, 0, MASK_24),
	ATTRIBUTE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 0, MAX_RD_ATOMIC),
	/* 0 and 1 are for management, and 0xffffff is for multicast. */
	ATTRIBUTE(DEST_QPN, dest_qp_num, 2, MASK_24 - 1),
};

enum {
	LEAST_ATTRS = STATE_ATTRS | DPV_QP_EN_SQD_ASYNC_NOTIFY,
	COMMON_ATTRS = LEAST_ATTRS | DPV_QP_PKEY_INDEX | DPV_QP_PORT | DPV_QP_SQ_PSN,
	UD_ATTRS = COMMON_ATTRS | DPV_QP_QKEY,
	UC_ATTRS = COMMON_ATTRS | DPV_QP_ACCESS_FLAGS | DPV_QP_AV | DPV_QP_PATH_MTU |
		   DPV_QP_DEST_QPN | DPV_QP_RQ_PSN,
	RESPONDER_ATTRS = DPV_QP_MAX_DEST_RD_ATOMIC | DPV_QP_MIN_RNR_TIMER,
	RELIABLE_ATTRS = RETRY_ATTRS | RESPONDER_ATTRS,
	RC_ATTRS = UC_ATTRS | RELIABLE_ATTRS,
	EEC_ATTRS = RC_ATTRS &
		    ~(DPV_QP_ACCESS_FLAGS | DPV_QP_MAX_QP_RD_ATOMIC | DPV_QP_MAX_DEST_RD_ATOMIC),
	SRD_OPTIONS = RETRY_ATTRS & ~DPV_QP_MAX_QP_RD_ATOMIC,

	QUEUES = HAS_SEND_QUEUE | HAS_RECEIVE_QUEUE,
	PLAIN = QUEUES | MAY_HAVE_SRQ,
};

const struct qp_type qp_types[] = {
	[DPV_QPT_RC] = { "an RC QP", QP_RC, PLAIN, RC_ATTRS, 0 },
	[DPV_QPT_UC] = { "a UC QP", QP_UC, PLAIN, UC_ATTRS, 0 },
	[DPV_QPT_UD] = { "a UD QP", QP_UD, PLAIN | USES_AH, UD_ATTRS, 0 },
	[DPV_QPT_RAW_IPV6] = { "a raw IPv6 QP", QP_RAW_IPV6, PLAIN | USES_AH | IS_RAW,
			       LEAST_ATTRS | DPV_QP_PORT, 0 },
	[DPV_QPT_RAW_ETHERTYPE] = { "a raw Ethertype QP", QP_RAW_ETHERTYPE, PLAIN | IS_RAW,
				    LEAST_ATTRS | DPV_QP_PORT, 0 },
	[DPV_QPT_RD] = { "an RD QP", QP_RD, QUEUES | IN_RDD,
			 LEAST_ATTRS | DPV_QP_QKEY | DPV_QP_ACCESS_FLAGS, 0 },
	[DPV_QPT_XRC_SEND] = { "an XRC initiator", QP_XRC_INITIATOR, HAS_SEND_QUEUE, RC_ATTRS,
			       RESPONDER_ATTRS },
	[DPV_QPT_XRC_RECV] = { "an XRC target", QP_XRC_TARGET, IN_XRCD, RC_ATTRS,
			       RETRY_ATTRS & ~DPV_QP_TIMEOUT },
	[DPV_QPT_SRD] = { "an SRD QP", QP_SRD, PLAIN | USES_AH, UD_ATTRS | SRD_OPTIONS,
			  SRD_OPTIONS },
	[QPT_EEC] = { "an EE context", QP_EEC, IN_RDD, EEC_ATTRS, 0 },
	[QPT_XRC_SRQ] = { "an XRC SRQ", QP_XRC_SRQ, IN_XRCD, 0, 0 },
};

/* For all services: each ignores the attributes that it lacks. */
struct transition {
	enum dpv_qp_state from;
	enum dpv_qp_state to;
	unsigned int required;
	unsigned int optional;
	unsigned int optional_on_rc;
};

enum {
	RIGHTS = DPV_QP_ACCESS_FLAGS | DPV_QP_QKEY,
	RTS_OPTIONS = DPV_QP_CUR_STATE | RIGHTS | DPV_QP_MIN_RNR_TIMER,
};

static const struct transition transitions[] = {
	{ DPV_QPS_RESET, DPV_QPS_INIT, INIT_ATTRS, 0, 0 },
	{ DPV_QPS_INIT, DPV_QPS_INIT, 0, INIT_ATTRS, 0 },
	{ DPV_QPS_INIT, DPV_QPS_RTR, RTR_ATTRS, RIGHTS | DPV_QP_PKEY_INDEX, 0 },
	{ DPV_QPS_RTR, DPV_QPS_RTS, RTS_ATTRS, RTS_OPTIONS, 0 },
	{ DPV_QPS_RTS, DPV_QPS_RTS, 0, RTS_OPTIONS, 0 },
	{ DPV_QPS_RTS, DPV_QPS_SQD, 0, DPV_QP_EN_SQD_ASYNC_NOTIFY, 0 },
	{ DPV_QPS_SQD, DPV_QPS_SQD, 0, RIGHTS | DPV_QP_PKEY_INDEX | DPV_QP_AV,
	  RELIABLE_ATTRS | DPV_QP_PORT },
	{ DPV_QPS_SQD, DPV_QPS_RTS, 0, RTS_OPTIONS, 0 },
	{ DPV_QPS_SQE, DPV_QPS_RTS, 0, RTS_OPTIONS, 0 },
};

static uint32_t value_of(const struct attribute *attribute, const struct dpv_qp_attr *attr)
{
	const void *field = (const char *)attr + attribute->offset;

	if (attribute->size == sizeof(uint8_t))
		return *(const uint8_t *)field;
	return attribute->size == sizeof(uint16_t) ? *(const uint16_t *)field
						   : *(const uint32_t *)field;
}

int qp_check_values(const struct dpv_qp_attr *attr, unsigned int mask,
		    const struct dpv_device *device)
{
	enum dpv_mtu port_mtu =
		ip_path_mtu(&device->crew.ip, mask & DPV_QP_AV ? &attr->ah_attr.grh.dgid : NULL);
	unsigned int unknown = mask;

	if (mask & DPV_QP_PATH_MTU && attr->path_mtu > DPV_MTU_4096)
		return fail(EINVAL,
			    "path_mtu is %u, and must be a code from DPV_MTU_256 to DPV_MTU_4096",
			    attr->path_mtu);

	for (const struct attribute *a = attributes; a < attributes + RTE_DIM(attributes); a++) {
		if (mask & a->bit & ~DPV_QP_AV &&
		    check_range(a->field_name, value_of(a, attr), a->min, a->max))
			return -EINVAL;
		unknown &= ~a->bit;
	}
	if (unknown)
		return fail(EINVAL, "the attribute mask's bits %#x are not supported", unknown);
	if (mask & DPV_QP_ACCESS_FLAGS && attr->qp_access_flags & ~QP_ACCESS)
		return fail(EINVAL, "qp_access_flags has the unknown bits %#x",
			    attr->qp_access_flags & ~QP_ACCESS);
	if (mask & DPV_QP_PATH_MTU && attr->path_mtu > port_mtu)
		return fail(EINVAL, "the path MTU is %u, but the port carries at most %u",
			    DPV_MTU_BYTES(attr->path_mtu), DPV_MTU_BYTES(port_mtu));
	if (mask & DPV_QP_PKEY_INDEX &&
	    check_range("pkey_index", attr->pkey_index, 0, device_pkeys(device)->count - 1))
		return -EINVAL;
	if (mask & DPV_QP_AV && gid_is_multicast(&attr->ah_attr.grh.dgid))
		return fail(EINVAL, "the peer's address, %s, is not that of a single host",
			    GID_TEXT(&attr->ah_attr.grh.dgid));
	return mask & DPV_QP_AV ? check_av(&attr->ah_attr) : 0;
}

static int refuse(enum dpv_qp_type type, const struct transition *transition, const char *verb,
		  unsigned int bits)
{
	char names[256] = "";
	int used = 0;

	for (const struct attribute *a = attributes; a < attributes + RTE_DIM(attributes); a++)
		if (bits & a->bit)
			used += snprintf(names + used, sizeof(names) - used, "%s%s",
					 used ? ", " : "", a->bit_name);
	return fail(EINVAL, "%s to %s on %s %s %s", qp_state_name(transition->from),
		    qp_state_name(transition->to), qp_type_name(type), verb, names);
}

static int check_mask(enum dpv_qp_type type, const struct transition *transition, unsigned int mask)
{
	unsigned int allowed =
		DPV_QP_STATE | transition->required | transition->optional |
		(qp_type_attrs(type) & RESPONDER_ATTRS ? transition->optional_on_rc : 0);
	unsigned int missing =
		transition->required & qp_type_attrs(type) & ~(mask | qp_types[type].spared);
	unsigned int extra = mask & ~(allowed & qp_type_attrs(type));

	if (missing)
		return refuse(type, transition, "needs", missing);
	return extra ? refuse(type, transition, "does not take", extra) : 0;
}

int qp_check_transition(enum dpv_qp_type type, enum dpv_qp_state from, enum dpv_qp_state to,
			unsigned int mask)
{
	if (to == DPV_QPS_RESET || (to == DPV_QPS_ERR && from != DPV_QPS_RESET))
		return check_mask(type, &(struct transition){ .from = from, .to = to }, mask);
	for (size_t i = 0; i < RTE_DIM(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return check_mask(type, &transitions[i], mask);
	return fail(EINVAL, "%s cannot go from %s to %s", qp_type_name(type), qp_state_name(from),
		    qp_state_name(to));
}

int qp_check_connect(enum dpv_qp_type type, enum dpv_qp_state from, unsigned int mask)
{
	const struct transition shortcut = { .from = from,
					     .to = DPV_QPS_RTS,
					     .optional = CONNECT_ATTRS };

	if (from > DPV_QPS_INIT)
		return fail(EINVAL, "the QP is in %s, and only one in RESET or INIT can connect",
			    qp_state_name(from));
	return check_mask(type, &shortcut, mask);
}

void qp_attr_merge(struct dpv_qp_attr *into, const struct dpv_qp_attr *from, unsigned int mask)
{
	for (const struct attribute *a = attributes; a < attributes + RTE_DIM(attributes); a++)
		if (mask & a->bit)
			memcpy((char *)into + a->offset, (const char *)from + a->offset, a->size);
}
