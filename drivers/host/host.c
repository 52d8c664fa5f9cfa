/* SPDX-License-Identifier: BSD-3-Clause */
/* The port "host": a link to the user's other processes, and through one of them to a real port. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include <rte_branch_prediction.h>

#include "drivers.h"
#include "host/host.h"
#include "util/error.h"
#include "wire/mad.h"
#include "wire/packet.h"

/* How long opening waits to hear a shared port's address, if one is there. */
#define SHARE_PATIENCE SEC

/* Up to this length, copying a whole frame is cheaper than keeping its cell. */
enum { COPIED_WHOLE = 384 };

static struct host *host_of(struct link *link)
{
	return (struct host *)link;
}

/* The rest of a head's buffer is spare, and says which ring the frame is in. */
static struct inbound_ring **ring_of(const struct frame *frame)
{
	return (struct inbound_ring **)(frame->data + FRAME_HEAD);
}

/* The sender wrote its own MAC, or the shared port's, where it meant this device. */
static void fill(const struct host *host, struct frame *frame, const struct arrival *arrival)
{
	frame->len = arrival->len;
	frame->from_sibling = arrival->from->slot != host->fabric.slot;
	if (arrival->len <= COPIED_WHOLE) {
		memcpy(frame->data, arrival->bytes, arrival->len);
		exchange_done(arrival->from, arrival->bytes);
	} else {
		memcpy(frame->data, arrival->bytes, FRAME_HEAD);
		frame->shared = arrival->bytes;
		*ring_of(frame) = arrival->from;
		__builtin_prefetch(arrival->bytes + arrival->len - ICRC_LEN);
	}
	/* RoCE tells the echo of its own multicast by the source. */
	if (!arrival->len || (frame->data[0] & 1 && frame_bth(frame)))
		return;
	if (!(frame->data[0] & 1))
		memcpy(frame->data, host->wrapper.link.info.mac, MAC_LEN);
	/* So that an answer to the sender's MAC stays on the host too. */
	if (arrival->from->slot != SHARE_SLOT)
		memcpy(frame->data + MAC_LEN, host->wrapper.link.info.mac, MAC_LEN);
}

static unsigned int host_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct host *host = host_of(link);
	struct arrival arrivals[LINK_BURST];
	unsigned int count = exchange_take(&host->exchange, arrivals, max);
	unsigned int buffers = count ? link_reserve(host->wrapper.inner, frames, count) : 0;

	for (unsigned int i = 0; i < count; i++) {
		if (likely(i < buffers))
			fill(host, &frames[i], &arrivals[i]);
		else
			exchange_done(arrivals[i].from, arrivals[i].bytes);
	}
	return buffers;
}

static void host_release(struct link *link, const struct frame *frames, unsigned int count)
{
	for (const struct frame *frame = frames; frame < frames + count; frame++)
		if (frame->shared)
			exchange_done(*ring_of(frame), frame->shared);
	wrapper_release(link, frames, count);
}

static bool has_uplink(const struct host *host)
{
	return host->fabric.uplink.mtu;
}

static bool send_to_group(struct host *host, const struct frame *frame)
{
	struct exchange *exchange = &host->exchange;

	if (has_uplink(host) && exchange_must_wait(exchange, SHARE_SLOT))
		return false;
	if (frame_bth(frame) &&
	    !put_to_each(exchange, steer_group(&host->steering, exchange), frame))
		return false;
	return !has_uplink(host) || exchange_put(exchange, SHARE_SLOT, frame);
}

static bool send_raw(struct host *host, const struct frame *frame)
{
	struct exchange *exchange = &host->exchange;
	bool stays = wrapper_owns_mac(&host->wrapper, frame->data);
	bool leaves = !stays && has_uplink(host);
	unsigned int slot =
		stays || frame->data[0] & 1 ? steer_raw(&host->steering, exchange, frame) : NO_SLOT;

	if (leaves && exchange_must_wait(exchange, SHARE_SLOT))
		return false;
	if (slot != NO_SLOT && !exchange_put(exchange, slot, frame))
		return false;
	return !leaves || exchange_put(exchange, SHARE_SLOT, frame);
}

/* Whether any device can answer it for a process that is not there. */
static bool any_can_refuse(const struct frame *frame)
{
	return frame_dest_qp(frame) == GSI_QP ||
	       opcode_table[frame_bth(frame)->opcode].properties & HAS_VENDOR_HEADER;
}

static bool send_one(struct host *host, const struct frame *frame)
{
	struct exchange *exchange = &host->exchange;
	unsigned int slot;

	if (unlikely(frame->is_raw))
		return send_raw(host, frame);
	if (unlikely(frame->data[0] & 1))
		return send_to_group(host, frame);
	if (!wrapper_owns_mac(&host->wrapper, frame->data))
		return !has_uplink(host) || exchange_put(exchange, SHARE_SLOT, frame);
	slot = steer(&host->steering, exchange, frame);
	if (unlikely(slot == ANY_SLOT))
		return put_to_each(exchange, steer_to_known(exchange), frame);
	if (unlikely(slot == NO_SLOT) ||
	    (unlikely(!exchange->out[slot].ring) && any_can_refuse(frame) &&
	     !exchange_dial(exchange, slot) && errno == ECONNREFUSED))
		slot = host->fabric.slot;
	return exchange_put(exchange, slot, frame);
}

static unsigned int host_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct host *host = host_of(link);
	unsigned int sent = 0;

	while (sent < count && send_one(host, &frames[sent]))
		sent++;
	exchange_kick(&host->exchange);
	wrapper_release(link, frames, sent);
	return sent;
}

static bool host_doze(struct link *link)
{
	return exchange_doze(&host_of(link)->exchange);
}

static int host_close(struct link *link)
{
	socket_close(host_of(link)->groups);
	exchange_close(&host_of(link)->exchange);
	return wrapper_close(link);
}

static const struct link_ops host_ops = {
	.receive = host_receive,
	.reserve = wrapper_reserve,
	.send = host_send,
	.release = host_release,
	.maintain = link_maintain_nothing,
	.doze = host_doze,
	.is_up = wrapper_is_up,
	.close = host_close,
};

/* A share that starts later calls on us, and one that is there calls back. */
static int greet_share(struct host *host)
{
	struct exchange *exchange = &host->exchange;
	struct pollfd news = { .fd = exchange->epoll, .events = POLLIN };
	uint64_t deadline = clock_now() + SHARE_PATIENCE;

	if (!exchange_dial(exchange, SHARE_SLOT) && is_shortage(errno))
		return fail(errno, "cannot look for a shared port: %s", strerror(errno));
	while (exchange->out[SHARE_SLOT].ring && !has_uplink(host) && clock_now() < deadline) {
		poll(&news, 1, 10);
		exchange_doze(exchange);
	}
	return 0;
}

struct link *host_open(const char *port, unsigned int workers)
{
	struct link_info *info;
	struct realm realm;
	struct host *host;
	struct link *heap;
	int error;

	heap = realm_parse(&realm, port, false) ? NULL : heap_open(workers);
	if (!heap)
		return NULL;
	host = wrapper_new(sizeof(*host), &host_ops, heap);
	if (!host || exchange_open(&host->exchange, &realm, NULL, &host->fabric)) {
		free(host);
		link_close(heap);
		return NULL;
	}
	host->groups = -1;
	host->fabric = (struct fabric){ .ops = &host_fabric_ops,
					.slot = host->exchange.hello.slot,
					.id = realm.id };
	info = &host->wrapper.link.info;
	/* A frame to our own MAC stays on the host, so no peer may have it too. */
	arc4random_buf(info->mac + 1, MAC_LEN - 1);
	info->wait_fd = host->exchange.epoll;
	info->ends_in_process = true;
	link_add_counts(info, &host->exchange.counts);
	info->fabric = &host->fabric;
	error = greet_share(host);
	if (!error)
		return &host->wrapper.link;
	link_close(&host->wrapper.link);
	errno = -error;
	return NULL;
}
