/* SPDX-License-Identifier: BSD-3-Clause */
/* Which attributes each QP state transition takes, and which values they may have. */
#ifndef DPV_VERBS_QP_RULES_H
#define DPV_VERBS_QP_RULES_H

#include <dpverbs/verbs.h>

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

enum {
	DEFAULT_RD_ATOMIC = 16,
	DEFAULT_TIMEOUT = 14,
	DEFAULT_RETRY_CNT = 7,
	DEFAULT_MIN_RNR_TIMER = 6
};

const char *qp_state_name(enum dpv_qp_state state);

/* Such as "an RC QP". */
const char *qp_type_name(enum dpv_qp_type type);

/* The mask bits that mean anything to a service. */
unsigned int qp_type_attrs(enum dpv_qp_type type);

/* Each returns 0 or fail(). */
int qp_check_values(const struct dpv_qp_attr *attr, unsigned int mask,
		    const struct dpv_device *device);
int qp_check_transition(enum dpv_qp_type type, enum dpv_qp_state from, enum dpv_qp_state to,
			unsigned int mask);
int qp_check_connect(enum dpv_qp_type type, enum dpv_qp_state from, unsigned int mask);

/* Copy the fields that mask names. */
void qp_attr_merge(struct dpv_qp_attr *into, const struct dpv_qp_attr *from, unsigned int mask);

#endif
