/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames between the transport and the link: built ones first, and then empty ones. */
#ifndef DPV_WORKER_OUTBOX_H
#define DPV_WORKER_OUTBOX_H

#include "link/link.h"
#include "util/counters.h"

/* A burst of data, and an answer to each frame of a burst received. */
enum { OUTBOX_FRAMES = 2 * LINK_BURST };

struct outbox {
	struct frame_supply supply; /* frames[0] up to supply.next are built. */
	uint64_t refused_since;     /* NEVER while the link takes what it is offered. */
	struct frame frames[OUTBOX_FRAMES];
};

void outbox_init(struct outbox *outbox, struct link *link);
void outbox_fini(struct outbox *outbox, struct link *link);

/* Offer the built frames to the link, and top up the rest. Giving up drops refused ones. */
void outbox_flush(struct outbox *outbox, struct link *link, struct counters *counters, uint64_t now,
		  bool gives_up);

static inline uint32_t outbox_built(const struct outbox *outbox)
{
	return (uint32_t)(outbox->supply.next - outbox->frames);
}

static inline bool outbox_needs_flush(const struct outbox *outbox)
{
	return supply_left(&outbox->supply) != OUTBOX_FRAMES;
}

#endif
