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

/* To ask for its state may take a system call, so that comes second. */
static bool is_dead(struct link *link, uint64_t stall)
{
	return stall >= LINK_PATIENCE && stall >= link_patience(&link->info, link_is_up(link));
}

void backlog_flush_or_expire(struct backlog *backlog, struct link *link, uint64_t now)
{
	if (backlog_flush(backlog, link))
		return;
	if (!backlog->stalled) {
		backlog->stalled = true;
		backlog->stalled_at = now;
	} else if (is_dead(link, now - backlog->stalled_at)) {
		backlog->counts.counters.value[COUNT_tx_link_stalled] += fifo_count(&backlog->fifo);
		fifo_release(&backlog->fifo, link);
	}
}
