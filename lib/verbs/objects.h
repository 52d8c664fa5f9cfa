/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains, and the objects that belong to one. */
#ifndef DPV_VERBS_OBJECTS_H
#define DPV_VERBS_OBJECTS_H

#include "memory/pages.h"
#include "verbs/cq.h"

struct dpv_pd {
	struct dpv_device *device;
	uint32_t users;
};

struct dpv_mr {
	struct region region;
	struct dpv_pd *pd;
	struct pages pages;    /* Zero unless it owns its memory. */
	struct dpv_mr *parent; /* The region that does, if one of ours does. */
	uint32_t users;
};

struct dpv_qp {
	struct worker_qp wqp;
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_cq *send_cq;
	struct dpv_cq *recv_cq;
	struct dpv_qp_cap cap;
	unsigned int forced_flags; /* DPV_SEND_SIGNALED, under sq_sig_all. */
	struct dpv_qp_attr attr;   /* As last set. The role guards it. */
};

/* Make a QP's attributes those of a new one. Needs the device's lock and the role. */
void qp_reset_attr(struct dpv_qp *qp);

#endif
