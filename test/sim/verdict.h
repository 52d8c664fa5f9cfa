/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides whether a failure had a cause, and whether its status is the one for that cause. */
#ifndef SIM_VERDICT_H
#define SIM_VERDICT_H

#include <dpverbs/verbs.h>

struct flow;
struct request;
struct world;

/* Call these before the flow records the status. */
void verdict_on_send(const struct flow *flow, const struct request *request,
		     enum dpv_wc_status status);
void verdict_on_receive(const struct flow *flow, const struct request *request,
			enum dpv_wc_status status);

/* Call these once all is quiet. */
void verdict_on_flow(const struct flow *flow);
void verdict_on_counters(const struct world *world);

#endif
