/* SPDX-License-Identifier: BSD-3-Clause */
/* RD, XRC, SRD and raw QPs on several workers. */
#include "service.h"

static const enum dpv_qp_type reliable[] = { DPV_QPT_RD, DPV_QPT_XRC_SEND, DPV_QPT_SRD };
static struct pair pair;

/* With no timer, nothing hides a frame or a wake-up that was lost. */
static struct setup crew_setup(const char *port)
{
	return (struct setup){ .device = { .port = port,
					   .ip = "192.0.2.1",
					   .progress = DPV_PROGRESS_AUTO,
					   .workers = 3 },
			       .mask = DPV_QP_TIMEOUT };
}

static unsigned int worker_of(const struct end *end)
{
	return dpv_qp_worker(end->qp);
}

Test(service_workers, each_service_crosses_from_one_worker_to_another)
{
	static const char *const ports[] = { "host", "net_ring0" };

	for (size_t i = 0; i < COUNT(ports) * COUNT(reliable); i++) {
		pair = service_open(reliable[i / 2], crew_setup(ports[i % 2]));
		cr_assert_neq(worker_of(&pair.a), worker_of(&pair.b));
		check_operation(&pair.a, &pair.b, DPV_WR_SEND, MTU / 4);
		check_operation(&pair.a, &pair.b, DPV_WR_RDMA_WRITE_WITH_IMM, LONG / 4);
		check_operation(&pair.a, &pair.b, DPV_WR_RDMA_READ, LONG / 4);
		cr_assert_gt(counter(pair.a.device, "rx_handed_over"), 0);
		pair_close(&pair);
	}
	for (size_t i = 0; i < COUNT(ports); i++) {
		pair = service_open(DPV_QPT_RAW_ETHERTYPE, crew_setup(ports[i]));
		cr_assert_neq(worker_of(&pair.a), worker_of(&pair.b));
		check_operation(&pair.a, &pair.b, DPV_WR_SEND, 1000);
		check_operation(&pair.b, &pair.a, DPV_WR_SEND, 1000);
		pair_close(&pair);
	}
}

Test(service_workers, a_domain_keeps_its_qps_on_one_worker)
{
	struct setup setup = { .qp.qp_type = DPV_QPT_XRC_RECV };
	struct end neighbour;

	pair = service_open(DPV_QPT_RD, crew_setup("host"));
	neighbour = rd_neighbour(&pair.b);
	cr_assert_eq(worker_of(&neighbour), worker_of(&pair.b));
	check_operation(&pair.a, &neighbour, DPV_WR_SEND, 1);
	end_close(&neighbour);
	pair_close(&pair);

	pair = service_open(DPV_QPT_XRC_SEND, crew_setup("host"));
	setup.qp.xrcd = pair.b.xrcd;
	end_open(&neighbour, pair.b.device, &setup);
	cr_assert_eq(worker_of(&neighbour), worker_of(&pair.b));
	check_operation(&pair.a, &neighbour, DPV_WR_RDMA_READ, 1);
	end_close(&neighbour);
	pair_close(&pair);
}

/* An object that belongs to one end's domain or CQ, and uses the other's CQ. */
static void tie(const struct end *one, const struct end *other)
{
	const struct dpv_qp_init_attr init = { .send_cq = other->cq,
					       .recv_cq = one->rdd ? NULL : one->cq,
					       .qp_type = one->rdd ? DPV_QPT_RD : 0,
					       .rdd = one->rdd };
	const struct dpv_srq_init_attr srq = { .xrcd = one->xrcd, .cq = other->cq };

	if (one->xrcd)
		assert_ok(dpv_destroy_srq(dpv_create_srq(one->pd, &srq)));
	else
		assert_ok(dpv_destroy_qp(dpv_create_qp(one->pd, &init)));
}

static void check_move(enum dpv_qp_type type, bool has_losses, bool from_sender)
{
	enum { PARTS = 8, PART = LONG / 2 / PARTS };
	struct setup setup = crew_setup("host");

	setup.attr.timeout = 13;
	setup.device.faults = has_losses ? "drop=0.01" : NULL;
	pair = service_open(type, setup);
	fill_pattern(pair.a.bytes, PARTS * PART, type);
	for (int i = 0; i < PARTS; i++)
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, i * PART, PART));
	tie(from_sender ? &pair.a : &pair.b, from_sender ? &pair.b : &pair.a);
	cr_assert_eq(worker_of(&pair.a), worker_of(&pair.b));
	for (int i = 0; i < PARTS; i++)
		expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert(!memcmp(pair.a.bytes, pair.b.bytes, PARTS * PART));
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 1);
	pair_close(&pair);
}

/* The losses make a moved QP or context need its timer. */
Test(service_workers, qps_and_their_domains_move_under_traffic)
{
	for (size_t i = 0; i < 4 * COUNT(reliable); i++)
		check_move(reliable[i / 4], i & 1, i & 2);
}

Test(service_workers, a_request_that_waits_for_a_receive_moves_with_its_qp)
{
	for (size_t i = 0; i < 2 * COUNT(reliable); i++) {
		pair = service_open(reliable[i / 2], crew_setup("host"));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
		expect_no_wc(&pair.a);
		tie(i % 2 ? &pair.a : &pair.b, i % 2 ? &pair.b : &pair.a);
		assert_ok(post_receive(&pair.b, 0, MTU));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		expect_status(&pair.b, DPV_WC_SUCCESS);
		pair_close(&pair);
	}
}

Test(service_workers, a_raw_qp_keeps_its_protocol_when_it_moves)
{
	pair = service_open(DPV_QPT_RAW_ETHERTYPE, crew_setup("host"));
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 100);
	tie(&pair.a, &pair.b);
	cr_assert_eq(worker_of(&pair.a), worker_of(&pair.b));
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 100);
	check_operation(&pair.b, &pair.a, DPV_WR_SEND, 100);
	pair_close(&pair);
}
