/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC within one device: many SRQs behind one target, and many targets before one SRQ. */
#include "service.h"

/* The neighbour is a second SRQ and target in b's domain, with a PD and CQ of its own. */
static struct pair pair;
static struct end neighbour;

static void open_three(void)
{
	pair = service_open(DPV_QPT_XRC_SEND, (struct setup){ 0 });
	end_open(&neighbour, pair.a.device,
		 &(struct setup){ .qp = { .qp_type = DPV_QPT_XRC_RECV, .xrcd = pair.b.xrcd } });
}

static void close_three(void)
{
	end_close(&neighbour);
	pair_close(&pair);
}

TestSuite(xrc, .init = open_three, .fini = close_three);

Test(xrc, one_connection_reaches_each_srq_of_the_domain_in_order)
{
	struct end *ends[] = { &pair.b, &neighbour };
	enum { MESSAGES = 6, LENGTH = MTU + 1 };

	cr_assert_neq(dpv_srq_num(pair.b.srq), dpv_srq_num(neighbour.srq));
	fill_pattern(pair.a.bytes, MESSAGES * LENGTH, 1);
	for (int i = 0; i < MESSAGES; i++) {
		assert_ok(post_receive(ends[i % 2], i * LENGTH, LENGTH));
		assert_ok(post(&pair.a, ends[i % 2], DPV_WR_SEND, i * LENGTH, LENGTH));
	}
	for (int i = 0; i < MESSAGES; i++) {
		struct end *at = ends[i % 2];
		struct dpv_wc wc = expect_wc(at, i * LENGTH, DPV_WC_SUCCESS);

		cr_assert(wc.srq_num == dpv_srq_num(at->srq) && wc.qp_num == dpv_qp_num(pair.b.qp));
		cr_assert_arr_eq(at->bytes + wc.wr_id, pair.a.bytes + wc.wr_id, LENGTH);
		expect_wc(&pair.a, wc.wr_id, DPV_WC_SUCCESS);
	}
}

Test(xrc, an_r_key_is_checked_against_the_pd_of_the_srq_that_is_named)
{
	static const enum dpv_wr_opcode opcodes[] = { DPV_WR_RDMA_WRITE, DPV_WR_RDMA_READ,
						      DPV_WR_ATOMIC_FETCH_AND_ADD,
						      DPV_WR_ATOMIC_WRITE };
	struct work work;

	for (size_t i = 0; i < COUNT(opcodes); i++) {
		check_operation(&pair.a, &neighbour, opcodes[i], 8);
		prepare(&work, &pair.a, &neighbour, opcodes[i], 0, 8);
		work.wr.wr.xrc.remote_srqn = dpv_srq_num(pair.b.srq);
		assert_ok(submit(&pair.a, &work));
		expect_status(&pair.a, DPV_WC_REM_ACCESS_ERR);
		pair_reconnect(&pair, &(struct setup){ 0 });
	}
}

/* The READ's data leaves after the WRITE to another PD has been executed. */
Test(xrc, a_read_keeps_its_own_srqs_pd)
{
	fill_pattern(pair.b.bytes, LONG, 1);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 8, LONG - 8));
	assert_ok(post(&pair.a, &neighbour, DPV_WR_RDMA_WRITE, 0, 8));
	expect_wc(&pair.a, 8, DPV_WC_SUCCESS);
	expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
	cr_assert(!memcmp(pair.a.bytes + 8, pair.b.bytes + 8, LONG - 8));
}

Test(xrc, two_targets_fill_one_srq_at_once)
{
	const struct setup setup = { .qp.qp_type = DPV_QPT_XRC_SEND };
	struct end second;

	end_open(&second, pair.a.device, &setup);
	ends_connect(&second, &neighbour, &setup);
	start_long(&pair.a, &pair.b, DPV_WR_SEND);
	assert_ok(post_receive(&pair.b, 1, 0));
	assert_ok(post(&second, &pair.b, DPV_WR_SEND, 0, 0));
	cr_assert_eq(expect_wc(&pair.b, 1, DPV_WC_SUCCESS).qp_num, dpv_qp_num(neighbour.qp));
	cr_assert_eq(expect_wc(&pair.b, 0, DPV_WC_SUCCESS).qp_num, dpv_qp_num(pair.b.qp));
	cr_assert(is_all(pair.b.bytes, LONG, 1));
	end_close(&second);
}

Test(xrc, an_empty_srq_makes_the_connection_wait_and_a_low_one_is_an_event)
{
	assert_ok(post_receive(&pair.b, 1, 0));
	assert_ok(post(&pair.a, &neighbour, DPV_WR_SEND, 0, 0));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 1, 0));
	await_counter(pair.a.device, "rx_rnr_naks", 10);
	expect_no_wc(&pair.b);
	assert_ok(dpv_modify_srq(pair.b.srq, &(struct dpv_srq_attr){ .srq_limit = 1 },
				 DPV_SRQ_LIMIT));
	assert_ok(post_receive(&neighbour, 0, 0));
	expect_wc(&neighbour, 0, DPV_WC_SUCCESS);
	expect_wc(&pair.b, 1, DPV_WC_SUCCESS);
	expect_events(pair.a.device, pair.b.srq, EVENT(SRQ_LIMIT_REACHED));
}

static void destroy_srq(struct end *end)
{
	assert_ok(dpv_destroy_srq(end->srq));
	end->srq = NULL;
}

Test(xrc, an_srq_may_go_at_any_time_and_then_ends_only_connections_that_name_it)
{
	check_operation(&pair.a, &neighbour, DPV_WR_RDMA_READ, 1);
	destroy_srq(&neighbour);
	start_long(&pair.a, &pair.b, DPV_WR_SEND);
	destroy_srq(&pair.b);
	expect_status(&pair.a, DPV_WC_REM_INV_RD_REQ_ERR);
	expect_no_wc(&pair.b);
	expect_events(pair.a.device, pair.b.qp, EVENT(QP_REQ_ERR));
	cr_assert(state_of(pair.b.qp) == DPV_QPS_ERR && dpv_qp_error(pair.b.qp));
}

Test(xrc, a_failed_target_ends_the_receive_in_use_and_leaves_the_rest)
{
	start_long(&pair.a, &pair.b, DPV_WR_SEND);
	assert_ok(post_receive(&pair.b, 1, 0));
	assert_ok(set_state(pair.b.qp, DPV_QPS_ERR));
	expect_wc(&pair.b, 0, DPV_WC_WR_FLUSH_ERR);
	expect_no_wc(&pair.b);
	pair_reconnect(&pair, &(struct setup){ 0 });
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 0));
	expect_wc(&pair.b, 1, DPV_WC_SUCCESS);
}

Test(xrc, an_overflow_of_an_srqs_cq_fails_the_target)
{
	pair_reconnect(&pair, &(struct setup){ .attr.timeout = 6, .mask = DPV_QP_TIMEOUT });
	assert_ok(dpv_resize_cq(pair.b.cq, 1));
	for (int sends = 0; sends < 2; sends++) {
		assert_ok(post_receive(&pair.b, 0, 0));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 0));
		cr_assert_eq(next_wc(&pair.a).status == DPV_WC_SUCCESS, !sends);
	}
	cr_assert_eq(state_of(pair.b.qp), DPV_QPS_ERR);
}

Test(xrc, a_type_1_window_serves_the_srqs_of_its_pd)
{
	struct dpv_mw *mw = dpv_alloc_mw(pair.a.pd, DPV_MW_TYPE_1);
	const struct dpv_mw_bind bind = {
		.bind_info = { pair.a.mr, dpv_mr_iova(pair.a.mr), 8, DPV_ACCESS_REMOTE_WRITE, 0 },
		.send_flags = DPV_SEND_SIGNALED,
	};
	struct end own = pair.a;
	struct work work;

	own.srq = dpv_create_srq(own.pd,
				 &(struct dpv_srq_init_attr){ .xrcd = pair.b.xrcd, .cq = own.cq });
	assert_ok(dpv_bind_mw(pair.a.qp, mw, &bind));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	memset(pair.a.bytes + 8, 5, 8);
	for (int i = 0; i < 2; i++) {
		prepare(&work, &pair.a, i ? &pair.b : &own, DPV_WR_RDMA_WRITE, 8, 8);
		aim(&work, dpv_mr_iova(own.mr), dpv_mw_rkey(mw));
		assert_ok(submit(&pair.a, &work));
		expect_status(&pair.a, i ? DPV_WC_REM_ACCESS_ERR : DPV_WC_SUCCESS);
	}
	cr_assert(is_all(own.bytes, 8, 5));
	destroy_srq(&own);
	assert_ok(dpv_dealloc_mw(mw));
}
