/* SPDX-License-Identifier: BSD-3-Clause */
/* The rings that other processes have passed us, and the sockets that tell of them. */
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "host/exchange.h"
#include "util/clock.h"
#include "util/log.h"

/* How soon a process that never sleeps finds a new sender. Each look is a system call. */
#define LOOK_INTERVAL (250 * USEC)

/* An event's data is 0 for the listener, a slot plus one for an outbound, or else an inbound. */
enum { LAST_OUTBOUND = SHARE_SLOT + 1, MAX_EVENTS = MAX_INBOUND + LAST_OUTBOUND + 1 };

void inbound_free(struct inbound_ring *in)
{
	socket_close(in->fd);
	ring_unmap(in->ring);
	free(in);
}

static void part_with(struct exchange *exchange, struct inbound_ring *in)
{
	epoll_ctl(exchange->epoll, EPOLL_CTL_DEL, in->fd, NULL);
	socket_close(in->fd);
	in->fd = -1;
}

static void take_uplink(struct fabric *news, const struct uplink *uplink)
{
	news->uplink = *uplink;
	news->uplink.ip[sizeof(uplink->ip) - 1] = '\0';
	news->uplink.gateway[sizeof(uplink->gateway) - 1] = '\0';
	news->has_news = news->has_new_uplink = true;
}

static bool is_welcome(const struct exchange *exchange, const struct inbound_ring *in,
		       const struct hello *hello, ssize_t size)
{
	if (size >= (ssize_t)sizeof(hello->version) && hello->version != HOST_VERSION)
		log_line(LEVEL_WARNING,
			 "a process on the host link has another version of dpverbs");
	return size == sizeof(*hello) && hello->version == HOST_VERSION &&
	       hello->slot <= SHARE_SLOT &&
	       exchange_trusts(exchange, socket_peer(in->fd), hello->slot);
}

static void hear_hello(struct exchange *exchange, struct inbound_ring *in)
{
	struct hello hello;
	int memfd;
	ssize_t size = socket_receive(in->fd, &hello, sizeof(hello), &memfd);

	if (size == -EAGAIN)
		return;
	if (memfd >= 0) {
		in->ring = is_welcome(exchange, in, &hello, size) ? ring_map(memfd) : NULL;
		close(memfd);
	}
	if (!in->ring) {
		part_with(exchange, in);
		return;
	}
	in->slot = hello.slot;
	in->serial = exchange->hellos++;
	in->must_wait = true;
	if (in->slot == SHARE_SLOT)
		take_uplink(exchange->news, &hello.uplink);
	else if (exchange->hello.slot == SHARE_SLOT)
		exchange_dial(exchange, in->slot);
}

static void welcome(struct exchange *exchange, int fd)
{
	bool may_join = exchange_trusts(exchange, socket_peer(fd), SHARE_SLOT);
	struct inbound_ring *in =
		may_join && exchange->in_count < MAX_INBOUND ? calloc(1, sizeof(*in)) : NULL;
	struct epoll_event event = { .events = EPOLLIN | EPOLLRDHUP, .data.ptr = in };

	if (!in || epoll_ctl(exchange->epoll, EPOLL_CTL_ADD, fd, &event)) {
		exchange->counts.counters.value[COUNT_rx_no_room] += may_join;
		socket_close(fd);
		free(in);
		return;
	}
	in->fd = fd;
	exchange->in[exchange->in_count++] = in;
	hear_hello(exchange, in);
}

/* With no descriptor to spare, the listener would wake us without end: so only news does. */
static void accept_all(struct exchange *exchange)
{
	struct epoll_event event = { .events = EPOLLIN };
	bool is_stuck;
	int fd = 0;

	for (int i = 0; i < MAX_INBOUND && (fd = socket_accepted(exchange->listener)) >= 0; i++)
		welcome(exchange, fd);
	is_stuck = fd < 0 && fd != -EAGAIN;
	if (is_stuck == exchange->listener_is_paused)
		return;
	if (is_stuck)
		log_line(LEVEL_WARNING, "cannot let another process of the host link in: %s",
			 strerror(-fd));
	exchange->listener_is_paused = is_stuck;
	event.events |= is_stuck ? EPOLLET : 0;
	epoll_ctl(exchange->epoll, EPOLL_CTL_MOD, exchange->listener, &event);
}

static bool has_frame(const struct inbound_ring *in)
{
	uint32_t len;

	return in->ring && ring_peek(in->ring, in->head, &len);
}

static bool has_forerunner(const struct exchange *exchange, const struct inbound_ring *in)
{
	for (unsigned int i = 0; i < exchange->in_count; i++) {
		const struct inbound_ring *other = exchange->in[i];

		if (other->ring && other->slot == in->slot && other->serial < in->serial)
			return true;
	}
	return in->slot < SLOTS && exchange->news->gone >> in->slot & 1;
}

/* A ring outlives its sender until its last frame has been dealt with. */
static void retire(struct exchange *exchange)
{
	for (unsigned int i = exchange->in_count; i--;) {
		struct inbound_ring *in = exchange->in[i];

		if (in->fd >= 0 || in->tail != in->head || has_frame(in))
			continue;
		exchange->in[i] = exchange->in[--exchange->in_count];
		if (in->ring && in->slot < SLOTS && exchange->hello.slot != SHARE_SLOT) {
			exchange->news->gone |= UINT64_C(1) << in->slot;
			exchange->news->has_news = true;
		}
		inbound_free(in);
	}
}

/* Only a thread that is about to sleep takes the bytes that wake, or it might never see them. */
static void look(struct exchange *exchange, bool before_sleep)
{
	struct epoll_event events[MAX_EVENTS];
	int count = epoll_wait(exchange->epoll, events, MAX_EVENTS, 0);
	bool has_callers = exchange->listener_is_paused;
	char byte;

	/* Those who have left go first, since their slots may have been taken again. */
	for (int i = 0; i < count; i++)
		if (events[i].data.u64 && events[i].data.u64 <= LAST_OUTBOUND)
			exchange_hang_up(exchange, events[i].data.u64 - 1);
	for (int i = 0; i < count; i++) {
		struct inbound_ring *in = events[i].data.ptr;

		has_callers |= !events[i].data.u64;
		if (events[i].data.u64 <= LAST_OUTBOUND)
			continue;
		if (!in->ring)
			hear_hello(exchange, in);
		else if (events[i].events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))
			part_with(exchange, in);
		else if (before_sleep)
			recv(in->fd, &byte, sizeof(byte), 0);
	}
	retire(exchange);
	if (has_callers)
		accept_all(exchange);
}

void exchange_look(struct exchange *exchange)
{
	look(exchange, false);
}

bool exchange_doze(struct exchange *exchange)
{
	bool is_idle = true;

	look(exchange, true);
	exchange->look_at = 0;
	for (unsigned int i = 0; i < exchange->in_count; i++)
		if (exchange->in[i]->ring)
			exchange->in[i]->ring->wants_wake = true;
	atomic_thread_fence(memory_order_seq_cst);
	for (unsigned int i = 0; i < exchange->in_count; i++)
		is_idle &= !has_frame(exchange->in[i]);
	return is_idle;
}

static unsigned int take_from(struct inbound_ring *in, struct arrival *arrivals, unsigned int max)
{
	unsigned int count = 0;
	uint32_t len;

	while (count < max && in->head - in->tail < RING_CELLS &&
	       ring_peek(in->ring, in->head, &len))
		arrivals[count++] =
			(struct arrival){ in, ring_cell(in->ring, in->head++)->bytes, len };
	return count;
}

unsigned int exchange_take(struct exchange *exchange, struct arrival *arrivals, unsigned int max)
{
	uint64_t now = clock_now();
	unsigned int count = 0;

	if (unlikely(now >= exchange->look_at)) {
		exchange->look_at = now + LOOK_INTERVAL;
		exchange_look(exchange);
	}
	for (unsigned int left = exchange->in_count; left && count < max; left--) {
		struct inbound_ring *in;

		if (exchange->next_in >= exchange->in_count)
			exchange->next_in = 0;
		in = exchange->in[exchange->next_in++];
		if (unlikely(in->must_wait))
			in->must_wait = has_forerunner(exchange, in);
		if (likely(in->ring && !in->must_wait))
			count += take_from(in, arrivals + count, max - count);
	}
	return count;
}

void exchange_done(struct inbound_ring *from, const uint8_t *bytes)
{
	const struct cell *cell = (const void *)(bytes - offsetof(struct cell, bytes));

	from->is_done[cell - from->ring->cells] = true;
	for (; from->is_done[from->tail % RING_CELLS]; from->tail++)
		from->is_done[from->tail % RING_CELLS] = false;
	atomic_store_explicit(&from->ring->tail, from->tail, memory_order_release);
}
