/* SPDX-License-Identifier: BSD-3-Clause */
/* SQD: what finishes, what waits, and what may change meanwhile. */
#include "fixture.h"

/* Far more packets than one step of the transport moves. */
enum { LONG = 1 << 20 };

static struct pair pair;

static void close_pair(void)
{
	pair_close(&pair);
}

static void open_pair(enum dpv_qp_type type)
{
	pair = pair_open((struct setup){ .qp = { .qp_type = type },
					 .bytes = LONG + 8,
					 .attr.path_mtu = DPV_MTU_256,
					 .mask = DPV_QP_PATH_MTU });
}

static void drain(struct dpv_qp *qp, bool notify)
{
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_SQD, .en_sqd_async_notify = notify };

	assert_ok(dpv_modify_qp(qp, &attr, DPV_QP_STATE | DPV_QP_EN_SQD_ASYNC_NOTIFY));
}

static bool is_draining(struct dpv_qp *qp)
{
	struct dpv_qp_attr attr;

	assert_ok(dpv_query_qp(qp, &attr));
	return attr.sq_draining;
}

static int change(struct dpv_qp *qp, struct dpv_qp_attr attr, unsigned int mask)
{
	attr.qp_state = DPV_QPS_SQD;
	return dpv_modify_qp(qp, &attr, DPV_QP_STATE | mask);
}

static void start_long(enum dpv_wr_opcode opcode)
{
	uint8_t *from = opcode == DPV_WR_RDMA_READ ? pair.b.bytes : pair.a.bytes;
	uint8_t *to = opcode == DPV_WR_RDMA_READ ? pair.a.bytes : pair.b.bytes;

	memset(from, 1, LONG);
	assert_ok(post_receive(&pair.b, 0, LONG));
	assert_ok(post(&pair.a, &pair.b, opcode, 0, LONG));
	while (!to[0])
		cr_assert(dpv_progress(pair.a.device));
	cr_assert_eq(to[LONG - 1], 0);
}

Test(draining, a_started_message_finishes_and_the_next_waits_for_rts)
{
	static const struct {
		enum dpv_qp_type type;
		enum dpv_wr_opcode opcode;
	} cases[] = {
		{ DPV_QPT_RC, DPV_WR_SEND },       { DPV_QPT_RC, DPV_WR_RDMA_WRITE },
		{ DPV_QPT_RC, DPV_WR_RDMA_READ },  { DPV_QPT_UC, DPV_WR_SEND },
		{ DPV_QPT_UC, DPV_WR_RDMA_WRITE },
	};

	for (size_t i = 0; i < COUNT(cases) * 2; i++) {
		enum dpv_wr_opcode opcode = cases[i / 2].opcode;
		bool notify = i % 2;

		open_pair(cases[i / 2].type);
		pair.a.bytes[LONG] = pair.a.bytes[LONG + 1] = 9;
		start_long(opcode);
		/* Behind a READ, which is one packet, this would start at once. */
		if (opcode != DPV_WR_RDMA_READ)
			assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, LONG, 1));
		drain(pair.a.qp, notify);
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, LONG + 1, 1));
		cr_assert(is_draining(pair.a.qp), "case %zu", i);
		assert_fails(set_state(pair.a.qp, DPV_QPS_RTS), EBUSY, "draining");

		expect_status(&pair.a, DPV_WC_SUCCESS);
		expect_no_wc(&pair.a);
		expect_events(pair.a.device, pair.a.qp, notify ? EVENT(SQ_DRAINED) : 0);
		cr_assert(!is_draining(pair.a.qp) && state_of(pair.a.qp) == DPV_QPS_SQD);
		cr_assert(is_all(pair.a.bytes, LONG, 1) && is_all(pair.b.bytes, LONG, 1));
		cr_assert(is_all(pair.b.bytes + LONG, 2, 0));

		assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
		if (opcode != DPV_WR_RDMA_READ)
			cr_assert_eq(next_wc(&pair.a).wr_id, LONG);
		cr_assert_eq(next_wc(&pair.a).wr_id, LONG + 1);
		expect_events(pair.a.device, NULL, 0);
		cr_assert_eq(pair.b.bytes[LONG + 1], 9);
		close_pair();
	}
}

Test(draining, an_idle_queue_drains_at_once_each_time)
{
	for (enum dpv_qp_type type = DPV_QPT_RC; type <= DPV_QPT_UD; type++) {
		open_pair(type);
		for (int i = 0; i < 3; i++) {
			/* The last round shows that a request for the event is not remembered. */
			if (i < 2)
				drain(pair.a.qp, true);
			else
				assert_ok(set_state(pair.a.qp, DPV_QPS_SQD));
			cr_assert(!is_draining(pair.a.qp));
			expect_events(pair.a.device, pair.a.qp, i < 2 ? EVENT(SQ_DRAINED) : 0);
			assert_ok(post_receive(&pair.b, 0, 100));
			assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
			expect_no_wc(&pair.b);
			assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
			expect_status(&pair.b, DPV_WC_SUCCESS);
			expect_status(&pair.a, DPV_WC_SUCCESS);
		}
		close_pair();
	}
}

Test(draining, a_refused_send_is_resent_in_sqd, .fini = close_pair)
{
	struct dpv_async_event event;

	open_pair(DPV_QPT_RC);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
	await_counter(pair.a.device, "rx_rnr_naks", 1);
	drain(pair.a.qp, true);
	cr_assert(is_draining(pair.a.qp));
	cr_assert_eq(dpv_get_async_event(pair.a.device, &event, 0), -EAGAIN);
	assert_ok(post_receive(&pair.b, 0, 1));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	expect_events(pair.a.device, pair.a.qp, EVENT(SQ_DRAINED));
}

Test(draining, a_failure_while_draining_is_not_a_drain, .fini = close_pair)
{
	open_pair(DPV_QPT_RC);
	start_long(DPV_WR_RDMA_WRITE);
	drain(pair.a.qp, true);
	assert_ok(set_state(pair.a.qp, DPV_QPS_ERR));
	expect_status(&pair.a, DPV_WC_WR_FLUSH_ERR);
	expect_events(pair.a.device, NULL, 0);
	cr_assert(!is_draining(pair.a.qp));
}

Test(draining, the_path_and_its_timing_change_only_once_drained, .fini = close_pair)
{
	static const unsigned int bits[] = {
		DPV_QP_AV,        DPV_QP_TIMEOUT,          DPV_QP_RETRY_CNT,
		DPV_QP_RNR_RETRY, DPV_QP_MAX_QP_RD_ATOMIC, DPV_QP_MAX_DEST_RD_ATOMIC
	};
	struct dpv_qp_attr wanted, attr;

	open_pair(DPV_QPT_RC);
	start_long(DPV_WR_RDMA_WRITE);
	drain(pair.a.qp, false);
	assert_ok(dpv_query_qp(pair.a.qp, &wanted));
	wanted.ah_attr.grh.hop_limit = 9;
	wanted.timeout = 20;
	wanted.retry_cnt = 3;
	wanted.rnr_retry = 0;
	wanted.max_rd_atomic = 4;
	wanted.max_dest_rd_atomic = 8;
	wanted.min_rnr_timer = 2;
	for (size_t i = 0; i < COUNT(bits); i++)
		assert_fails(change(pair.a.qp, wanted, bits[i]), EBUSY, "draining");
	assert_ok(change(pair.a.qp, wanted, DPV_QP_MIN_RNR_TIMER | DPV_QP_ACCESS_FLAGS));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	for (size_t i = 0; i < COUNT(bits); i++)
		assert_ok(change(pair.a.qp, wanted, bits[i]));
	assert_ok(dpv_query_qp(pair.a.qp, &attr));
	wanted.sq_draining = 0;
	wanted.sq_psn = attr.sq_psn;
	cr_assert_arr_eq(&attr, &wanted, sizeof(attr));

	assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
	for (int i = 0; i < 2; i++) {
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
		expect_status(&pair.a, i ? DPV_WC_RNR_RETRY_EXC_ERR : DPV_WC_SUCCESS);
	}
	cr_assert_eq(counter(pair.a.device, "rx_rnr_naks"), 1);
}

Test(draining, a_waiting_send_takes_the_new_path)
{
	for (enum dpv_qp_type type = DPV_QPT_RC; type <= DPV_QPT_UC; type++) {
		struct setup setup = { .device.ip = "192.0.2.1",
				       .qp = { .qp_type = type },
				       .mask = DPV_QP_AV };
		struct dpv_qp_attr attr = { 0 };

		assert_ok(dpv_parse_gid("192.0.2.2", &setup.attr.ah_attr.grh.dgid));
		assert_ok(dpv_parse_gid("192.0.2.1", &attr.ah_attr.grh.dgid));
		pair = pair_open(setup);
		drain(pair.a.qp, false);
		drain(pair.b.qp, false);
		assert_ok(post_receive(&pair.b, 0, 1));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
		assert_ok(change(pair.a.qp, attr, DPV_QP_AV));
		assert_ok(change(pair.b.qp, attr, DPV_QP_AV));
		assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		expect_status(&pair.b, DPV_WC_SUCCESS);
		close_pair();
	}
}

Test(draining, read_depths_grow_and_shrink_on_a_live_connection, .fini = close_pair)
{
	static const uint8_t depths[] = { 1, 100, 3 };
	uint64_t total = 0;

	open_pair(DPV_QPT_RC);
	for (size_t i = 0; i < COUNT(depths); i++) {
		struct dpv_qp_attr attr = { .max_rd_atomic = depths[i],
					    .max_dest_rd_atomic = depths[i] };

		drain(pair.a.qp, false);
		drain(pair.b.qp, false);
		assert_ok(change(pair.a.qp, attr, DPV_QP_MAX_QP_RD_ATOMIC));
		assert_ok(change(pair.b.qp, attr, DPV_QP_MAX_DEST_RD_ATOMIC));
		for (int n = 0; n < 120; n++)
			assert_ok(post(&pair.a, &pair.b, DPV_WR_ATOMIC_FETCH_AND_ADD, 0, 8));
		assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
		assert_ok(set_state(pair.b.qp, DPV_QPS_RTS));
		for (int n = 0; n < 120; n++, total++)
			expect_status(&pair.a, DPV_WC_SUCCESS);
		cr_assert_eq(*(uint64_t *)pair.b.bytes, total);
	}
}

/* The post was accepted under the old depth, so only a completion can refuse it. */
Test(draining, a_waiting_read_does_not_hang_when_its_depth_becomes_zero, .fini = close_pair)
{
	open_pair(DPV_QPT_RC);
	drain(pair.a.qp, false);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 8));
	assert_ok(change(pair.a.qp, (struct dpv_qp_attr){ 0 }, DPV_QP_MAX_QP_RD_ATOMIC));
	assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
	expect_status(&pair.a, DPV_WC_LOC_QP_OP_ERR);
	cr_assert(strstr(dpv_qp_error(pair.a.qp), "max_rd_atomic is 0"));
}

/* Only the send queue drains, so the peer's requests may be in any condition. */
Test(draining, the_responders_depth_changes_under_reads_in_progress)
{
	static const uint8_t depths[] = { 3, 4, 128 };

	for (size_t i = 0; i < COUNT(depths); i++) {
		struct dpv_qp_attr attr = { .max_dest_rd_atomic = depths[i] };

		open_pair(DPV_QPT_RC);
		for (int n = 0; n < 14; n++) {
			assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 1));
			expect_status(&pair.a, DPV_WC_SUCCESS);
		}
		fill_pattern(pair.b.bytes, LONG, i);
		pair.b.bytes[0] = 1;
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 30000));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_ATOMIC_FETCH_AND_ADD, LONG, 8));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 30000, LONG - 30000));
		while (!pair.a.bytes[0])
			cr_assert(dpv_progress(pair.a.device));
		drain(pair.b.qp, false);
		assert_ok(change(pair.b.qp, attr, DPV_QP_MAX_DEST_RD_ATOMIC));
		for (int n = 0; n < 3; n++)
			expect_status(&pair.a, DPV_WC_SUCCESS);
		cr_assert(memcmp(pair.a.bytes, pair.b.bytes, LONG) == 0);
		cr_assert_eq(*(uint64_t *)(pair.b.bytes + LONG), 1);
		close_pair();
	}
}

Test(draining, lost_packets_are_resent_in_sqd, .fini = close_pair)
{
	pair = pair_open((struct setup){ .device.faults = "drop=0.05,seed=9",
					 .bytes = LONG + 8,
					 .attr = { .path_mtu = DPV_MTU_1024, .timeout = 8 },
					 .mask = DPV_QP_PATH_MTU | DPV_QP_TIMEOUT });
	start_long(DPV_WR_SEND);
	drain(pair.a.qp, true);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, LONG, 1));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	expect_no_wc(&pair.a);
	expect_events(pair.a.device, pair.a.qp, EVENT(SQ_DRAINED));
	cr_assert(is_all(pair.b.bytes, LONG, 1) && counter(pair.a.device, "retransmits"));
}
