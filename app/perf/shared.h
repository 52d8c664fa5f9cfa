/* SPDX-License-Identifier: BSD-3-Clause */
/* --srq: one receive queue, whose buffers are the target slots of all lanes together. */
#ifndef DPV_APP_PERF_SHARED_H
#define DPV_APP_PERF_SHARED_H

#include "perf/run.h"

/* These do nothing unless this end needs an SRQ. It opens before the QPs, and starts after. */
int shared_open(struct run *run);
int shared_start(struct run *run);
int shared_close(struct run *run);

/* The lane on whose QP a receive completed. */
static inline struct lane *shared_lane(const struct run *run, const struct dpv_wc *wc)
{
	const struct shared *shared = &run->shared;
	uint32_t place = wc->qp_num & shared->mask;

	while (shared->by_number[place]->qpn != wc->qp_num)
		place = (place + 1) & shared->mask;
	return shared->by_number[place];
}

/* A receive's wr_id is its slot. */
static inline uint8_t *shared_payload(const struct run *run, uint64_t slot)
{
	return run->lanes->target + target_offset(&run->plan, slot);
}

/* Replace the receive that had this slot, by the next shared_flush() at the latest. */
int shared_replace(struct run *run, uint64_t slot);
int shared_flush(struct run *run);

#endif
