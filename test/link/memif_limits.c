/* SPDX-License-Identifier: BSD-3-Clause */
/* memif with frames that are too long for an mbuf, and with no mbufs left. */
#include <stdio.h>

#include "ethdev/pool.h"
#include "ethdev/port.h"
#include "ports.h"

enum { HUGE_FRAME = 60000, MOST_BUFFERS = 4096 };

TestSuite(memif_limits, .init = prefer_namespace);

static struct link *open_end(const char *role, const char *more)
{
	return open_port("net_memif_%s,role=%s,socket=limits-%d%s", role, role, getpid(), more);
}

/* Behind the link's back, as another program would. */
static void send_long(struct link *from, struct rte_mempool *pool, uint32_t len)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	struct frame frame = { .data = rte_pktmbuf_mtod(mbuf, uint8_t *), .handle = mbuf };

	frame_fill(&frame, stranger_mac, from->info.mac, 0, len);
	UNTIL(link_send(from, &frame, 1))
		tend(from);
}

static uint32_t next_length(struct link *link)
{
	struct frame frame;

	UNTIL(link_receive(link, &frame, 1))
		tend(link);
	link_release(link, &frame, 1);
	return frame.len;
}

/* Take every buffer, and return how many there were. */
static unsigned int hoard(struct link *link, struct frame frames[MOST_BUFFERS])
{
	unsigned int count = 0;

	while (count < MOST_BUFFERS && link_reserve(link, &frames[count], 1))
		count++;
	return count;
}

static void give_back(struct link *link, const struct frame *frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		link_release(link, &frames[i], 1);
}

Test(memif_limits, a_frame_longer_than_an_mbuf_is_dropped_and_harms_no_other)
{
	static const uint32_t lengths[] = { FRAME_ROOM + 1, POOL_FRAME_ROOM + 1, HUGE_FRAME };
	static struct frame held[MOST_BUFFERS];
	struct link *server = open_end("server", "");
	struct link *client = open_end("client", ",bsize=64000,rsize=4");
	struct rte_mempool *pool =
		rte_pktmbuf_pool_create("huge", 4, 0, 0, UINT16_MAX, SOCKET_ID_ANY);
	const unsigned int spare = 32;
	unsigned int count;

	transfer(client, server, 10, 1);
	count = hoard(server, held);
	for (unsigned int i = 0; i < count; i++)
		frame_fill(&held[i], stranger_mac, stranger_mac, i, MIN_TEST_FRAME);
	/* Each buffer that it can receive into lies between two that we hold. */
	for (unsigned int i = 0; i < spare; i++)
		link_release(server, &held[100 + 2 * i], 1);
	for (size_t i = 0; i < RTE_DIM(lengths); i++) {
		send_long(client, pool, lengths[i]);
		cr_assert_eq(next_length(server), 0);
	}
	for (unsigned int i = 0; i < count; i++) {
		if (i >= 100 && i < 100 + 2 * spare && i % 2 == 0)
			continue;
		cr_assert_eq(frame_wrong_bits(&held[i], i), 0, "buffer %u was overwritten", i);
		link_release(server, &held[i], 1);
	}
	cr_assert(rte_mempool_full(port_of(server)->pool));
	transfer(client, server, 2000, UINT32_MAX);
	link_close(client);
	link_close(server);
	rte_mempool_free(pool);
}

Test(memif_limits, frames_wait_in_the_ring_while_the_pool_is_empty)
{
	static struct frame held[MOST_BUFFERS];
	struct link *server = open_end("server", ""), *client = open_end("client", "");
	unsigned int count, sent = 0;
	struct frame frame;

	transfer(client, server, 10, 1);
	count = hoard(server, held);
	UNTIL(sent == 100)
		sent += send_one(client, server->info.mac, sent, FRAME_ROOM);
	cr_assert_not(send_one(server, client->info.mac, 0, MIN_TEST_FRAME));
	cr_assert_not(receive_one(server, &frame));
	/* One buffer is enough to carry on. */
	link_release(server, &held[--count], 1);
	for (unsigned int i = 0; i < sent; i++) {
		UNTIL(receive_one(server, &frame))
			tend(server);
		cr_assert(frame.len == FRAME_ROOM && !frame_wrong_bits(&frame, i), "frame %u", i);
		link_release(server, &frame, 1);
	}
	give_back(server, held, count);
	transfer(server, client, 2000, UINT32_MAX);
	link_close(client);
	link_close(server);
}
