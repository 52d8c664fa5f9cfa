/* SPDX-License-Identifier: BSD-3-Clause */
/* Draws a connection's attributes and all its requests, before anything runs. */
#ifndef SIM_PLAN_H
#define SIM_PLAN_H

struct flow;

/* Plans the flow and its reverse. */
void plan_connection(struct flow *flow);
void plan_free(struct flow *flow);

#endif
