/* SPDX-License-Identifier: BSD-3-Clause */
/* The CQs, domains, QPs and SRQs that a test's service needs. */
#ifndef DPV_APP_PERF_QUEUES_H
#define DPV_APP_PERF_QUEUES_H

#include "perf/run.h"

/* queues_close() is due even if this fails. */
int queues_open(struct run *run);

/* Not 0 if a verb failed. */
int queues_close(struct run *run);

static inline int queues_post_recv(const struct lane *lane, struct dpv_recv_wr *wr)
{
	int error = lane->srq ? dpv_post_srq_recv(lane->srq, wr, NULL)
			      : dpv_post_recv(lane->qp, wr, NULL);

	return error ? fail_verb("post a receive") : 0;
}

#endif
