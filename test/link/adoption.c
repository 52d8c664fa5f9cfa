/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports that the application's own EAL already has. */
#include <rte_ethdev.h>

#include "ports.h"

TestSuite(adoption, .init = prefer_namespace);

static struct rte_mempool *start_as_application(uint16_t queues)
{
	struct rte_mempool *pool = rte_mempool_lookup("application");

	if (!pool)
		pool = rte_pktmbuf_pool_create("application", 1023, 0, 0, 8192, SOCKET_ID_ANY);
	cr_assert_eq(rte_eth_dev_configure(0, queues, queues, &(struct rte_eth_conf){ 0 }), 0);
	for (uint16_t queue = 0; queue < queues; queue++) {
		cr_assert_eq(rte_eth_rx_queue_setup(0, queue, 64, SOCKET_ID_ANY, NULL, pool), 0);
		cr_assert_eq(rte_eth_tx_queue_setup(0, queue, 64, SOCKET_ID_ANY, NULL), 0);
	}
	cr_assert_eq(rte_eth_dev_start(0), 0);
	return pool;
}

Test(adoption, a_running_port_is_taken_over_and_given_back_stopped)
{
	struct rte_mbuf *mbuf, *back;
	struct link *link;

	start_own_eal("net_ring0");
	start_as_application(2);
	link = open_port("net_ring0");
	cr_assert_eq(rte_eth_dev_count_avail(), 0);
	transfer(link, link, 100, 100);
	link_close(link);

	cr_assert_eq(rte_eth_dev_count_avail(), 1);
	mbuf = rte_pktmbuf_alloc(start_as_application(2)); /* Fails unless the port is stopped. */
	cr_assert_eq(rte_eth_tx_burst(0, 1, &mbuf, 1), 1);
	cr_assert(rte_eth_rx_burst(0, 1, &back, 1) == 1 && back == mbuf);
}

Test(adoption, a_port_that_is_restarted_as_it_is_still_has_its_pool)
{
	struct rte_mbuf *mbufs[8];

	start_own_eal("net_null0");
	for (int i = 0; i < 50; i++) /* More pools than EAL has room for. */
		link_close(open_port("net_null0"));
	link_close(open_port("net_null1"));
	cr_assert_eq(rte_eth_dev_count_total(), 1);
	cr_assert_eq(rte_eth_dev_start(0), 0);
	cr_assert_eq(rte_eth_rx_burst(0, 0, mbufs, 8), 8);
	cr_assert_eq(rte_mempool_in_use_count(mbufs[0]->pool), 8);
	rte_pktmbuf_free_bulk(mbufs, 8);
}

Test(adoption, a_port_with_an_owner_is_busy)
{
	struct rte_eth_dev_owner owner = { .name = "the router" };

	start_own_eal("net_null0");
	cr_assert(rte_eth_dev_owner_new(&owner.id) == 0 && rte_eth_dev_owner_set(0, &owner) == 0);
	expect_refusal("net_null0", NULL, EBUSY, "in use by the router");
}

Test(adoption, a_memif_port_with_small_buffers_gets_a_small_mtu)
{
	struct link *server, *client;
	char vdev[64];

	snprintf(vdev, sizeof(vdev), "net_memif0,role=server,socket=adopted-%d", getpid());
	start_own_eal(vdev);
	start_as_application(1);
	client = open_port("net_memif1,socket=adopted-%d", getpid());
	UNTIL(link_is_up(client))
		tend(client);
	for (int i = 0; i < 2; i++) {
		server = open_port("net_memif0");
		cr_assert_eq(server->info.mtu, 2030);
		transfer(server, client, 1000, UINT32_MAX);
		transfer(client, server, 1000, UINT32_MAX);
		link_close(server);
	}
	link_close(client);
	cr_assert_eq(rte_eth_dev_count_avail(), 1);
}

Test(adoption, a_tap_whose_signal_has_fired_neither_stalls_nor_stays_deaf, .init = need_namespace)
{
	struct link *tap, *kernel;
	struct frame left_over;
	struct rte_mbuf *mbuf;

	if (access("/dev/net/tun", R_OK | W_OK))
		cr_skip_test("cannot open /dev/net/tun: %s", strerror(errno));
	start_own_eal("net_tap0,iface=tap0");
	start_as_application(2);
	kernel = open_port("tap0");
	cr_assert(send_one(kernel, stranger_mac, 0, MIN_TEST_FRAME));
	UNTIL(rte_eth_rx_burst(0, 0, &mbuf, 1) || rte_eth_rx_burst(0, 1, &mbuf, 1))
		tend(kernel);
	link_close(kernel);

	tap = open_port("net_tap0");
	while (receive_one(tap, &left_over))
		link_release(tap, &left_over, 1);
	kernel = open_port("tap0");
	transfer(kernel, tap, 100, 1);
	link_close(tap);

	cr_assert_eq(rte_eth_dev_start(0), 0);
	while (rte_eth_rx_burst(0, 0, &mbuf, 1))
		rte_pktmbuf_free(mbuf);
	UNTIL(rte_eth_rx_burst(0, 0, &mbuf, 1)) {
		send_one(kernel, stranger_mac, 0, MIN_TEST_FRAME);
		tend(kernel);
	}
	link_close(kernel);
}
