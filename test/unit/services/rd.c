/* SPDX-License-Identifier: BSD-3-Clause */
/* RD QPs that share a context: they take turns, and none holds up or harms another. */
#include "service.h"

static struct pair pair, next_door;

static void open_four(void)
{
	pair = service_open(DPV_QPT_RD, (struct setup){ 0 });
	next_door = (struct pair){ rd_neighbour(&pair.a), rd_neighbour(&pair.b) };
}

static void close_four(void)
{
	end_close(&next_door.a);
	end_close(&next_door.b);
	pair_close(&pair);
}

TestSuite(rd, .init = open_four, .fini = close_four);

Test(rd, qps_take_turns_a_message_each)
{
	enum { SENDERS = 4, EACH = 20 };
	struct end senders[SENDERS];
	uint32_t order[SENDERS * EACH];

	for (int i = 0; i < SENDERS * EACH; i++)
		assert_ok(post_receive(&pair.b, 0, 8 * MTU));
	/* Held back, so that all have work before any starts. */
	assert_ok(dpv_modify_eec(pair.a.eec, &(struct dpv_qp_attr){ .qp_state = DPV_QPS_SQD },
				 DPV_QP_STATE));
	for (int i = 0; i < SENDERS; i++) {
		senders[i] = rd_neighbour(&pair.a);
		for (int n = 0; n < EACH; n++)
			assert_ok(post(&senders[i], &pair.b, DPV_WR_SEND, n, 2 * i * MTU + n));
	}
	assert_ok(dpv_modify_eec(pair.a.eec, &(struct dpv_qp_attr){ .qp_state = DPV_QPS_RTS },
				 DPV_QP_STATE));
	for (uint32_t i = 0; i < SENDERS * EACH; i++) {
		struct dpv_wc wc = expect_wc(&pair.b, 0, DPV_WC_SUCCESS);

		order[i] = wc.src_qp;
		cr_assert_eq(wc.byte_len % MTU, i / SENDERS);
		cr_assert_eq(order[i], order[i % SENDERS]);
	}
	for (int i = 0; i < SENDERS; i++) {
		for (int n = 0; n < EACH; n++)
			expect_wc(&senders[i], n, DPV_WC_SUCCESS);
		end_close(&senders[i]);
	}
}

Test(rd, others_use_the_context_while_one_waits_for_a_receive)
{
	fill_pattern(pair.a.bytes, 3 * MTU, 1);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 3 * MTU));
	assert_ok(post(&pair.a, &next_door.b, DPV_WR_RDMA_WRITE, 4 * MTU, 1));
	while (counter(pair.a.device, "rx_rnr_naks") < 20)
		check_operation(&next_door.a, &next_door.b, DPV_WR_SEND, 2 * MTU);
	/* The QP's own later request keeps its place. */
	expect_no_wc(&pair.a);
	assert_ok(post_receive(&pair.b, 0, 3 * MTU));
	assert_ok(post_receive(&pair.b, 1, 3 * MTU));
	expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
	expect_wc(&pair.a, 4 * MTU, DPV_WC_SUCCESS);
	expect_wc(&pair.b, 0, DPV_WC_SUCCESS);
	expect_no_wc(&pair.b);
	cr_assert_arr_eq(pair.b.bytes, pair.a.bytes, 3 * MTU);
}

Test(rd, the_wait_for_a_receive_is_the_contexts_and_holds_up_nobody)
{
	double start = seconds();

	/* Code 26 is 82 ms. */
	assert_ok(dpv_modify_eec(pair.b.eec, &(struct dpv_qp_attr){ .min_rnr_timer = 26 },
				 DPV_QP_MIN_RNR_TIMER));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE_WITH_IMM, 0, 3 * MTU));
	check_operation(&next_door.a, &next_door.b, DPV_WR_SEND, 1);
	cr_assert_geq(counter(pair.a.device, "rx_rnr_naks"), 1);
	assert_ok(post_receive(&pair.b, 0, 0));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert_geq(seconds() - start, 0.08);
	cr_assert_eq(next_wc(&pair.b).byte_len, 3 * MTU);
}

enum ending { BY_RESET, BY_ERR, BY_DESTRUCTION, BY_DEREGISTRATION, ENDINGS };

static void break_off(struct end *end, enum ending ending)
{
	if (ending == BY_DESTRUCTION) {
		destroy_qp(end);
	} else if (ending == BY_DEREGISTRATION) {
		assert_ok(dpv_dereg_mr(end->mr));
		end->mr = NULL;
	} else {
		assert_ok(set_state(end->qp, ending == BY_RESET ? DPV_QPS_RESET : DPV_QPS_ERR));
	}
}

static void check_break(enum dpv_wr_opcode opcode, enum ending ending, bool at_sender)
{
	start_long(&pair.a, &pair.b, opcode);
	assert_ok(post(&next_door.a, &next_door.b, DPV_WR_RDMA_WRITE, 1, 1));
	break_off(at_sender ? &pair.a : &pair.b, ending);
	expect_wc(&next_door.a, 1, DPV_WC_SUCCESS);
	check_operation(&next_door.a, &next_door.b, DPV_WR_SEND, 3 * MTU);
}

static void for_each_break(void (*check)(enum dpv_wr_opcode opcode, enum ending ending))
{
	static const enum dpv_wr_opcode opcodes[] = { DPV_WR_SEND, DPV_WR_RDMA_WRITE,
						      DPV_WR_RDMA_READ };

	for (size_t i = 0; i < ENDINGS * COUNT(opcodes); i++) {
		check(opcodes[i / ENDINGS], i % ENDINGS);
		expect_no_wc(&pair.a);
		expect_no_wc(&pair.b);
		expect_events(pair.a.device, NULL, 0);
		close_four();
		open_four();
	}
}

static void check_senders_break(enum dpv_wr_opcode opcode, enum ending ending)
{
	check_break(opcode, ending, true);
	if (ending == BY_ERR || ending == BY_DEREGISTRATION)
		expect_wc(&pair.a, 0, ending == BY_ERR ? DPV_WC_WR_FLUSH_ERR : DPV_WC_LOC_PROT_ERR);
	if (opcode == DPV_WR_SEND)
		expect_wc(&pair.b, 0, DPV_WC_REM_ABORT_ERR);
	check_operation(&next_door.a, &pair.b, DPV_WR_SEND, 1);
}

Test(rd, a_sender_may_break_off_in_mid_message)
{
	for_each_break(check_senders_break);
}

static void check_receivers_break(enum dpv_wr_opcode opcode, enum ending ending)
{
	bool is_send = opcode == DPV_WR_SEND;

	check_break(opcode, ending, false);
	if (ending == BY_DEREGISTRATION)
		expect_wc(&pair.a, 0, is_send ? DPV_WC_REM_OP_ERR : DPV_WC_REM_ACCESS_ERR);
	else
		expect_wc(&pair.a, 0, DPV_WC_REM_INV_RD_REQ_ERR);
	if (is_send && (ending == BY_ERR || ending == BY_DEREGISTRATION))
		expect_wc(&pair.b, 0, ending == BY_ERR ? DPV_WC_WR_FLUSH_ERR : DPV_WC_LOC_PROT_ERR);
}

Test(rd, a_receiver_may_break_off_in_mid_message)
{
	for_each_break(check_receivers_break);
}

Test(rd, one_qp_uses_several_contexts_whose_receives_complete_in_any_order)
{
	struct dpv_eec *ours = dpv_create_eec(pair.a.rdd), *theirs = dpv_create_eec(pair.b.rdd);
	struct end by_other = pair.a, at_other = pair.b;

	contexts_connect(ours, theirs, &(struct setup){ 0 });
	by_other.eec = next_door.a.eec = ours;
	at_other.eec = theirs;
	check_operation(&by_other, &at_other, DPV_WR_SEND, 1);
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 1);

	start_long(&pair.a, &pair.b, DPV_WR_SEND);
	assert_ok(post_receive(&pair.b, 1, 0));
	assert_ok(post(&next_door.a, &pair.b, DPV_WR_SEND, 0, 0));
	assert_ok(post(&by_other, &pair.b, DPV_WR_RDMA_WRITE, 2, 0));
	cr_assert_eq(expect_wc(&pair.b, 1, DPV_WC_SUCCESS).eec_num, dpv_eec_num(theirs));
	cr_assert_eq(expect_wc(&pair.b, 0, DPV_WC_SUCCESS).eec_num, dpv_eec_num(pair.b.eec));
	expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
	expect_wc(&pair.a, 2, DPV_WC_SUCCESS);
	cr_assert(is_all(pair.b.bytes, LONG, 1));
	assert_ok(dpv_destroy_eec(ours));
	assert_ok(dpv_destroy_eec(theirs));
}

Test(rd, a_context_carries_a_message_each_way_at_once)
{
	start_long(&pair.a, &pair.b, DPV_WR_RDMA_WRITE);
	check_operation(&next_door.b, &next_door.a, DPV_WR_SEND, 1);
	cr_assert_eq(pair.b.bytes[LONG - 1], 0);
	expect_status(&pair.a, DPV_WC_SUCCESS);
}

Test(rd, an_unsignalled_request_gives_no_completion)
{
	struct work work;

	prepare(&work, &pair.a, &pair.b, DPV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	work.wr.send_flags = 0;
	for (int i = 0; i < 1000; i++) {
		assert_ok(submit(&pair.a, &work));
		expect_no_wc(&pair.a);
	}
	cr_assert_eq(*(uint64_t *)pair.b.bytes, 1000);
}

Test(rd, a_context_joins_two_devices_of_the_host_link)
{
	const struct setup setup = { .device.progress = DPV_PROGRESS_AUTO,
				     .qp.qp_type = DPV_QPT_RD,
				     .mask = DPV_QP_TIMEOUT };
	struct pair far;

	end_open(&far.a, open_device(&setup), &setup);
	end_open(&far.b, open_device(&setup), &setup);
	ends_connect(&far.a, &far.b, &setup);
	for (enum dpv_wr_opcode opcode = 0; opcode <= DPV_WR_ATOMIC_FETCH_AND_ADD; opcode++)
		check_operation(&far.a, &far.b, opcode, 3 * MTU);
	/* A QP of a third device is not behind the context. */
	assert_ok(post(&far.a, &pair.b, DPV_WR_SEND, 0, 1));
	expect_status(&far.a, DPV_WC_REM_INV_RD_REQ_ERR);
	check_operation(&far.b, &far.a, DPV_WR_SEND, 1);
	pair_close(&far);
}
