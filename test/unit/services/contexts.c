/* SPDX-License-Identifier: BSD-3-Clause */
/* An EE context's own life: its attributes, events, failure and end. */
#include "service.h"

static struct pair pair;

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(contexts, .fini = close_pair);

static int move(struct dpv_eec *eec, enum dpv_qp_state state)
{
	return dpv_modify_eec(eec, &(struct dpv_qp_attr){ .qp_state = state }, DPV_QP_STATE);
}

static struct dpv_qp_attr attr_of(struct dpv_eec *eec)
{
	struct dpv_qp_attr attr;

	assert_ok(dpv_query_eec(eec, &attr));
	return attr;
}

static void expect_only_event(const struct end *end, enum dpv_event_type type, const char *name)
{
	struct dpv_async_event event;

	assert_ok(dpv_get_async_event(end->device, &event, 1000 * PATIENCE_SECONDS));
	cr_assert(event.event_type == type && event.element.eec == end->eec);
	cr_assert_str_eq(dpv_event_type_str(type), name);
	expect_events(end->device, NULL, 0);
}

static void reconnect(struct setup setup)
{
	assert_ok(move(pair.a.eec, DPV_QPS_RESET));
	assert_ok(move(pair.b.eec, DPV_QPS_RESET));
	contexts_connect(pair.a.eec, pair.b.eec, &setup);
}

Test(contexts, a_context_holds_the_path_mtu_psns_and_timers)
{
	struct dpv_endpoint endpoint;
	struct dpv_qp_attr attr;

	pair = service_open(DPV_QPT_RD,
			    (struct setup){ .attr = { .path_mtu = DPV_MTU_256, .sq_psn = 100 },
					    .mask = DPV_QP_PATH_MTU | DPV_QP_SQ_PSN });
	assert_ok(dpv_query_eec_endpoint(pair.a.eec, &endpoint));
	cr_assert(endpoint.qp_num == dpv_eec_num(pair.a.eec) && endpoint.path_mtu == DPV_MTU_256);
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 1000);
	attr = attr_of(pair.a.eec);
	cr_assert(attr.qp_state == DPV_QPS_RTS && attr.dest_qp_num == dpv_eec_num(pair.b.eec));
	cr_assert(attr.sq_psn == 104 && attr.rq_psn == 100 && attr_of(pair.b.eec).rq_psn == 104);
	cr_assert(attr.timeout == 14 && attr.retry_cnt == 7 && attr.rnr_retry == 7 &&
		  attr.min_rnr_timer == 6);

	assert_fails(dpv_connect_eec(pair.a.eec, &endpoint, NULL, 0), EINVAL, "RTS");
	assert_ok(move(pair.a.eec, DPV_QPS_RESET));
	assert_fails(dpv_connect_eec(pair.a.eec, NULL, NULL, 0), EINVAL, "NULL");
	assert_fails(dpv_connect_eec(pair.a.eec, &endpoint, &attr, DPV_QP_ACCESS_FLAGS), EINVAL,
		     "ACCESS_FLAGS");
}

Test(contexts, the_first_request_in_rtr_is_an_event)
{
	struct dpv_qp_attr attr;

	pair = service_open(DPV_QPT_RD, (struct setup){ 0 });
	attr = attr_of(pair.b.eec);
	assert_ok(move(pair.b.eec, DPV_QPS_RESET));
	attr.qp_state = DPV_QPS_INIT;
	assert_ok(
		dpv_modify_eec(pair.b.eec, &attr, DPV_QP_STATE | DPV_QP_PKEY_INDEX | DPV_QP_PORT));
	attr.qp_state = DPV_QPS_RTR;
	assert_ok(dpv_modify_eec(pair.b.eec, &attr,
				 DPV_QP_STATE | DPV_QP_AV | DPV_QP_PATH_MTU | DPV_QP_DEST_QPN |
					 DPV_QP_RQ_PSN | DPV_QP_MIN_RNR_TIMER));
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 1);
	expect_only_event(&pair.b, DPV_EVENT_EEC_COMM_EST, "EEC_COMM_EST");
	check_operation(&pair.a, &pair.b, DPV_WR_RDMA_READ, 1);
	expect_events(pair.a.device, NULL, 0);
	assert_ok(post(&pair.b, &pair.a, DPV_WR_RDMA_WRITE, 0, 1));
	expect_status(&pair.b, DPV_WC_INV_EEC_STATE_ERR);
}

Test(contexts, in_sqd_the_message_in_progress_finishes_and_the_next_waits)
{
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_SQD,
				    .en_sqd_async_notify = 1,
				    .timeout = 15 };

	pair = service_open(DPV_QPT_RD, (struct setup){ 0 });
	start_long(&pair.a, &pair.b, DPV_WR_RDMA_WRITE);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 1, 1));
	assert_ok(dpv_modify_eec(pair.a.eec, &attr, DPV_QP_STATE | DPV_QP_EN_SQD_ASYNC_NOTIFY));
	cr_assert(attr_of(pair.a.eec).sq_draining);
	assert_fails(move(pair.a.eec, DPV_QPS_RTS), EBUSY, "drain");
	assert_fails(dpv_modify_eec(pair.a.eec, &attr, DPV_QP_TIMEOUT), EBUSY, "drain");
	expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
	expect_only_event(&pair.a, DPV_EVENT_EEC_DRAINED, "EEC_DRAINED");
	expect_no_wc(&pair.a);
	check_operation(&pair.b, &pair.a, DPV_WR_RDMA_READ, 1);
	assert_ok(dpv_modify_eec(pair.a.eec, &attr, DPV_QP_TIMEOUT));
	assert_ok(move(pair.a.eec, DPV_QPS_RTS));
	expect_wc(&pair.a, 1, DPV_WC_SUCCESS);
}

static void lose_the_peer(struct end *waiting)
{
	reconnect((struct setup){ .attr.timeout = 6, .mask = DPV_QP_TIMEOUT });
	assert_ok(move(pair.b.eec, DPV_QPS_ERR));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 1, 1));
	if (waiting)
		assert_ok(post(waiting, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	expect_wc(&pair.a, 0, DPV_WC_RETRY_EXC_ERR);
	expect_wc(&pair.a, 1, DPV_WC_WR_FLUSH_ERR);
}

Test(contexts, silence_fails_the_context_and_the_sends_that_wait_for_it)
{
	struct end waiting, idle;

	pair = service_open(DPV_QPT_RD, (struct setup){ 0 });
	waiting = rd_neighbour(&pair.a);
	idle = rd_neighbour(&pair.a);
	lose_the_peer(&waiting);
	expect_status(&waiting, DPV_WC_INV_EEC_STATE_ERR);
	expect_only_event(&pair.a, DPV_EVENT_EEC_FATAL, "EEC_FATAL");
	cr_assert(attr_of(pair.a.eec).qp_state == DPV_QPS_ERR && dpv_eec_error(pair.a.eec));
	cr_assert(state_of(pair.a.qp) == DPV_QPS_SQE && state_of(waiting.qp) == DPV_QPS_SQE);

	reconnect((struct setup){ 0 });
	cr_assert_null(dpv_eec_error(pair.a.eec));
	check_operation(&idle, &pair.b, DPV_WR_SEND, 1);
	end_close(&waiting);
	end_close(&idle);
}

Test(contexts, destroying_a_context_withdraws_its_event)
{
	pair = service_open(DPV_QPT_RD, (struct setup){ 0 });
	lose_the_peer(NULL);
	assert_ok(dpv_destroy_eec(pair.a.eec));
	pair.a.eec = NULL;
	expect_events(pair.a.device, NULL, 0);
}

static void end_context(struct end *end, int how)
{
	if (how < 2) {
		assert_ok(move(end->eec, how ? DPV_QPS_ERR : DPV_QPS_RESET));
		return;
	}
	assert_ok(dpv_destroy_eec(end->eec));
	end->eec = NULL;
}

static void expect_no_context(struct end *end, bool may_be_gone)
{
	enum dpv_wc_status status = next_wc(end).status;

	cr_assert(status == DPV_WC_INV_EEC_STATE_ERR ||
			  (may_be_gone && status == DPV_WC_INV_EECN_ERR),
		  "%s", dpv_wc_status_str(status));
	cr_assert_eq(state_of(end->qp), DPV_QPS_SQE);
}

Test(contexts, a_context_may_be_reset_failed_or_destroyed_in_mid_message)
{
	for (int how = 0; how < 3; how++) {
		struct end waiting;

		if (how)
			close_pair();
		pair = service_open(DPV_QPT_RD, (struct setup){ 0 });
		waiting = rd_neighbour(&pair.a);
		start_long(&pair.a, &pair.b, DPV_WR_SEND);
		assert_ok(post(&waiting, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
		end_context(&pair.b, how);
		end_context(&pair.a, how);
		expect_wc(&pair.b, 0, DPV_WC_REM_ABORT_ERR);
		cr_assert_eq(state_of(pair.b.qp), DPV_QPS_RTS);
		expect_no_context(&pair.a, !pair.a.eec);
		expect_no_context(&waiting, !pair.a.eec);
		expect_events(pair.a.device, NULL, 0);
		end_close(&waiting);
	}
}

Test(contexts, a_wrong_p_key_is_silence)
{
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_SQD, .pkey_index = 1 };

	pair = service_open(DPV_QPT_RD, (struct setup){ .device.pkeys = "0xffff,0x8001",
							.attr.timeout = 6,
							.mask = DPV_QP_TIMEOUT });
	assert_ok(move(pair.b.eec, DPV_QPS_SQD));
	assert_ok(dpv_modify_eec(pair.b.eec, &attr, DPV_QP_PKEY_INDEX));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	expect_status(&pair.a, DPV_WC_RETRY_EXC_ERR);
	cr_assert_gt(counter(pair.a.device, "rx_bad_pkey"), 0);
}
