/* SPDX-License-Identifier: BSD-3-Clause */
/* Floods of what a responder must keep: early packets, READs, SRD sessions, and XRC's relays. */
#include <sys/mman.h>

#include "flood.h"
#include "verbs/objects.h"

/* As doc/limits.md has them. */
enum { EARLY_EACH = 512, EARLY = 4096, HELD = 1024, STAND_INS = 65536, FORGET_MS = 10000 };
enum { PACKET_BYTES = 4400, SESSION_BYTES = 640, QP_BYTES = 32 * KIB };
enum { STAND_IN_BYTES = sizeof(struct worker_qp) + KIB };
enum { MTU = 4096, BEYOND = 100, OTHER_SLOT = 1 << QP_SLOT_SHIFT };

static struct dpv_qp *new_qp(struct dpv_qp_init_attr init)
{
	init.send_cq = server->cq;
	return dpv_create_qp(server->pd, &init);
}

/* It names no memory, and so needs no key. */
static struct packet empty_write(uint8_t service, uint32_t dest_qp, uint32_t psn)
{
	return (struct packet){ .opcode = service + WRITE_ONLY, .dest_qp = dest_qp, .psn = psn };
}

static uint32_t psns_executed(struct dpv_qp *qp)
{
	struct dpv_qp_attr attr;

	flood_settle();
	assert_ok(dpv_query_qp(qp, &attr));
	return attr.rq_psn - MOCK_PSN;
}

static void send_writes(struct dpv_qp *qp, uint32_t first, uint32_t last)
{
	for (uint32_t i = first; i <= last; i++)
		mock_send(mock_route(0), empty_write(SERVICE_RC, dpv_qp_num(qp), MOCK_PSN + i));
}

TestSuite(transport, .init = flood_open, .fini = flood_close);

Test(transport, early_packets_are_bounded_and_the_oldest_gap_makes_way)
{
	enum { QPS = 3 * EARLY / EARLY_EACH };
	struct dpv_qp *qps[QPS];
	uint64_t held;

	for (int i = 0; i < QPS; i++) {
		connect_to_mock(qps[i] = new_qp((struct dpv_qp_init_attr){ 0 }));
		send_writes(qps[i], 1, EARLY_EACH + BEYOND);
	}
	flood_settle();
	held = server_count(rx_held);
	cr_assert_eq(held, QPS * EARLY_EACH);
	cr_assert_eq(server_count(rx_out_of_sequence), QPS * BEYOND);
	cr_assert_eq(server_count(rx_no_room), held - EARLY);
	expect_growth_within(EARLY * PACKET_BYTES + QPS * QP_BYTES);

	send_writes(qps[0], 0, 0);
	cr_assert_eq(psns_executed(qps[0]), 1);
	send_writes(qps[QPS - 1], 0, 0);
	cr_assert_eq(psns_executed(qps[QPS - 1]), EARLY_EACH + 1);

	/* With the pool full again, the bystander's own early packets are still kept. */
	send_writes(qps[0], 2, EARLY_EACH + 1);
	flood_settle();
	net.chaos = 0.05;
	for (int i = 0; i < 20; i++)
		flood_settle();
	net.chaos = 0;
	net_release();
	cr_assert_gt(server_count(rx_held), held + EARLY_EACH);
	expect_growth_within(EARLY * PACKET_BYTES + QPS * QP_BYTES);
	for (int i = 0; i < QPS; i++)
		assert_ok(dpv_destroy_qp(qps[i]));
}

/* Each takes so many PSNs. */
static void send_reads(struct dpv_qp *qp, struct dpv_mr *mr, uint32_t count, uint32_t psns)
{
	for (uint32_t i = 0; i < count; i++)
		mock_send(mock_route(0), (struct packet){ .opcode = SERVICE_RC + READ_REQUEST,
							  .dest_qp = dpv_qp_num(qp),
							  .psn = MOCK_PSN + i * psns,
							  .va = dpv_mr_iova(mr),
							  .rkey = dpv_mr_rkey(mr),
							  .dma_length = psns * MTU });
}

Test(transport, too_many_reads_end_only_their_own_connection)
{
	enum { ROOM = 16, LONG = 2 * LINK_BURST };
	struct dpv_mr *mr = dpv_alloc_mr(server->pd, LONG * MTU, ALL_ACCESS);
	struct dpv_qp *qp = new_qp((struct dpv_qp_init_attr){ 0 });

	connect_to_mock(qp);
	send_reads(qp, mr, BEYOND, LONG);
	cr_assert_eq(psns_executed(qp), ROOM * LONG);
	cr_assert(strstr(dpv_qp_error(qp), "max_dest_rd_atomic"), "%s", dpv_qp_error(qp));
	cr_assert_eq(server_count(qp_errors), 1);
	cr_assert_eq(server_count(rx_wrong_state), BEYOND - ROOM - 1);

	/* Repeats take no room. */
	assert_ok(set_state(qp, DPV_QPS_RESET));
	connect_to_mock(qp);
	for (int i = 0; i < 1000; i++)
		send_reads(qp, mr, ROOM, 1);
	cr_assert_eq(psns_executed(qp), ROOM);
	cr_assert_null(dpv_qp_error(qp));
	expect_growth_within(QP_BYTES);
	assert_ok(dpv_destroy_qp(qp));
	assert_ok(dpv_dereg_mr(mr));
}

/* Returns how many of these sessions were answered. */
static uint64_t open_sessions(struct dpv_qp *qp, uint32_t first, uint32_t count)
{
	struct packet packet = empty_write(SERVICE_SRD, dpv_qp_num(qp), 0);
	uint64_t dropped = server_count(rx_no_room);

	packet.source_qp = MOCK_QP;
	packet.vendor = &(struct srdeth){ 0 };
	for (uint32_t mock = first; mock < first + count; mock++)
		mock_send(mock_route(mock), packet);
	flood_settle();
	return count - (server_count(rx_no_room) - dropped);
}

Test(transport, srd_sessions_are_bounded_and_forgotten)
{
	struct dpv_qp *qp = new_qp((struct dpv_qp_init_attr){ .qp_type = DPV_QPT_SRD });
	struct dpv_device_attr device;
	uint32_t limit;

	assert_ok(dpv_query_device(server->device, &device));
	limit = device.max_srd_peers;
	assert_ok(dpv_connect_qp(qp, NULL, NULL, 0));
	cr_assert_eq(open_sessions(qp, 0, limit + BEYOND), limit);
	cr_assert_geq(server_count(tx_acks), limit);
	cr_assert_eq(open_sessions(qp, 0, BEYOND), BEYOND);
	expect_growth_within((size_t)limit * SESSION_BYTES);

	net_run(FORGET_MS);
	expect_growth_within(2 * QP_BYTES);
	cr_assert_eq(open_sessions(qp, limit, BEYOND), BEYOND);
	assert_ok(dpv_destroy_qp(qp));
}

static struct dpv_xrcd *xrcd;
static struct dpv_srq *srq;

static void open_domain(void)
{
	int file = memfd_create("xrcd", 0);

	flood_open();
	xrcd = dpv_open_xrcd(server->device, file);
	close(file);
	srq = dpv_create_srq(server->pd,
			     &(struct dpv_srq_init_attr){ .xrcd = xrcd, .cq = server->cq });
	cr_assert(srq, "%s", dpv_last_error());
}

static void close_domain(void)
{
	assert_ok(dpv_destroy_srq(srq));
	assert_ok(dpv_close_xrcd(xrcd));
	flood_close();
}

/* From so many connections of a target in another process. */
static void relay(enum operation operation, uint32_t first, uint32_t count)
{
	struct route route = mock_route(0);
	struct relayeth header = { .domain = xrcd->domain.group.id,
				   .turn = 1,
				   .target_qp = OTHER_SLOT + MOCK_QP,
				   .access = DPV_ACCESS_REMOTE_WRITE,
				   .mtu = DPV_MTU_4096 };

	route.source_ip = route.dest_ip = gid_localhost();
	for (header.connection = first; header.connection < first + count; header.connection++)
		mock_send(route, (struct packet){ .opcode = SERVICE_RELAY + operation,
						  .dest_qp = dpv_srq_num(srq),
						  .ack_req = true,
						  .vendor = &header });
	flood_settle();
}

TestSuite(xrc, .init = open_domain, .fini = close_domain);

Test(xrc, stand_ins_are_bounded_and_go_with_their_targets)
{
	relay(WRITE_ONLY, 0, STAND_INS + BEYOND);
	cr_assert_eq(server->device->crew.stand_ins, STAND_INS);
	cr_assert_eq(server_count(rx_no_room), BEYOND);
	expect_growth_within((size_t)STAND_INS * STAND_IN_BYTES);

	relay(RESYNC, 0, STAND_INS);
	net_run(1000);
	expect_growth_within(QP_BYTES);
	relay(WRITE_ONLY, STAND_INS, BEYOND);
	cr_assert_eq(server->device->crew.stand_ins, BEYOND);
}

/* The first is for a process that never answers, and the rest must wait for that. */
static void jam(struct dpv_qp *target, uint32_t waiting)
{
	for (uint32_t i = 0; i <= waiting; i++) {
		struct packet packet = empty_write(SERVICE_XRC, dpv_qp_num(target), MOCK_PSN + i);

		packet.context = dpv_srq_num(srq) + (i ? 0 : OTHER_SLOT);
		mock_send(mock_route(0), packet);
	}
	flood_settle();
}

Test(xrc, requests_that_wait_for_another_process_are_bounded)
{
	struct dpv_qp *target =
		new_qp((struct dpv_qp_init_attr){ .qp_type = DPV_QPT_XRC_RECV, .xrcd = xrcd });

	for (uint64_t round = 1; round <= 2; round++) {
		connect_to_mock(target);
		jam(target, 3 * HELD);
		cr_assert_eq(server_count(xrc_held), round * HELD);
		cr_assert_eq(server_count(rx_out_of_sequence), round * 2 * HELD);
		expect_growth_within(HELD * PACKET_BYTES + QP_BYTES);
		assert_ok(set_state(target, DPV_QPS_RESET));
	}
	assert_ok(dpv_destroy_qp(target));
}
