/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/exchange.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rte_branch_prediction.h>

#include "util/clock.h"
#include "util/error.h"
#include "util/log.h"

/* A full ring holds up the frames for all others, so it gets less time if there are any. */
#define RING_PATIENCE (40 * MSEC)

static int listen_at(struct exchange *exchange, unsigned int slot)
{
	const struct name name = name_in(&exchange->realm, "%u", slot);

	exchange->hello.slot = slot;
	return socket_bound(SOCK_SEQPACKET, &name);
}

/* Starting anywhere means that a slot, and so its QP numbers, is seldom reused at once. */
static int take_slot(struct exchange *exchange)
{
	unsigned int first = arc4random();
	int fd = -EADDRINUSE;

	for (unsigned int i = 0; fd == -EADDRINUSE && i < SLOTS; i++)
		fd = listen_at(exchange, (first + i) % SLOTS);
	return fd;
}

static int refused(int error, bool shares)
{
	if (error != -EADDRINUSE)
		return fail(-error, "cannot join the host link: %s", strerror(-error));
	if (shares)
		return fail(EBUSY, "another process already shares a port with this host link");
	return fail(EBUSY,
		    "the host link already has %d devices, which is its limit; "
		    "the port host,name=NAME is another link",
		    SLOTS);
}

int exchange_open(struct exchange *exchange, const struct realm *realm, const struct uplink *uplink,
		  struct fabric *news)
{
	struct epoll_event event = { .events = EPOLLIN };
	int error;

	*exchange = (struct exchange){
		.realm = *realm, .hello.version = HOST_VERSION, .news = news, .epoll = -1
	};
	clock_init();
	if (uplink)
		exchange->hello.uplink = *uplink;
	exchange->probe = socket_new(SOCK_DGRAM);
	exchange->listener = uplink ? listen_at(exchange, SHARE_SLOT) : take_slot(exchange);
	error = exchange->probe < 0 ? exchange->probe : exchange->listener;
	if (error >= 0) {
		exchange->epoll = epoll_create1(EPOLL_CLOEXEC);
		if (exchange->epoll >= 0 &&
		    !epoll_ctl(exchange->epoll, EPOLL_CTL_ADD, exchange->listener, &event))
			return 0;
		error = -errno;
	}
	exchange_close(exchange);
	return refused(error, uplink);
}

void exchange_close(struct exchange *exchange)
{
	socket_close(exchange->listener);
	socket_close(exchange->probe);
	for (unsigned int slot = 0; slot <= SHARE_SLOT; slot++)
		exchange_hang_up(exchange, slot);
	while (exchange->in_count)
		inbound_free(exchange->in[--exchange->in_count]);
	if (exchange->epoll >= 0)
		close(exchange->epoll);
}

/* Anyone may take an abstract name, so only the kernel's word on the user counts. */
bool exchange_trusts(const struct exchange *exchange, uid_t uid, unsigned int slot)
{
	return uid == exchange->realm.uid || (!uid && slot == SHARE_SLOT);
}

static struct ring *greet(const struct exchange *exchange, int fd)
{
	int memfd;
	struct ring *ring = ring_create(&memfd);

	if (!ring)
		return NULL;
	if (!socket_send(fd, &exchange->hello, sizeof(exchange->hello), memfd)) {
		ring_unmap(ring);
		ring = NULL;
	}
	close(memfd);
	return ring;
}

/* Returns 0 or a negative errno. */
static int dial(struct exchange *exchange, unsigned int slot)
{
	const struct name name = name_in(&exchange->realm, "%u", slot);
	struct epoll_event event = { .events = EPOLLRDHUP, .data.u64 = slot + 1 };
	struct outbound *out = &exchange->out[slot];
	int error = -ECONNREFUSED;

	out->fd = socket_connected(&name);
	if (out->fd < 0)
		return out->fd;
	if (exchange_trusts(exchange, socket_peer(out->fd), slot)) {
		if (!epoll_ctl(exchange->epoll, EPOLL_CTL_ADD, out->fd, &event))
			out->ring = greet(exchange, out->fd);
		if (out->ring)
			return 0;
		/* One that hangs up may only lack room. If it has gone, the next dial tells. */
		error = errno == EPIPE ? -ECONNRESET : -errno;
	}
	socket_close(out->fd);
	return error;
}

bool exchange_dial(struct exchange *exchange, unsigned int slot)
{
	int error = exchange->out[slot].ring ? 0 : dial(exchange, slot);

	if (error && error != -ECONNREFUSED && error != -ECONNRESET && !exchange->has_complained) {
		log_line(LEVEL_WARNING, "cannot reach another process of the host link: %s",
			 strerror(-error));
		exchange->has_complained = true;
	}
	if (error)
		errno = -error;
	return !error;
}

void exchange_hang_up(struct exchange *exchange, unsigned int slot)
{
	struct outbound *out = &exchange->out[slot];

	if (!out->ring)
		return;
	/* A child that is yet to close or exec would keep it in the set. */
	epoll_ctl(exchange->epoll, EPOLL_CTL_DEL, out->fd, NULL);
	socket_close(out->fd);
	ring_unmap(out->ring);
	*out = (struct outbound){ 0 };
}

static bool has_room(struct outbound *out)
{
	if (likely(out->head - out->tail < RING_CELLS))
		return true;
	out->tail = atomic_load_explicit(&out->ring->tail, memory_order_acquire);
	if (out->head - out->tail >= RING_CELLS)
		return false;
	out->full_since = 0;
	return true;
}

static bool has_other_peers(const struct exchange *exchange, unsigned int slot)
{
	for (unsigned int i = 0; i < exchange->in_count; i++)
		if (exchange->in[i]->ring && exchange->in[i]->slot != slot)
			return true;
	for (unsigned int other = 0; other <= SHARE_SLOT; other++)
		if (other != slot && exchange->out[other].ring)
			return true;
	return false;
}

static bool has_waited_enough(struct exchange *exchange, unsigned int slot)
{
	struct outbound *out = &exchange->out[slot];
	uint64_t now = clock_now();

	if (!out->full_since)
		out->full_since = now;
	return now - out->full_since > PROCESS_PATIENCE ||
	       (now - out->full_since > RING_PATIENCE && has_other_peers(exchange, slot));
}

bool exchange_must_wait(struct exchange *exchange, unsigned int slot)
{
	struct outbound *out = &exchange->out[slot];

	return out->ring && !has_room(out) && !has_waited_enough(exchange, slot);
}

static void put(struct outbound *out, const struct frame *frame)
{
	ring_put(out->ring, out->head, frame, out->head + 1 - out->tail < RING_CELLS);
	out->head++;
}

bool exchange_put(struct exchange *exchange, unsigned int slot, const struct frame *frame)
{
	struct outbound *out = &exchange->out[slot];

	/* A slot that is found empty is not tried again in the same burst. */
	if (!out->touched) {
		exchange_dial(exchange, slot);
		out->touched = true;
		exchange->touched[exchange->touched_count++] = slot;
	}
	if (unlikely(!out->ring))
		exchange->counts.counters.value[COUNT_tx_no_process]++;
	else if (likely(has_room(out)))
		put(out, frame);
	else if (has_waited_enough(exchange, slot))
		exchange->counts.counters.value[COUNT_tx_link_stalled]++;
	else
		return false;
	return true;
}

void exchange_kick(struct exchange *exchange)
{
	/* Pairs with exchange_doze(): we see its wish, or it sees our frames. */
	if (exchange->touched_count)
		atomic_thread_fence(memory_order_seq_cst);
	while (exchange->touched_count) {
		struct outbound *out = &exchange->out[exchange->touched[--exchange->touched_count]];

		out->touched = false;
		if (out->ring && unlikely(out->ring->wants_wake) &&
		    atomic_exchange(&out->ring->wants_wake, false))
			send(out->fd, "", 1, MSG_NOSIGNAL);
	}
}
