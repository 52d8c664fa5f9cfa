/* SPDX-License-Identifier: BSD-3-Clause */
/* What each type of QP has, which attributes each transition takes, and their values. */
#ifndef DPV_VERBS_QP_RULES_H
#define DPV_VERBS_QP_RULES_H

#include <stdbool.h>

#include <dpverbs/verbs.h>

#include "worker/status.h"

/* The attributes that each step up from RESET needs, on a service that has them. */
enum {
	INIT_ATTRS = DPV_QP_PKEY_INDEX | DPV_QP_PORT | DPV_QP_ACCESS_FLAGS | DPV_QP_QKEY,
	RTR_ATTRS = DPV_QP_AV | DPV_QP_PATH_MTU | DPV_QP_DEST_QPN | DPV_QP_RQ_PSN |
		    DPV_QP_MAX_DEST_RD_ATOMIC | DPV_QP_MIN_RNR_TIMER,
	RETRY_ATTRS =
		DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY | DPV_QP_MAX_QP_RD_ATOMIC,
	RTS_ATTRS = DPV_QP_SQ_PSN | RETRY_ATTRS,
	CONNECT_ATTRS = INIT_ATTRS | RTR_ATTRS | RTS_ATTRS,
	STATE_ATTRS = DPV_QP_STATE | DPV_QP_CUR_STATE,
};

enum { DEFAULT_RD_ATOMIC = 16, DEFAULT_RETRY_CNT = 7, DEFAULT_MIN_RNR_TIMER = 6 };

/* Types that only the library makes. */
#define QPT_EEC     ((enum dpv_qp_type)(DPV_QPT_SRD + 1))
#define QPT_XRC_SRQ ((enum dpv_qp_type)(DPV_QPT_SRD + 2))

enum qp_part {
	HAS_SEND_QUEUE = 1 << 0,
	HAS_RECEIVE_QUEUE = 1 << 1,
	MAY_HAVE_SRQ = 1 << 2,
	IN_XRCD = 1 << 3,
	IN_RDD = 1 << 4,
	USES_AH = 1 << 5,
	IS_RAW = 1 << 6,
};

struct qp_type {
	const char *name; /* Such as "an RC QP". */
	uint8_t kind;
	uint8_t parts;
	unsigned int attrs;  /* The mask bits that mean anything to it. */
	unsigned int spared; /* Those of them that it never needs. */
};

extern const struct qp_type qp_types[QPT_XRC_SRQ + 1];

/* Whether the application may ask for it. */
static inline bool qp_type_is_public(enum dpv_qp_type type)
{
	return (unsigned int)type <= DPV_QPT_SRD && qp_types[type].name;
}

static inline bool qp_type_has(enum dpv_qp_type type, enum qp_part part)
{
	return qp_types[type].parts & part;
}

static inline const char *qp_type_name(enum dpv_qp_type type)
{
	return qp_types[type].name;
}

static inline unsigned int qp_type_attrs(enum dpv_qp_type type)
{
	return qp_types[type].attrs;
}

/* Each returns 0 or fail(). */
int qp_check_values(const struct dpv_qp_attr *attr, unsigned int mask,
		    const struct dpv_device *device);
int qp_check_transition(enum dpv_qp_type type, enum dpv_qp_state from, enum dpv_qp_state to,
			unsigned int mask);
int qp_check_protocol(enum dpv_qp_type type, uint32_t protocol);
int qp_check_connect(enum dpv_qp_type type, enum dpv_qp_state from, unsigned int mask);

/* Copy the fields that mask names. */
void qp_attr_merge(struct dpv_qp_attr *into, const struct dpv_qp_attr *from, unsigned int mask);

#endif
