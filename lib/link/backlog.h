/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that a wrapper has taken from its caller, and that the inner link has yet to take. */
#ifndef DPV_LINK_BACKLOG_H
#define DPV_LINK_BACKLOG_H

#include "link/fifo.h"
#include "util/clock.h"

struct backlog {
	bool stalled; /* The link has taken no frame since stalled_at. */
	uint64_t stalled_at;
	struct link_counts counts; /* Its wrapper's. */
	struct fifo fifo;
};

/* Send what the link will take, in order. Returns whether that was everything. */
bool backlog_flush(struct backlog *backlog, struct link *link);

/* Flush, and drop what is left if the link is dead, so that it holds up nothing behind it. */
void backlog_flush_or_expire(struct backlog *backlog, struct link *link, uint64_t now);

#endif
