/* SPDX-License-Identifier: BSD-3-Clause */
#include <pthread.h>

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "ports.h"

enum { THREADED_FRAMES = 200000 };

static struct rte_ring *wires[2];
static struct link *left, *right;

TestSuite(ring, .init = prefer_namespace);

static void cross_wire(void)
{
	start_own_eal(NULL);
	wires[0] = rte_ring_create("to_left", 256, SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
	wires[1] = rte_ring_create("to_right", 256, SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
	cr_assert_geq(rte_eth_from_rings("left", &wires[0], 1, &wires[1], 1, 0), 0);
	cr_assert_geq(rte_eth_from_rings("right", &wires[1], 1, &wires[0], 1, 0), 0);
	left = open_port("net_ring_left");
	right = open_port("net_ring_right");
}

static void count_pool(struct rte_mempool *pool, void *count)
{
	(void)pool;
	++*(int *)count;
}

Test(ring, a_plain_one_loops_back_with_a_usable_mac)
{
	struct link *link = open_port("net_ring0");

	cr_assert(link->info.loops_back && link->info.mtu == MAX_LINK_MTU);
	cr_assert(rte_is_valid_assigned_ether_addr((struct rte_ether_addr *)link->info.mac));
	transfer(link, link, 5000, UINT32_MAX);
	link_close(link);
}

Test(ring, one_end_closes_while_the_other_holds_its_buffers)
{
	struct frame held, queued;
	int pools = 0;

	cross_wire();
	cr_assert(!left->info.loops_back && memcmp(left->info.mac, right->info.mac, MAC_LEN) != 0);
	transfer(left, right, 1000, UINT32_MAX);
	for (uint32_t i = 0; i < 3; i++)
		cr_assert(send_one(left, right->info.mac, i, FRAME_ROOM));
	cr_assert(receive_one(right, &held));
	link_close(left);
	link_close(open_port("net_null0")); /* Would reuse the memory of a pool freed too soon. */
	cr_assert(receive_one(right, &queued));
	cr_assert(!frame_wrong_bits(&held, 0) && !frame_wrong_bits(&queued, 1));
	link_release(right, &held, 1);
	link_release(right, &queued, 1);
	link_close(right);

	/* With the ports gone and every buffer home, the pools go too. */
	cr_assert(rte_eth_dev_close(0) == 0 && rte_eth_dev_close(1) == 0);
	link_close(open_port("net_null0"));
	rte_mempool_walk(count_pool, &pools);
	cr_assert_eq(pools, 0);
}

/* Send and receive at once, so that both threads use each pool. Returns NULL if all is well. */
static void *exchange(void *link)
{
	uint32_t sent = 0, received = 0;
	struct frame frame;

	while (sent < THREADED_FRAMES || received < THREADED_FRAMES) {
		while (sent < THREADED_FRAMES && send_one(link, stranger_mac, sent, MIN_TEST_FRAME))
			sent++;
		for (; receive_one(link, &frame); link_release(link, &frame, 1))
			if (frame_wrong_bits(&frame, received++))
				return link;
		usleep(1);
	}
	return NULL;
}

Test(ring, buffers_cross_between_threads)
{
	pthread_t thread;
	cpu_set_t cpus;
	void *failed;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	cross_wire();
	sched_setaffinity(0, sizeof(cpus), &cpus);
	pthread_create(&thread, NULL, exchange, left);
	cr_assert_null(exchange(right));
	pthread_join(thread, &failed);
	cr_assert_null(failed);
	link_close(left);
	link_close(right);
}

/* Put a frame on the wire in two pieces, from a pool with buffers of the given size. */
static void inject_chain(const char *name, uint16_t room, uint32_t len)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(name, 7, 0, 0, room, SOCKET_ID_ANY);
	struct rte_mbuf *head = rte_pktmbuf_alloc(pool), *tail = rte_pktmbuf_alloc(pool);
	uint8_t bytes[2 * FRAME_ROOM];

	frame_fill(&(struct frame){ .data = bytes }, left->info.mac, stranger_mac, 7, len);
	memcpy(rte_pktmbuf_append(head, len / 2), bytes, len / 2);
	memcpy(rte_pktmbuf_append(tail, len / 2), bytes + len / 2, len / 2);
	rte_pktmbuf_chain(head, tail);
	cr_assert_eq(rte_ring_enqueue(wires[0], head), 0);
}

Test(ring, a_chain_is_joined_or_delivered_empty)
{
	struct frame frames[3];

	cross_wire();
	inject_chain("fits", 8192, 3000);
	inject_chain("cramped", 2048, 3000);
	inject_chain("long", 8192, 6000);
	cr_assert_eq(link_receive(left, frames, 3), 3);
	cr_assert(frames[0].len == 3000 && !frame_wrong_bits(&frames[0], 7));
	cr_assert(frames[1].len == 0 && frames[2].len == 0);
	link_release(left, frames, 3);
	cr_assert(rte_mempool_full(rte_mempool_lookup("fits")));
	cr_assert(rte_mempool_full(rte_mempool_lookup("cramped")));
	link_close(left);
	link_close(right);
}
