/* SPDX-License-Identifier: BSD-3-Clause */
/* QP states, their attributes, and what may be posted in each. */
#include "fixture.h"

static struct pair pair;

static void open_pair(void)
{
	pair = pair_open((struct setup){
		.unconnected = true,
		.cq.cqe = 6,
		.qp.cap = { .max_send_wr = 3, .max_recv_wr = 3, .max_send_sge = 2 } });
}

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(states, .init = open_pair, .fini = close_pair);

static const unsigned int needs[] = {
	[DPV_QPS_INIT] = DPV_QP_PKEY_INDEX | DPV_QP_PORT | DPV_QP_ACCESS_FLAGS,
	[DPV_QPS_RTR] = DPV_QP_AV | DPV_QP_PATH_MTU | DPV_QP_DEST_QPN | DPV_QP_RQ_PSN |
			DPV_QP_MAX_DEST_RD_ATOMIC | DPV_QP_MIN_RNR_TIMER,
	[DPV_QPS_RTS] = DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY | DPV_QP_SQ_PSN |
			DPV_QP_MAX_QP_RD_ATOMIC,
	[DPV_QPS_ERR] = 0,
};

static struct dpv_qp_attr towards(const struct end *peer, enum dpv_qp_state state)
{
	struct dpv_qp_attr attr = { .qp_state = state,
				    .path_mtu = DPV_MTU_1024,
				    .rq_psn = 0xffffff,
				    .sq_psn = 0xffffff,
				    .dest_qp_num = dpv_qp_num(peer->qp),
				    .qp_access_flags = ALL_ACCESS,
				    .port_num = 1,
				    .max_rd_atomic = 2,
				    .max_dest_rd_atomic = 3,
				    .min_rnr_timer = 4,
				    .timeout = 15,
				    .retry_cnt = 6,
				    .rnr_retry = 7 };

	assert_ok(dpv_parse_gid("127.0.0.1", &attr.ah_attr.grh.dgid));
	return attr;
}

static int move(struct end *end, const struct end *peer, enum dpv_qp_state state, unsigned int mask)
{
	struct dpv_qp_attr attr = towards(peer, state);

	return dpv_modify_qp(end->qp, &attr, DPV_QP_STATE | mask);
}

static void walk(struct end *end, const struct end *peer, enum dpv_qp_state to)
{
	assert_ok(move(end, peer, DPV_QPS_RESET, 0));
	for (enum dpv_qp_state state = DPV_QPS_INIT; state <= to; state++)
		if (state <= DPV_QPS_RTS || state == DPV_QPS_ERR)
			assert_ok(move(end, peer, state, needs[state]));
}

Test(states, a_refused_modify_names_its_cause)
{
	walk(&pair.a, &pair.b, DPV_QPS_INIT);
	move(&pair.a, &pair.b, DPV_QPS_RTR, needs[DPV_QPS_RTR] & ~DPV_QP_DEST_QPN);
	cr_assert_str_eq(dpv_last_error(), "INIT to RTR on an RC QP needs DEST_QPN");
	assert_fails(move(&pair.a, &pair.b, DPV_QPS_INIT, DPV_QP_TIMEOUT | DPV_QP_SQ_PSN), EINVAL,
		     "does not take TIMEOUT, SQ_PSN");
	assert_fails(move(&pair.a, &pair.b, DPV_QPS_INIT, 1 << 14), EINVAL, "0x4000");
	walk(&pair.a, &pair.b, DPV_QPS_RTS);
	assert_fails(move(&pair.a, &pair.b, DPV_QPS_RTS, DPV_QP_CUR_STATE), EINVAL,
		     "in RTS, not RESET");
}

Test(states, a_qp_connected_step_by_step_works_and_reports_its_attributes)
{
	struct dpv_qp_attr expected = towards(&pair.b, DPV_QPS_RTS), attr;

	walk(&pair.a, &pair.b, DPV_QPS_RTS);
	walk(&pair.b, &pair.a, DPV_QPS_RTR);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 3000));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	expected.cur_qp_state = DPV_QPS_RTS;
	expected.sq_psn = 2;
	expected.cap = (struct dpv_qp_cap){ 3, 3, 2, 1, 64, { 0 } };
	assert_ok(dpv_query_qp(pair.a.qp, &attr));
	cr_assert_arr_eq(&attr, &expected, sizeof(attr));
	assert_ok(dpv_query_qp(pair.b.qp, &attr));
	cr_assert_eq(attr.rq_psn, 2);
}

Test(states, a_refused_connect_changes_nothing)
{
	static const struct {
		struct dpv_qp_attr attr;
		unsigned int mask;
		const char *words;
	} cases[] = {
		{ { .path_mtu = 1024 }, DPV_QP_PATH_MTU, "path_mtu is 1024" },
		{ { .sq_psn = 1 << 24 }, DPV_QP_SQ_PSN, "sq_psn" },
		{ { .dest_qp_num = 1 }, DPV_QP_DEST_QPN, "dest_qp_num" },
		{ { .timeout = 32 }, DPV_QP_TIMEOUT, "timeout is 32" },
		{ { .retry_cnt = 8 }, DPV_QP_RETRY_CNT, "retry_cnt" },
		{ { .max_rd_atomic = 129 }, DPV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic" },
		{ { .port_num = 0 }, DPV_QP_PORT, "must be 1" },
		{ { .pkey_index = 256 }, DPV_QP_PKEY_INDEX, "pkey_index is 256" },
		{ { .ah_attr.grh.sgid_index = 2 }, DPV_QP_AV, "sgid_index" },
		{ { .qp_state = DPV_QPS_RTS }, DPV_QP_STATE, "STATE" },
	};
	struct dpv_qp_attr before, after;
	struct dpv_endpoint peer;

	assert_ok(dpv_query_qp(pair.a.qp, &before));
	assert_ok(dpv_query_endpoint(pair.b.qp, &peer));
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_fails(dpv_connect_qp(pair.a.qp, &peer, &cases[i].attr, cases[i].mask),
			     EINVAL, cases[i].words);
	assert_ok(dpv_parse_gid("192.0.2.1", &peer.gid));
	assert_fails(dpv_connect_qp(pair.a.qp, &peer, NULL, 0), ENETUNREACH, "no gateway");
	assert_ok(dpv_parse_gid("224.0.0.1", &peer.gid));
	assert_fails(dpv_connect_qp(pair.a.qp, &peer, NULL, 0), EINVAL, "single host");
	assert_ok(dpv_parse_gid("2001:db8::1", &peer.gid));
	assert_fails(dpv_connect_qp(pair.a.qp, &peer, NULL, 0), EINVAL, "both IPv6");
	assert_ok(dpv_query_qp(pair.a.qp, &after));
	cr_assert_arr_eq(&after, &before, sizeof(after));
	ends_connect(&pair.a, &pair.b, &(struct setup){ 0 });
	assert_fails(dpv_connect_qp(pair.a.qp, &peer, NULL, 0), EINVAL, "is in RTS");
}

Test(states, posting_needs_the_right_state)
{
	assert_fails(post_receive(&pair.a, 0, 1), EINVAL, "RESET");
	for (enum dpv_qp_state state = DPV_QPS_RESET; state < DPV_QPS_RTS; state++) {
		walk(&pair.a, &pair.b, state);
		assert_fails(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1), EINVAL, "sends need RTS");
	}
}

Test(states, malformed_requests_are_refused)
{
	struct dpv_sge sges[] = { sge_of(&pair.a, 0, 60), sge_of(&pair.a, 0, 5), { 0, 1, 0 } };
	struct {
		struct dpv_send_wr wr;
		const char *words;
	} cases[] = {
		{ { .opcode = 10 }, "opcode 10" },
		{ { .send_flags = 1 << 8 }, "0x100" },
		{ { .sg_list = sges, .num_sge = 3 }, "max_send_sge is 2" },
		{ { .sg_list = sges, .num_sge = -1 }, "num_sge is -1" },
		{ { .num_sge = 1 }, "sg_list is NULL" },
		{ { .sg_list = sges, .num_sge = 2, .send_flags = DPV_SEND_INLINE }, "65 bytes" },
		{ { .sg_list = sges + 2, .num_sge = 1, .send_flags = DPV_SEND_INLINE },
		  "address is 0" },
		{ { .opcode = DPV_WR_RDMA_READ, .send_flags = DPV_SEND_INLINE }, "can be inline" },
		{ { .sg_list = sges, .num_sge = 1, .opcode = DPV_WR_ATOMIC_CMP_AND_SWP },
		  "must have 8" },
		{ { .opcode = DPV_WR_RDMA_READ }, "max_rd_atomic is 0" },
	};
	struct dpv_recv_wr receive = { .sg_list = sges, .num_sge = 2 }, *bad_receive = NULL;

	ends_connect(&pair.a, &pair.b, &(struct setup){ .mask = DPV_QP_MAX_QP_RD_ATOMIC });
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct dpv_send_wr good = { .wr_id = i,
					    .next = &cases[i].wr,
					    .send_flags = DPV_SEND_SIGNALED },
				   *bad = NULL;

		assert_fails(dpv_post_send(pair.a.qp, &good, &bad), EINVAL, cases[i].words);
		cr_assert(bad == &cases[i].wr && next_wc(&pair.a).wr_id == i);
	}
	assert_fails(dpv_post_recv(pair.a.qp, &receive, &bad_receive), EINVAL, "max_recv_sge is 1");
	cr_assert_eq(bad_receive, &receive);
}

Test(states, a_full_queue_takes_what_fits_and_err_flushes_it_in_order)
{
	struct dpv_send_wr sends[4] = { 0 }, *bad_send = NULL;
	struct dpv_recv_wr receives[4] = { 0 }, *bad_receive = NULL;

	for (int i = 0; i < 4; i++) {
		sends[i] = (struct dpv_send_wr){ .wr_id = i, .next = &sends[(i + 1) % 4] };
		receives[i] =
			(struct dpv_recv_wr){ .wr_id = 3 + i, .next = &receives[(i + 1) % 4] };
	}
	walk(&pair.a, &pair.b, DPV_QPS_RTS);
	assert_fails(dpv_post_send(pair.a.qp, sends, &bad_send), ENOMEM, "send queue is full");
	assert_fails(dpv_post_recv(pair.a.qp, receives, &bad_receive), ENOMEM,
		     "receive queue is full");
	cr_assert(bad_send == &sends[3] && bad_receive == &receives[3] && !dpv_qp_error(pair.a.qp));
	assert_ok(move(&pair.a, &pair.b, DPV_QPS_ERR, 0));
	for (uint64_t i = 0; i < 6; i++) {
		struct dpv_wc wc = next_wc(&pair.a);

		cr_assert(wc.wr_id == i && wc.status == DPV_WC_WR_FLUSH_ERR);
		cr_assert_eq(wc.opcode & DPV_WC_RECV, i < 3 ? 0 : DPV_WC_RECV);
	}
	cr_assert(strstr(dpv_qp_error(pair.a.qp), "application"));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 1));
	expect_status(&pair.a, DPV_WC_WR_FLUSH_ERR);
	assert_ok(post_receive(&pair.a, 0, 1));
	expect_status(&pair.a, DPV_WC_WR_FLUSH_ERR);
}

Test(states, reset_drops_work_without_completions)
{
	struct dpv_wc wc;

	walk(&pair.a, &pair.b, DPV_QPS_RTS);
	assert_ok(post_receive(&pair.a, 1, 1));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 2, 1));
	settle(pair.a.device);
	walk(&pair.a, &pair.b, DPV_QPS_RTS);
	walk(&pair.b, &pair.a, DPV_QPS_RTS);
	assert_ok(post_receive(&pair.a, 3, 1));
	assert_ok(post(&pair.b, &pair.a, DPV_WR_SEND, 4, 1));
	cr_assert_eq(next_wc(&pair.a).wr_id, 3);
	settle(pair.a.device);
	cr_assert_eq(dpv_poll_cq(pair.a.cq, 1, &wc), 0);
	cr_assert_eq(counter(pair.a.device, "tx_rnr_naks"), 0);
}

Test(states, a_request_keeps_its_place_until_its_completion_is_polled)
{
	ends_connect(&pair.a, &pair.b, &(struct setup){ 0 });
	for (int i = 0; i < 3; i++) {
		assert_ok(post_receive(&pair.b, 0, 1));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
	}
	settle(pair.a.device);
	assert_fails(post_receive(&pair.b, 0, 1), ENOMEM, "not been polled");
	assert_fails(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1), ENOMEM, "not been polled");
	expect_status(&pair.a, DPV_WC_SUCCESS);
	expect_status(&pair.b, DPV_WC_SUCCESS);
	assert_ok(post_receive(&pair.b, 0, 1));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
	assert_fails(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1), ENOMEM, "full");
}

Test(states, a_message_whose_completion_is_lost_is_not_acknowledged)
{
	struct pair small =
		pair_open((struct setup){ .cq.cqe = 6, .attr.timeout = 5, .mask = DPV_QP_TIMEOUT });
	struct dpv_wc wc[8];

	for (int i = 0; i < 7; i++) {
		assert_ok(post_receive(&small.b, 0, 1));
		assert_ok(post(&small.a, &small.b, DPV_WR_SEND, 0, 1));
		expect_status(&small.a, i < 6 ? DPV_WC_SUCCESS : DPV_WC_RETRY_EXC_ERR);
	}
	cr_assert(strstr(dpv_qp_error(small.b.qp), "overflowed"));
	cr_assert_eq(dpv_poll_cq(small.b.cq, 8, wc), 6);
	assert_fails(dpv_poll_cq(small.b.cq, 8, wc), EOVERFLOW, "6 entries");
	pair_close(&small);
}
