/* SPDX-License-Identifier: BSD-3-Clause */
/* What is behind the handles of a CQ and a completion channel. */
#ifndef DPV_VERBS_CQ_H
#define DPV_VERBS_CQ_H

#include <rte_common.h>

#include "verbs/channel.h"

struct dpv_comp_channel {
	struct channel base;
};

struct dpv_cq {
	struct completion_queue queue;
	struct dpv_device *device;
	_Atomic(struct worker *) worker; /* That of its QPs. It changes under device_lock(). */
	uint32_t users;
	struct dpv_cq_init_attr attr; /* As it was made. */
};

static inline struct dpv_cq *cq_of_trigger(struct trigger *trigger)
{
	return container_of(trigger, struct dpv_cq, queue.trigger);
}

#endif
