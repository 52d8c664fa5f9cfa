/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Harm to frames sent. A frame's fate is drawn once, as it is taken from the caller, and it then
 * waits in a backlog: so a seed gives the same harm however the inner link pushes back.
 */
#include "link/backlog.h"
#include "link/wrapper.h"
#include "link/wrappers.h"
#include "util/prng.h"

/* A frame held back, with no other to follow it, leaves within two of these. */
#define TICK (500 * USEC)

_Static_assert(FIFO_FRAMES >= 2 * LINK_BURST + 1, "room for a burst, its copies and a late frame");

struct injector {
	struct wrapper wrapper;
	struct faults chances;
	struct prng prng;
	struct frame held; /* Waits to be overtaken, if it has data. */
	uint64_t held_until;
	struct backlog backlog;
};

static struct injector *injector_of(struct link *link)
{
	return (struct injector *)link;
}

static void let_held_go(struct injector *injector)
{
	if (injector->held.data)
		fifo_put(&injector->backlog.fifo, &injector->held, 1);
	injector->held.data = NULL;
}

static void pass_on(struct injector *injector, const struct frame *frame)
{
	fifo_put(&injector->backlog.fifo, frame, 1);
	let_held_go(injector);
}

static void duplicate(struct injector *injector, const struct frame *frame)
{
	struct frame copy;

	if (!link_reserve(injector->wrapper.inner, &copy, 1))
		return;
	memcpy(copy.data, frame->data, frame->len);
	copy.len = frame->len;
	copy.is_raw = frame->is_raw;
	pass_on(injector, &copy);
}

static void flip_a_bit(struct injector *injector, const struct frame *frame)
{
	uint32_t bit = prng_below(&injector->prng, frame->len * 8);

	frame->data[bit / 8] ^= 1U << (bit % 8);
}

static void harm(struct injector *injector, const struct frame *frame)
{
	const struct faults *chances = &injector->chances;
	struct prng *prng = &injector->prng;

	/* Ethernet's own check is all that guards a raw frame, and no virtual port makes it. */
	if (prng_chance(prng, chances->drop) ||
	    (frame->is_raw && prng_chance(prng, chances->corrupt))) {
		injector->backlog.counts.counters.value[COUNT_tx_injected_drops]++;
		link_release(injector->wrapper.inner, frame, 1);
		return;
	}
	if (prng_chance(prng, chances->dup))
		duplicate(injector, frame);
	if (!frame->is_raw && prng_chance(prng, chances->corrupt))
		flip_a_bit(injector, frame);
	if (prng_chance(prng, chances->reorder) && !injector->held.data) {
		injector->held = *frame;
		injector->held_until = NEVER;
	} else {
		pass_on(injector, frame);
	}
}

static unsigned int faults_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct injector *injector = injector_of(link);

	if (!backlog_flush(&injector->backlog, injector->wrapper.inner))
		return 0;
	for (unsigned int i = 0; i < count; i++)
		harm(injector, &frames[i]);
	backlog_flush(&injector->backlog, injector->wrapper.inner);
	return count;
}

static unsigned int faults_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct injector *injector = injector_of(link);

	backlog_flush(&injector->backlog, injector->wrapper.inner);
	return link_receive(injector->wrapper.inner, frames, max);
}

/* Always due again soon, since send() has no way to ask for an earlier call. */
static uint64_t faults_maintain(struct link *link, uint64_t now)
{
	struct injector *injector = injector_of(link);

	if (injector->held_until == NEVER)
		injector->held_until = now + TICK;
	if (now >= injector->held_until)
		let_held_go(injector);
	backlog_flush_or_expire(&injector->backlog, injector->wrapper.inner, now);
	return wrapper_maintain(&injector->wrapper, now,
				injector->held.data ? injector->held_until : now + TICK);
}

static int faults_close(struct link *link)
{
	struct injector *injector = injector_of(link);

	let_held_go(injector);
	backlog_flush(&injector->backlog, injector->wrapper.inner);
	fifo_release(&injector->backlog.fifo, injector->wrapper.inner);
	return wrapper_close(link);
}

static const struct link_ops faults_ops = {
	.receive = faults_receive,
	.reserve = wrapper_reserve,
	.send = faults_send,
	.release = wrapper_release,
	.maintain = faults_maintain,
	.doze = wrapper_doze,
	.is_up = wrapper_is_up,
	.close = faults_close,
};

struct link *link_add_faults(struct link *inner, const struct faults *faults)
{
	struct injector *injector = wrapper_new(sizeof(*injector), &faults_ops, inner);

	if (!injector)
		return NULL;
	injector->chances = *faults;
	injector->prng.state = faults->seed;
	link_add_counts(&injector->wrapper.link.info, &injector->backlog.counts);
	return &injector->wrapper.link;
}
