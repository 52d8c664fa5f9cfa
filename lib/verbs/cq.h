/* SPDX-License-Identifier: BSD-3-Clause */
/* What is behind a CQ's handle. */
#ifndef DPV_VERBS_CQ_H
#define DPV_VERBS_CQ_H

#include "verbs/device.h"

struct dpv_cq {
	struct completion_queue queue;
	struct dpv_device *device;
	uint32_t users;
};

#endif
