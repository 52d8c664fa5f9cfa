/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK application that has a host as its port, or hands a controller a port as the uplink. */
#include <rte_eal.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "rig.h"

enum { MBUFS = 2047, BURST = 100 };

static struct station *const a = &rig.a;
static struct rte_mempool *pool;

static struct rte_mempool *make_pool(const char *name, uint16_t room)
{
	struct rte_mempool *made = rte_pktmbuf_pool_create(name, MBUFS, 0, 0, room, SOCKET_ID_ANY);

	cr_assert(made);
	return made;
}

static void start_eal(void)
{
	char lcores[32];
	const char *words[] = {
		"test", "--lcores", lcores,        "--no-huge",      "-m",
		"128",  "--no-pci", "--no-shconf", "--no-telemetry", "--log-level=3"
	};
	cpu_set_t cpus;

	/* EAL pins its caller, and the threads that the test starts would inherit that. */
	snprintf(lcores, sizeof(lcores), "0@%d", sched_getcpu());
	assert_ok(sched_getaffinity(0, sizeof(cpus), &cpus));
	cr_assert_geq(rte_eal_init(COUNT(words), (char **)words), 0);
	assert_ok(sched_setaffinity(0, sizeof(cpus), &cpus));
	pool = make_pool("frames", RTE_MBUF_DEFAULT_BUF_SIZE);
}

static struct dpv_net_ethdev *try_ethdev(const char *name, struct rte_mempool *from, uint32_t flags)
{
	const struct dpv_net_attr attr = { .flags = flags, .notice = note };

	return dpv_net_ethdev_open(rig.b.device, &rig.address, &attr, name, from);
}

static void start_port(uint16_t port)
{
	assert_ok(rte_eth_dev_configure(port, 1, 1, &(struct rte_eth_conf){ 0 }));
	assert_ok(rte_eth_rx_queue_setup(port, 0, 128, SOCKET_ID_ANY, NULL, pool));
	assert_ok(rte_eth_tx_queue_setup(port, 0, 128, SOCKET_ID_ANY, NULL));
	assert_ok(rte_eth_dev_start(port));
}

static bool link_is_up(uint16_t port)
{
	struct rte_eth_link link;

	assert_ok(rte_eth_link_get_nowait(port, &link));
	return link.link_status;
}

static struct rte_mbuf *mbuf_of(const uint8_t *bytes, uint16_t length)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);

	cr_assert(mbuf);
	memcpy(rte_pktmbuf_append(mbuf, length), bytes, length);
	return mbuf;
}

/* Every third is a chain, and the first is too short ever to go. Returns the last one's number. */
static uint32_t send_burst(uint16_t port, const uint8_t *mac)
{
	struct rte_mbuf *mbufs[BURST];
	uint8_t frame[FULL];
	uint32_t number = 0, sent = 0;

	for (int i = 0; i < BURST; i++) {
		number = make_frame(frame, a->mac, mac, FULL);
		mbufs[i] = mbuf_of(frame, !i ? 13 : i % 3 == 1 ? 100 : FULL);
		if (i % 3 == 1)
			assert_ok(rte_pktmbuf_chain(mbufs[i], mbuf_of(frame + 100, FULL - 100)));
	}
	AWAIT((sent += rte_eth_tx_burst(port, 0, mbufs + sent, BURST - sent)) == BURST);
	return number;
}

/* Send a frame, and return whether any for that destination has come to the port by now. */
static bool reaches_port(uint16_t port, const uint8_t *to)
{
	struct rte_mbuf *mbuf;
	bool has_come = false;

	send_frame(a, to, a->mac, FULL);
	while (rte_eth_rx_burst(port, 0, &mbuf, 1)) {
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);

		cr_assert(mbuf->port == port && frame_number(frame, mbuf->pkt_len));
		has_come |= !memcmp(frame, to, MAC);
		rte_pktmbuf_free(mbuf);
	}
	return has_come;
}

/* False if a connection broke. */
static bool burst_arrives(uint16_t port, const uint8_t *mac)
{
	bool has_broken = false;
	uint32_t before, last;

	while (noticed("is gone"))
		;
	AWAIT(link_is_up(port) && reaches_port(port, mac));
	before = a->frames;
	last = send_burst(port, mac);
	AWAIT((has_broken = noticed("is gone")) || a->latest == last);
	if (!has_broken)
		cr_assert_eq(a->frames - before, BURST - 1);
	return !has_broken;
}

static uint64_t unsent(struct dpv_net_ethdev *ethdev)
{
	struct dpv_net_info info;

	assert_ok(dpv_net_ethdev_query(ethdev, &info));
	return info.unsent;
}

static void send_misfit(struct dpv_net_ethdev *ethdev, uint16_t length)
{
	static const uint8_t frame[FULL + 1];
	struct rte_mbuf *mbuf = mbuf_of(frame, length);
	uint64_t before = unsent(ethdev);

	cr_assert_eq(rte_eth_tx_burst(dpv_net_ethdev_port_id(ethdev), 0, &mbuf, 1), 1);
	cr_assert_eq(unsent(ethdev), before + 1);
}

static void check_one_notice(struct dpv_net_ethdev *ethdev, uint16_t length, const char *words)
{
	AWAIT((send_misfit(ethdev, length), noticed(words)));
	send_misfit(ethdev, length);
	cr_assert(!noticed(words));
}

static void use_port(struct dpv_net_ethdev *ethdev, uint16_t port)
{
	struct rte_ether_addr mac;
	struct dpv_net_info info;

	assert_ok(rte_eth_macaddr_get(port, &mac));
	assert_ok(dpv_net_ethdev_query(ethdev, &info));
	cr_assert_arr_eq(mac.addr_bytes, info.mac, MAC);
	assert_clean_pass(burst_arrives(port, info.mac));

	check_one_notice(ethdev, 13, "net_ring_qp drops what is too short");
	check_one_notice(ethdev, FULL + 1, "net_ring_qp drops what is too long");
	cr_assert_eq(rte_eth_dev_default_mac_addr_set(port, &mac), -ENOTSUP);

	cr_assert_eq(rte_eth_promiscuous_get(port), 0);
	AWAIT(reaches_port(port, group));
	assert_ok(rte_eth_promiscuous_enable(port));
	AWAIT(reaches_port(port, stranger));

	stop_serving();
	AWAIT(!link_is_up(port));
	serve((struct dpv_net_controller_attr){ .mtu = DPV_NET_MAX_MTU });
	AWAIT(link_is_up(port) && reaches_port(port, info.mac));
	cr_assert(noticed("too small for the controller's MTU of 9000"));
	cr_assert(!noticed("too small"));
}

static void try_small_mbufs(void)
{
	struct rte_mempool *small = make_pool("small", 1024);
	struct dpv_net_ethdev *ethdev;

	assert_refused(try_ethdev("qp", small, 0), EINVAL, "too small");
	ethdev = try_ethdev("qp", small, DPV_NET_NO_WAIT);
	cr_assert(ethdev, "%s", dpv_last_error());
	AWAIT(noticed("too small for the controller's MTU of 1500"));
	assert_ok(dpv_net_ethdev_close(ethdev));
}

/* Nobody polls it, so its queue fills. */
static void overfill_port(struct dpv_net_ethdev *ethdev)
{
	struct dpv_net_info info = { 0 };

	while (!info.missed || info.received < 1100) {
		for (int i = 0; i < BURST; i++)
			send_frame(a, broadcast, a->mac, SHORT);
		usleep(1000);
		assert_ok(dpv_net_ethdev_query(ethdev, &info));
	}
}

Test(dpdk_ports, a_host_is_an_ethdev, .timeout = 300)
{
	struct dpv_net_ethdev *ethdev;
	int port;

	start_eal();
	serve((struct dpv_net_controller_attr){ 0 });
	attach(a);
	rig.b.device = open_device();
	assert_refused(try_ethdev("seventeen-letters", pool, 0), ENAMETOOLONG, "longer");
	try_small_mbufs();
	ethdev = try_ethdev("qp", pool, 0);
	cr_assert(ethdev, "%s", dpv_last_error());
	assert_refused(try_ethdev("qp", pool, 0), EEXIST, "net_ring_qp");
	port = dpv_net_ethdev_port_id(ethdev);
	start_port(port);
	use_port(ethdev, port);
	overfill_port(ethdev);
	assert_ok(dpv_net_ethdev_close(ethdev));
	cr_assert(!rte_eth_dev_is_valid_port(port));
	cr_assert_eq(rte_mempool_avail_count(pool), MBUFS);
	close_rig();
}

static bool leaves_by(struct rte_ring *out, const uint8_t *to)
{
	struct rte_mbuf *mbuf;
	bool has_left = false;

	send_frame(a, to, a->mac, FULL);
	while (!rte_ring_dequeue(out, (void **)&mbuf)) {
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);

		cr_assert(frame_number(frame, mbuf->pkt_len) && memcmp(frame, rig.b.mac, MAC) != 0);
		has_left |= !memcmp(frame, to, MAC);
		rte_pktmbuf_free(mbuf);
	}
	return has_left;
}

static void put_on_wire(struct rte_ring *in, const uint8_t *from, uint16_t length)
{
	uint8_t frame[FULL + 1];
	struct rte_mbuf *mbuf;

	make_frame(frame, a->mac, from, length);
	mbuf = mbuf_of(frame, length);
	if (rte_ring_enqueue(in, mbuf))
		rte_pktmbuf_free(mbuf);
}

static void use_uplink(struct rte_ring *in, struct rte_ring *out)
{
	cr_assert(carries(a, &rig.b, rig.b.mac));
	AWAIT(leaves_by(out, stranger));
	AWAIT(leaves_by(out, group));
	put_on_wire(in, stranger, FULL + 1);
	put_on_wire(in, stranger, 13);
	AWAIT(controller_info().malformed == 2);
	AWAIT((put_on_wire(in, rig.b.mac, SHORT), controller_info().forged));
	AWAIT((put_on_wire(in, stranger, FULL), a->frames));
}

Test(dpdk_ports, any_port_is_an_uplink_in_each_progress_mode)
{
	struct dpv_device_config config = { .port = "net_ring_wire",
					    .flags = DPV_DEVICE_PROMISCUOUS };
	struct rte_ring *in, *out;

	start_eal();
	in = rte_ring_create("in", 256, SOCKET_ID_ANY, 0);
	out = rte_ring_create("out", 256, SOCKET_ID_ANY, 0);
	cr_assert_geq(rte_eth_from_rings("wire", &in, 1, &out, 1, 0), 0);
	while (++config.progress <= DPV_PROGRESS_DEDICATED) {
		struct dpv_net_controller_attr attr = { .uplink = dpv_open_device(&config) };

		cr_assert(attr.uplink, "%s", dpv_last_error());
		serve(attr);
		assert_refused(dpv_net_serve(rig.device, &attr), EADDRINUSE, "its one QP");
		attach(a);
		attach(&rig.b);
		use_uplink(in, out);
		close_rig();
		assert_ok(dpv_close_device(attr.uplink));
	}
}
