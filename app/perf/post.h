/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting from lists that are built once, so that a message costs only its addresses. */
#ifndef DPV_APP_PERF_POST_H
#define DPV_APP_PERF_POST_H

#include "cli/util.h"
#include "perf/run.h"

/*
 * A wr_id holds the lane, and the messages that the completion stands for: none for a note. On SRD,
 * where each stands for one, it holds one more than that message's place in the lane's flags.
 */
static inline uint64_t make_wr_id(const struct lane *lane, uint32_t messages)
{
	return (uint64_t)messages << 32 | lane->index;
}

static inline struct lane *wc_lane(const struct run *run, const struct dpv_wc *wc)
{
	return &run->lanes[(uint32_t)wc->wr_id];
}

static inline uint32_t wc_messages(const struct dpv_wc *wc)
{
	return wc->wr_id >> 32;
}

/* How many more requests the lane may post now. */
static inline uint64_t post_room(const struct run *run, const struct lane *lane)
{
	uint64_t edge = lane->completed + run->plan.window;

	if (run->plan.uses_notes)
		edge = min(edge, lane->peer_served + run->plan.slots);
	return edge - lane->posted;
}

void post_build_lists(struct run *run, uint32_t rkey);

/* Have a request go to the peer's lane, where the QP does not know the way. */
void post_address(const struct run *run, const struct lane *lane, struct dpv_send_wr *wr);

/* Post the lane's next requests, at most MAX_BATCH, and ask for a completion of the last. */
int post_requests(struct run *run, struct lane *lane, uint32_t count, bool signalled);

/* Top up the lane's receives, a batch at a time, if it takes any. */
int post_receives(struct run *run, struct lane *lane);

#endif
