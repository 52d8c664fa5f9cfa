/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames for our own MAC wait in a queue for receive(), and never reach the inner link. */
#include "link/backlog.h"
#include "link/wrapper.h"
#include "link/wrappers.h"
#include "wire/mad.h"
#include "wire/packet.h"

struct loopback {
	struct wrapper wrapper;
	bool outside_first;
	struct fifo looped;
	/* Outward frames that the inner link refused while a local one stood behind them. */
	struct backlog overtaken;
};

static struct loopback *loopback_of(struct link *link)
{
	return (struct loopback *)link;
}

/* Returns whether the way out is clear. */
static bool flush_overtaken(struct loopback *loop)
{
	if (!fifo_count(&loop->overtaken.fifo))
		return true;
	backlog_flush_or_expire(&loop->overtaken, loop->wrapper.inner, clock_now());
	return !fifo_count(&loop->overtaken.fifo);
}

static unsigned int loopback_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct loopback *loop = loopback_of(link);
	struct link *inner = loop->wrapper.inner;
	unsigned int count;

	flush_overtaken(loop);
	if (!fifo_count(&loop->looped))
		return link_receive(inner, frames, max);

	/* The two sources take turns to go first, so that neither starves the other. */
	loop->outside_first = !loop->outside_first;
	if (loop->outside_first) {
		count = link_receive(inner, frames, max);
		return count + fifo_take(&loop->looped, frames + count, max - count);
	}
	count = fifo_take(&loop->looped, frames, max);
	return count < max ? count + link_receive(inner, frames + count, max - count) : count;
}

/* Processes that are one device all send to their own MAC, and the number says who is meant. */
static bool is_local(const struct loopback *loop, const struct frame *frame)
{
	const struct fabric *fabric = loop->wrapper.link.info.fabric;
	uint32_t qp_num;

	if (!wrapper_owns_mac(&loop->wrapper, frame->data))
		return false;
	if (!fabric)
		return true;
	qp_num = frame_dest_qp(frame);
	return qp_num > GSI_QP && qp_num >> QP_SLOT_SHIFT == fabric->slot;
}

/* How many frames, from the first on, are local (or are not). */
static unsigned int run_length(const struct loopback *loop, const struct frame *frames,
			       unsigned int count, bool local)
{
	unsigned int run = 0;

	while (run < count && is_local(loop, &frames[run]) == local)
		run++;
	return run;
}

static unsigned int send_outward(struct loopback *loop, const struct frame *frames,
				 unsigned int count)
{
	unsigned int sent;

	if (!flush_overtaken(loop))
		return 0;
	sent = link_send(loop->wrapper.inner, frames, count);
	if (sent)
		loop->overtaken.stalled = false;
	return sent;
}

static unsigned int loopback_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct loopback *loop = loopback_of(link);
	unsigned int done = 0;

	while (done < count) {
		unsigned int end = done + run_length(loop, frames + done, count - done, false);

		if (end > done)
			done += send_outward(loop, frames + done, end - done);
		if (end == count)
			break;
		done += fifo_put(&loop->overtaken.fifo, frames + done, end - done);
		if (done < end)
			break;
		end += run_length(loop, frames + done, count - done, true);
		done += fifo_put(&loop->looped, frames + done, end - done);
		if (done < end)
			break;
	}
	return done;
}

static uint64_t loopback_maintain(struct link *link, uint64_t now)
{
	struct loopback *loop = loopback_of(link);

	return wrapper_maintain(&loop->wrapper, now, flush_overtaken(loop) ? NEVER : now + MSEC);
}

static int loopback_close(struct link *link)
{
	struct loopback *loop = loopback_of(link);

	flush_overtaken(loop);
	fifo_release(&loop->overtaken.fifo, loop->wrapper.inner);
	fifo_release(&loop->looped, loop->wrapper.inner);
	return wrapper_close(link);
}

static const struct link_ops loopback_ops = {
	.receive = loopback_receive,
	.reserve = wrapper_reserve,
	.send = loopback_send,
	.release = wrapper_release,
	.maintain = loopback_maintain,
	.doze = wrapper_doze,
	.is_up = wrapper_is_up,
	.close = loopback_close,
};

struct link *link_add_loopback(struct link *inner)
{
	struct loopback *loop = wrapper_new(sizeof(*loop), &loopback_ops, inner);

	if (!loop)
		return NULL;
	clock_init();
	loop->wrapper.link.info.loops_back = true;
	link_add_counts(&loop->wrapper.link.info, &loop->overtaken.counts);
	return &loop->wrapper.link;
}
