/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames that reach the wrong worker. A buffer belongs to the link that it came from, so a frame is
 * only lent: it goes to its QP's worker by one rte_ring, and comes back by another.
 */
#ifndef DPV_WORKER_HANDOVER_H
#define DPV_WORKER_HANDOVER_H

#include <stdalign.h>

#include <rte_config.h>

#include "link/link.h"

enum { MAX_WORKERS = 16 };

struct rte_ring;
struct worker;

/* A worker's side of it. The arrays go by the other worker's index. */
struct handover {
	struct rte_ring *out[MAX_WORKERS];
	struct rte_ring *back[MAX_WORKERS];
	alignas(RTE_CACHE_LINE_SIZE) uint32_t lent;
};

/* Returns 0 or -ENOMEM. Either way handover_fini() may follow. */
int handover_init(struct worker *worker);
void handover_fini(struct worker *worker);

/* Take back every frame, used or not, once no worker runs. */
void handover_recall(struct worker *worker);

/* The rest need the role. */

/* The frames that it may take in or send to a group, if each had to go to every other worker. */
unsigned int handover_room(const struct worker *worker);

/* Lend the frames of a burst that are for others' QPs. Returns how many are left, at its start. */
unsigned int handover_sort(struct worker *worker, struct frame *frames, unsigned int count);

/* Lend another worker a copy of a frame. */
void handover_copy(struct worker *worker, struct worker *to, const struct frame *frame);

/* Take in a burst from each other worker, and release what has come back. True if any came. */
bool handover_serve(struct worker *worker);

#endif
