/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/qp_rules.h"

#include <stdio.h>
#include <string.h>

#include <rte_common.h>

#include "transport/connection.h"
#include "verbs/args.h"

enum { MAX_FLOW_LABEL = 0xfffff };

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
	ATTRIBUTE(ACCESS_FLAGS, qp_access_flags, 0, ANY_ACCESS),
	ATTRIBUTE(PKEY_INDEX, pkey_index, 0, 0),
	ATTRIBUTE(PORT, port_num, 1, 1),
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

struct transition {
	enum dpv_qp_state from;
	enum dpv_qp_state to;
	unsigned int required;
	unsigned int optional;
};

enum { RTS_OPTIONS = DPV_QP_CUR_STATE | DPV_QP_ACCESS_FLAGS | DPV_QP_MIN_RNR_TIMER };

static const struct transition transitions[] = {
	{ DPV_QPS_RESET, DPV_QPS_INIT, INIT_ATTRS, 0 },
	{ DPV_QPS_INIT, DPV_QPS_INIT, 0, INIT_ATTRS },
	{ DPV_QPS_INIT, DPV_QPS_RTR, RTR_ATTRS, DPV_QP_ACCESS_FLAGS | DPV_QP_PKEY_INDEX },
	{ DPV_QPS_RTR, DPV_QPS_RTS, RTS_ATTRS, RTS_OPTIONS },
	{ DPV_QPS_RTS, DPV_QPS_RTS, 0, RTS_OPTIONS },
};

const char *qp_state_name(enum dpv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return names[state];
}

static uint32_t value_of(const struct attribute *attribute, const struct dpv_qp_attr *attr)
{
	const void *field = (const char *)attr + attribute->offset;

	if (attribute->size == sizeof(uint8_t))
		return *(const uint8_t *)field;
	return attribute->size == sizeof(uint16_t) ? *(const uint16_t *)field
						   : *(const uint32_t *)field;
}

static int check_range(const char *name, uint32_t value, uint32_t min, uint32_t max)
{
	if (value >= min && value <= max)
		return 0;
	if (min == max)
		return fail(EINVAL, "%s is %u, and must be %u", name, value, min);
	return fail(EINVAL, "%s is %u, and must be from %u to %u", name, value, min, max);
}

static int check_av(const struct dpv_ah_attr *av)
{
	uint32_t addr;

	if (reserved_is_dirty(av->reserved, sizeof(av->reserved), "ah_attr") ||
	    check_range("grh.reserved", av->grh.reserved, 0, 0) ||
	    check_range("sgid_index", av->grh.sgid_index, 0, 0) ||
	    check_range("flow_label", av->grh.flow_label, 0, MAX_FLOW_LABEL))
		return -EINVAL;
	return gid_to_ipv4(&av->grh.dgid, &addr);
}

int qp_check_values(const struct dpv_qp_attr *attr, unsigned int mask, enum dpv_mtu port_mtu)
{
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
	if (mask & DPV_QP_PATH_MTU && attr->path_mtu > port_mtu)
		return fail(EINVAL, "the path MTU is %u, but the port carries at most %u",
			    DPV_MTU_BYTES(attr->path_mtu), DPV_MTU_BYTES(port_mtu));
	return mask & DPV_QP_AV ? check_av(&attr->ah_attr) : 0;
}

static int refuse(const struct transition *transition, const char *verb, unsigned int bits)
{
	char names[256] = "";
	int used = 0;

	for (const struct attribute *a = attributes; a < attributes + RTE_DIM(attributes); a++)
		if (bits & a->bit)
			used += snprintf(names + used, sizeof(names) - used, "%s%s",
					 used ? ", " : "", a->bit_name);
	return fail(EINVAL, "%s to %s on an RC QP %s %s", qp_state_name(transition->from),
		    qp_state_name(transition->to), verb, names);
}

static int check_mask(const struct transition *transition, unsigned int mask)
{
	unsigned int missing = transition->required & ~mask;
	unsigned int extra = mask & ~(DPV_QP_STATE | transition->required | transition->optional);

	if (missing)
		return refuse(transition, "needs", missing);
	return extra ? refuse(transition, "does not take", extra) : 0;
}

int qp_check_transition(enum dpv_qp_state from, enum dpv_qp_state to, unsigned int mask)
{
	if (to == DPV_QPS_RESET || (to == DPV_QPS_ERR && from != DPV_QPS_RESET))
		return check_mask(&(struct transition){ .from = from, .to = to }, mask);
	for (size_t i = 0; i < RTE_DIM(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return check_mask(&transitions[i], mask);
	return fail(EINVAL, "an RC QP cannot go from %s to %s", qp_state_name(from),
		    qp_state_name(to));
}

void qp_attr_merge(struct dpv_qp_attr *into, const struct dpv_qp_attr *from, unsigned int mask)
{
	for (const struct attribute *a = attributes; a < attributes + RTE_DIM(attributes); a++)
		if (mask & a->bit)
			memcpy((char *)into + a->offset, (const char *)from + a->offset, a->size);
}
