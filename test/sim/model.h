/* SPDX-License-Identifier: BSD-3-Clause */
/* What RC promises an application, checked against each completion and the memory behind it. */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include <dpverbs/verbs.h>

struct flow;
struct world;

/* Check a completion, and take back the buffers that it frees. */
void model_complete(struct world *world, const struct dpv_cq *cq, const struct dpv_wc *wc);

/* Once all is quiet and every CQ is drained: check that each QP is in the state it should be. */
void model_check_states(struct world *world);

/* Once every QP has been flushed: check what failed work left behind, and release the rest. */
void model_finish(struct flow *flow);

#endif
