/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of operations by service, and what the services do alike. */
#include "service.h"

static const struct {
	enum dpv_qp_type type;
	const char *offers; /* By opcode, from RDMA_WRITE to ATOMIC_WRITE. */
} table[] = {
	{ DPV_QPT_RC, "yyyyyyyyyy....yy" },       { DPV_QPT_UC, "yyyy...yy......." },
	{ DPV_QPT_UD, "..yy............" },       { DPV_QPT_RD, "yyyyyyyyy.....yy" },
	{ DPV_QPT_XRC_SEND, "yyyyyyyyyy....yy" }, { DPV_QPT_XRC_RECV, "................" },
	{ DPV_QPT_SRD, "yyyyy..........." },      { DPV_QPT_RAW_ETHERTYPE, "..y............." },
	{ DPV_QPT_RAW_IPV6, "..y............." },
};

static const enum dpv_qp_type reliable[] = { DPV_QPT_RD, DPV_QPT_XRC_SEND, DPV_QPT_SRD };

static struct pair pair;

static uint32_t bind_window(struct end *end, struct dpv_mw *mw)
{
	struct dpv_send_wr wr = {
		.opcode = DPV_WR_BIND_MW,
		.send_flags = DPV_SEND_SIGNALED,
		.wr.bind_mw = { mw,
				DPV_INC_RKEY(dpv_mw_rkey(mw)),
				{ end->mr, dpv_mr_iova(end->mr), 8, DPV_ACCESS_REMOTE_WRITE, 0 } },
	};

	assert_ok(dpv_post_send(end->qp, &wr, NULL));
	cr_assert_eq(expect_wc(end, 0, DPV_WC_SUCCESS).opcode, DPV_WC_BIND_MW);
	return dpv_mw_rkey(mw);
}

/* A bound window cannot be bound again, so the second bind shows that the first was undone. */
static void check_window_operations(void)
{
	struct dpv_mw *mw = dpv_alloc_mw(pair.a.pd, DPV_MW_TYPE_2);
	struct dpv_send_wr wr = { .opcode = DPV_WR_LOCAL_INV, .send_flags = DPV_SEND_SIGNALED };

	wr.invalidate_rkey = bind_window(&pair.a, mw);
	assert_ok(dpv_post_send(pair.a.qp, &wr, NULL));
	cr_assert_eq(expect_wc(&pair.a, 0, DPV_WC_SUCCESS).opcode, DPV_WC_LOCAL_INV);
	bind_window(&pair.a, mw);
	assert_ok(dpv_dealloc_mw(mw));
}

static void check_refusal(enum dpv_wr_opcode opcode)
{
	struct dpv_mw *mw = dpv_alloc_mw(pair.a.pd, DPV_MW_TYPE_2);
	bool is_atomic =
		opcode == DPV_WR_ATOMIC_CMP_AND_SWP || opcode == DPV_WR_ATOMIC_FETCH_AND_ADD;
	struct work work;

	prepare(&work, &pair.a, &pair.b, opcode, 0, is_atomic ? 8 : 64);
	if (opcode == DPV_WR_LOCAL_INV || opcode == DPV_WR_BIND_MW)
		work.wr.num_sge = 0;
	if (opcode == DPV_WR_BIND_MW)
		work.wr.wr.bind_mw.mw = mw;
	assert_fails(submit(&pair.a, &work), EINVAL, pair.a.srq ? "no send queue" : "opcode");
	assert_ok(dpv_dealloc_mw(mw));
}

Test(services, each_takes_exactly_its_own_opcodes)
{
	for (size_t i = 0; i < COUNT(table); i++) {
		struct end *to = table[i].type == DPV_QPT_RAW_IPV6 ? &pair.a : &pair.b;

		pair = service_open(table[i].type, (struct setup){ .bytes = 65536 });
		for (int opcode = 0; table[i].offers[opcode]; opcode++) {
			if (table[i].offers[opcode] != 'y')
				check_refusal(opcode);
			else if (opcode == DPV_WR_BIND_MW)
				check_window_operations();
			/* The tests of windows, faults and raw QPs run these. */
			else if (opcode != DPV_WR_LOCAL_INV && opcode != DPV_WR_SEND_WITH_INV &&
				 to != &pair.a)
				check_operation(&pair.a, to, opcode, 100);
		}
		expect_no_wc(&pair.a);
		expect_no_wc(&pair.b);
		pair_close(&pair);
	}
}

static bool fits(enum dpv_wr_opcode opcode, uint32_t length)
{
	return pair.a.type != DPV_QPT_SRD || length <= MTU ||
	       (opcode != DPV_WR_SEND && opcode != DPV_WR_SEND_WITH_IMM);
}

static void check_sizes(void)
{
	static const uint32_t sizes[] = { 0,       1,   MTU - 5, MTU - 4, MTU - 3,
					  MTU - 1, MTU, MTU + 1, 2 * MTU, 150 * MTU + 3 };

	for (enum dpv_wr_opcode opcode = 0; opcode <= DPV_WR_RDMA_READ; opcode++) {
		for (size_t i = 0; i < COUNT(sizes); i++) {
			if (fits(opcode, sizes[i]))
				check_operation(&pair.a, &pair.b, opcode, sizes[i]);
			else
				assert_fails(post(&pair.a, &pair.b, opcode, 0, sizes[i]), EINVAL,
					     "MTU");
		}
	}
}

Test(services, sizes_around_the_mtu_arrive_across_the_wrap_of_the_psn)
{
	for (size_t i = 0; i < 2 * COUNT(reliable); i++) {
		pair = service_open(reliable[i / 2],
				    (struct setup){ .device.ip = i % 2 ? IPV6 : NULL,
						    .attr.sq_psn = 0xffffc0,
						    .mask = DPV_QP_SQ_PSN });
		check_sizes();
		pair_close(&pair);
	}
}

/* A second execution would take the next receive, or add again. */
Test(services, nothing_is_lost_or_done_twice_on_a_bad_link)
{
	for (size_t i = 0; i < COUNT(reliable); i++) {
		enum dpv_wr_opcode last =
			reliable[i] == DPV_QPT_SRD ? DPV_WR_RDMA_READ : DPV_WR_ATOMIC_FETCH_AND_ADD;

		pair = service_open(
			reliable[i],
			(struct setup){ .device.faults =
						"drop=0.02,dup=0.05,reorder=0.03,corrupt=0.01",
					.attr.timeout = 9,
					.mask = DPV_QP_TIMEOUT });
		for (uint32_t round = 0; round < 25; round++)
			for (enum dpv_wr_opcode opcode = 0; opcode <= last; opcode++)
				check_operation(&pair.a, &pair.b, opcode,
						fits(opcode, LONG) ? round * 1001 : round);
		assert_ok(post_receive(&pair.b, 0, MTU));
		expect_no_wc(&pair.b);
		cr_assert(counter(pair.a.device, "retransmits") &&
			  counter(pair.a.device, "rx_duplicates"));
		pair_close(&pair);
	}
}

Test(services, an_inline_solicited_send_wakes_its_receiver)
{
	for (size_t i = 0; i < COUNT(reliable); i++) {
		struct setup setup = { .qp.qp_type = reliable[i] };
		struct dpv_device *device = open_device(&setup);
		struct dpv_cq *cq;
		struct work work;

		setup.cq.channel = dpv_create_comp_channel(device);
		end_open(&pair.a, device, &setup);
		if (reliable[i] == DPV_QPT_XRC_SEND)
			setup.qp.qp_type = DPV_QPT_XRC_RECV;
		end_open(&pair.b, device, &setup);
		ends_connect(&pair.a, &pair.b, &setup);
		assert_ok(dpv_req_notify_cq(pair.b.cq, 1));
		check_operation(&pair.a, &pair.b, DPV_WR_SEND, 8);
		cr_assert_eq(dpv_get_cq_event(setup.cq.channel, &cq, 0), -EAGAIN);

		/* It is sent again after its buffer has changed. */
		memset(pair.a.bytes, 7, 64);
		prepare(&work, &pair.a, &pair.b, DPV_WR_SEND, 0, 64);
		work.wr.send_flags |= DPV_SEND_INLINE | DPV_SEND_SOLICITED;
		work.sge.lkey = 0;
		assert_ok(submit(&pair.a, &work));
		memset(pair.a.bytes, 0, 64);
		expect_no_wc(&pair.a);
		assert_ok(post_receive(&pair.b, 0, MTU));
		assert_ok(dpv_get_cq_event(setup.cq.channel, &cq, 1000 * PATIENCE_SECONDS));
		cr_assert(cq == pair.b.cq && is_all(pair.b.bytes + header_room(&pair.b), 64, 7));
		end_close(&pair.a);
		end_close(&pair.b);
		assert_ok(dpv_destroy_comp_channel(setup.cq.channel));
		assert_ok(dpv_close_device(device));
	}
}

Test(services, a_q_key_with_bit_31_stands_for_the_senders_own)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RD, DPV_QPT_SRD };
	const struct dpv_qp_attr other = { .qkey = QKEY + 1 };
	struct work work;

	for (size_t i = 0; i < COUNT(types); i++) {
		pair = service_open(types[i], (struct setup){ 0 });
		prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1);
		*(pair.a.ah ? &work.wr.wr.ud.remote_qkey : &work.wr.wr.rd.remote_qkey) = 1U << 31;
		assert_ok(submit(&pair.a, &work));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		assert_ok(dpv_modify_qp(pair.a.qp, &other, DPV_QP_QKEY));
		assert_ok(submit(&pair.a, &work));
		expect_status(&pair.a, DPV_WC_REM_INV_RD_REQ_ERR);
		pair_close(&pair);
	}
}

Test(services, in_sqd_a_started_message_finishes_and_the_next_waits)
{
	for (size_t i = 0; i < 2 * COUNT(reliable); i++) {
		struct dpv_qp_attr attr;

		pair = service_open(reliable[i / 2], (struct setup){ 0 });
		start_long(&pair.a, &pair.b, i % 2 ? DPV_WR_RDMA_READ : DPV_WR_RDMA_WRITE);
		drain(pair.a.qp);
		assert_ok(dpv_query_qp(pair.a.qp, &attr));
		cr_assert(attr.sq_draining);
		assert_fails(set_state(pair.a.qp, DPV_QPS_RTS), EBUSY, "drain");
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 5, 1));
		expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
		cr_assert(!memcmp(pair.a.bytes, pair.b.bytes, LONG));
		expect_events(pair.a.device, pair.a.qp, EVENT(SQ_DRAINED));
		expect_no_wc(&pair.a);
		assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
		expect_wc(&pair.a, 5, DPV_WC_SUCCESS);
		pair_close(&pair);
	}
}

Test(services, a_type_2_window_is_reached_through_its_own_rd_qp_alone)
{
	struct end other;
	struct dpv_mw *mw;
	struct work work;

	pair = service_open(DPV_QPT_RD, (struct setup){ 0 });
	mw = dpv_alloc_mw(pair.b.pd, DPV_MW_TYPE_2);
	other = pair.b;
	other.qp = dpv_create_qp(other.pd, &(struct dpv_qp_init_attr){ .send_cq = other.cq,
								       .qp_type = DPV_QPT_RD,
								       .rdd = other.rdd });
	end_start(&other, &(struct setup){ 0 });
	bind_window(&pair.b, mw);
	for (int i = 0; i < 2; i++) {
		prepare(&work, &pair.a, i ? &other : &pair.b, DPV_WR_RDMA_WRITE, 0, 8);
		aim(&work, dpv_mr_iova(pair.b.mr), dpv_mw_rkey(mw));
		assert_ok(submit(&pair.a, &work));
		expect_status(&pair.a, i ? DPV_WC_REM_ACCESS_ERR : DPV_WC_SUCCESS);
	}
	destroy_qp(&other);
	assert_ok(dpv_dealloc_mw(mw));
	pair_close(&pair);
}

Test(services, a_datagram_for_a_qp_of_another_service_is_dropped)
{
	const struct setup setup = { .qp.qp_type = DPV_QPT_UD };
	struct end ud;

	for (size_t i = 0; i < COUNT(table); i++) {
		if (table[i].type == DPV_QPT_UD)
			continue;
		pair = service_open(table[i].type, (struct setup){ .bytes = 65536 });
		end_open(&ud, pair.a.device, &setup);
		end_start(&ud, &setup);
		if (pair.b.type != DPV_QPT_XRC_SEND)
			assert_ok(post_receive(&pair.b, 0, 100));
		assert_ok(post(&ud, &pair.b, DPV_WR_SEND, 0, 1));
		expect_no_wc(&pair.b);
		cr_assert_eq(counter(ud.device, "rx_wrong_service"), 1, "type %d", table[i].type);
		end_close(&ud);
		pair_close(&pair);
	}
}

Test(services, a_qp_reports_what_it_was_made_from)
{
	for (size_t i = 0; i < COUNT(table); i++) {
		enum dpv_qp_type type = table[i].type;
		const struct setup setup = { .qp = { .cap.max_recv_wr = 5,
						     .sq_sig_all = 1,
						     .flags = DPV_QP_CREATE_SINGLE_THREADED,
						     .qp_context = &pair },
					     .bytes = 4096 };
		struct dpv_qp_cap cap = { 128, 5, 1, 1, 64, { 0 } };
		struct dpv_qp_init_attr init;

		pair = service_open(type == DPV_QPT_RC ? 0 : type, setup);
		memset(&init, 0xff, sizeof(init));
		assert_ok(dpv_query_qp_init_attr(pair.a.qp, &init));
		cr_assert(init.qp_type == type && init.flags == DPV_QP_CREATE_SINGLE_THREADED);
		cr_assert(init.qp_context == &pair && dpv_qp_context(pair.a.qp) == &pair);
		cr_assert(init.rdd == pair.a.rdd && init.xrcd == pair.a.xrcd && !init.srq);
		if (type == DPV_QPT_XRC_RECV)
			cap = (struct dpv_qp_cap){ 0 };
		else
			cr_assert(init.send_cq == pair.a.cq && init.sq_sig_all);
		if (type == DPV_QPT_XRC_SEND)
			cap.max_recv_wr = cap.max_recv_sge = 0;
		else
			cr_assert_eq(init.recv_cq, init.send_cq);
		cr_assert_arr_eq(&init.cap, &cap, sizeof(cap), "type %d", type);
		destroy_qp(&pair.a);
		assert_ok(dpv_destroy_qp(dpv_create_qp(pair.a.pd, &init)));
		pair_close(&pair);
	}
}
