/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --verify: every message has its own content, which is compared where it lands.
 *
 * A responder sees nothing of a reliable WRITE, READ or atomic, so the ends trade notes: empty
 * SENDs whose immediate data says how many requests the sender has completed, and how many of its
 * peer's it has served. To serve a request is to check what it left in its slot, or after a READ to
 * put the next message there. A requester comes back to a slot only once it has been served.
 */
#ifndef DPV_APP_PERF_VERIFY_H
#define DPV_APP_PERF_VERIFY_H

#include "perf/pattern.h"
#include "perf/run.h"

#define NOTE_RECEIVES 16

static inline uint64_t message_seed(const struct lane *lane, enum side requester, uint64_t message)
{
	return pattern_seed(lane->index * SIDES + requester, message);
}

/* Give the rings their first content, whether or not it will be checked, and await notes. */
int verify_prepare(struct run *run, struct lane *lane);

/* Before posting the lane's next count requests. */
int verify_fill(struct run *run, struct lane *lane, uint32_t count);

/* Before counting the lane's next count requests as completed. */
int verify_completed(struct run *run, struct lane *lane, uint32_t count);

/* Before counting the peer's next request as served. */
int verify_serve(struct run *run, struct lane *lane);

/* Check one of the peer's SENDs or WRITEs, given its number on the lane. */
int verify_landed(struct run *run, const struct lane *lane, const uint8_t *data, uint64_t message);

int verify_take_note(struct run *run, struct lane *lane, uint32_t imm_data);

/* Send a note, if one is due. */
int verify_send_note(struct run *run, struct lane *lane);

#endif
