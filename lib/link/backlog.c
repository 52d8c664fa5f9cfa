/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/backlog.h"

bool backlog_flush(struct backlog *backlog, struct link *link)
{
	while (fifo_count(&backlog->fifo)) {
		struct frame frames[LINK_BURST];
		unsigned int count = fifo_peek(&backlog->fifo, frames, LINK_BURST);
		unsigned int sent = link_send(link, frames, count);

		backlog->fifo.head += sent;
		if (sent)
			backlog->stalled = false;
		if (sent < count)
			return false;
	}
	return true;
}

void backlog_flush_or_expire(struct backlog *backlog, struct link *link, uint64_t now)
{
	if (backlog_flush(backlog, link))
		return;
	if (!backlog->stalled) {
		backlog->stalled = true;
		backlog->stalled_at = now;
	} else if (now - backlog->stalled_at >= BACKLOG_PATIENCE) {
		fifo_release(&backlog->fifo, link);
	}
}
