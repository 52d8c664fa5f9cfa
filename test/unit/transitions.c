/* SPDX-License-Identifier: BSD-3-Clause */
/* Every state of every service: the ways out of it, and what it does with work and packets. */
#include "fixture.h"

enum {
	RESET = DPV_QPS_RESET,
	INIT = DPV_QPS_INIT,
	RTR = DPV_QPS_RTR,
	RTS = DPV_QPS_RTS,
	SQD = DPV_QPS_SQD,
	SQE = DPV_QPS_SQE,
	ERR = DPV_QPS_ERR,

	PLACE = DPV_QP_PKEY_INDEX | DPV_QP_PORT,
	ACCESS = DPV_QP_ACCESS_FLAGS,
	PATH = DPV_QP_AV | DPV_QP_PATH_MTU | DPV_QP_DEST_QPN | DPV_QP_RQ_PSN,
	RESPONDER = DPV_QP_MAX_DEST_RD_ATOMIC | DPV_QP_MIN_RNR_TIMER,
	REQUESTER = DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY | DPV_QP_MAX_QP_RD_ATOMIC,
	CUR = DPV_QP_CUR_STATE,
};

struct rule {
	unsigned int needs, allows;
};

/* RC adds its column to UC's. */
static const struct {
	int from, to;
	struct rule ud, uc, rc;
} rules[] = {
	{ RESET, INIT, .ud.needs = PLACE | DPV_QP_QKEY, .uc.needs = PLACE | ACCESS },
	{ INIT, INIT, .ud.allows = PLACE | DPV_QP_QKEY, .uc.allows = PLACE | ACCESS },
	{ INIT, RTR, .ud.allows = DPV_QP_PKEY_INDEX | DPV_QP_QKEY,
	  .uc = { PATH, ACCESS | DPV_QP_PKEY_INDEX }, .rc.needs = RESPONDER },
	{ RTR, RTS, .ud = { DPV_QP_SQ_PSN, CUR | DPV_QP_QKEY },
	  .uc = { DPV_QP_SQ_PSN, CUR | ACCESS }, .rc = { REQUESTER, DPV_QP_MIN_RNR_TIMER } },
	{ RTS, RTS, .ud.allows = CUR | DPV_QP_QKEY, .uc.allows = CUR | ACCESS,
	  .rc.allows = DPV_QP_MIN_RNR_TIMER },
	{ RTS, SQD, .ud.allows = DPV_QP_EN_SQD_ASYNC_NOTIFY,
	  .uc.allows = DPV_QP_EN_SQD_ASYNC_NOTIFY },
	{ SQD, SQD, .ud.allows = DPV_QP_PKEY_INDEX | DPV_QP_QKEY,
	  .uc.allows = DPV_QP_AV | ACCESS | DPV_QP_PKEY_INDEX,
	  .rc.allows = DPV_QP_PORT | REQUESTER | RESPONDER },
	{ SQD, RTS, .ud.allows = CUR | DPV_QP_QKEY, .uc.allows = CUR | ACCESS,
	  .rc.allows = DPV_QP_MIN_RNR_TIMER },
	{ SQE, RTS, .ud.allows = CUR | DPV_QP_QKEY, .uc.allows = CUR | ACCESS },
};

static enum dpv_qp_type type;
static struct pair pair;

static bool find_rule(int from, int to, struct rule *rule)
{
	*rule = (struct rule){ 0 };
	for (size_t i = 0; i < COUNT(rules); i++) {
		if (rules[i].from != from || rules[i].to != to)
			continue;
		*rule = type == DPV_QPT_UD ? rules[i].ud : rules[i].uc;
		if (type == DPV_QPT_RC) {
			rule->needs |= rules[i].rc.needs;
			rule->allows |= rules[i].rc.allows;
		}
		return true;
	}
	return to == RESET || (to == ERR && from != RESET);
}

/* Every value is valid, so only the mask can be wrong. With no timeout, nothing is resent. */
static int move(struct end *end, int to, unsigned int mask)
{
	struct dpv_qp_attr attr = {
		.qp_state = to,
		.cur_qp_state = state_of(end->qp),
		.path_mtu = DPV_MTU_1024,
		.rq_psn = 77,
		.sq_psn = 77,
		.dest_qp_num = dpv_qp_num(end == &pair.a ? pair.b.qp : pair.a.qp),
		.qp_access_flags = DPV_ACCESS_REMOTE_WRITE,
		.port_num = 1,
		.max_rd_atomic = 2,
		.max_dest_rd_atomic = 2,
		.min_rnr_timer = 1,
		.qkey = QKEY,
	};

	assert_ok(dpv_parse_gid("127.0.0.1", &attr.ah_attr.grh.dgid));
	return dpv_modify_qp(end->qp, &attr, DPV_QP_STATE | mask);
}

static void fail_a_send(struct end *end)
{
	struct work work;

	prepare(&work, end, end, DPV_WR_SEND, 0, 1);
	work.sge.lkey = 0;
	assert_ok(submit(end, &work));
	expect_status(end, DPV_WC_LOC_PROT_ERR);
}

static void walk(struct end *end, int to)
{
	struct rule rule;

	assert_ok(move(end, RESET, 0));
	for (int state = INIT; state <= to && state <= RTS; state++) {
		find_rule(state - 1, state, &rule);
		assert_ok(move(end, state, rule.needs));
	}
	if (to == SQE)
		fail_a_send(end);
	else if (to > RTS)
		assert_ok(move(end, to, 0));
	cr_assert_eq((int)state_of(end->qp), to);
}

static void in_every_state(void (*check)(int state))
{
	for (type = DPV_QPT_RC; type <= DPV_QPT_UD; type++) {
		for (int state = RESET; state <= ERR; state++) {
			if (state == SQE && type == DPV_QPT_RC)
				continue;
			pair = pair_open((struct setup){ .qp.qp_type = type, .unconnected = true });
			walk(&pair.a, state);
			check(state);
			pair_close(&pair);
		}
	}
}

static void try_move(int from, int to, unsigned int mask, bool works)
{
	struct dpv_qp_attr before, after;
	int result;

	assert_ok(dpv_query_qp(pair.a.qp, &before));
	result = move(&pair.a, to, mask);
	cr_assert_eq(result, works ? 0 : -EINVAL, "type %d, %d to %d, mask %#x gave %d: %s", type,
		     from, to, mask, result, dpv_last_error());
	assert_ok(dpv_query_qp(pair.a.qp, &after));
	if (works) {
		cr_assert_eq((int)after.qp_state, to);
		walk(&pair.a, from);
	} else {
		cr_assert_arr_eq(&after, &before, sizeof(after));
	}
}

static void check_transitions(int from)
{
	struct rule rule;

	for (int to = RESET; to <= ERR + 1; to++) {
		if (!find_rule(from, to, &rule)) {
			try_move(from, to, 0, false);
			/* Nor with the mask that reaches the same state from elsewhere. */
			find_rule(to - 1, to, &rule);
			try_move(from, to, rule.needs, false);
			continue;
		}
		try_move(from, to, rule.needs, true);
		try_move(from, to, rule.needs | rule.allows, true);
		for (unsigned int bit = DPV_QP_STATE << 1; bit; bit <<= 1)
			try_move(from, to, rule.needs ^ bit, rule.allows & bit);
	}
}

Test(transitions, each_takes_exactly_its_listed_attributes)
{
	in_every_state(check_transitions);
}

static void check_posting(int state)
{
	cr_assert_eq(dpv_qp_error(pair.a.qp) != NULL, state >= SQE);
	cr_assert_eq(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1), state < RTS ? -EINVAL : 0);
	if (state >= SQE)
		expect_status(&pair.a, DPV_WC_WR_FLUSH_ERR);
	if (state == RTS && type != DPV_QPT_RC)
		expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert_eq(post_receive(&pair.a, 0, 100), state == RESET ? -EINVAL : 0);
	if (state == ERR)
		expect_status(&pair.a, DPV_WC_WR_FLUSH_ERR);
	expect_no_wc(&pair.a);
	cr_assert_eq(counter(pair.a.device, "tx_frames"), state == RTS, "type %d, state %d", type,
		     state);
}

Test(transitions, posted_work_is_refused_run_held_or_flushed)
{
	in_every_state(check_posting);
}

static void check_inbound(int state)
{
	bool is_served = state >= RTR && state <= SQE;

	walk(&pair.b, RTS);
	/* A second message shows that only the first is an event. */
	for (int i = 0; i <= is_served; i++) {
		if (state != RESET && state != ERR)
			assert_ok(post_receive(&pair.a, 0, 100));
		assert_ok(post(&pair.b, &pair.a, DPV_WR_SEND, 0, 1));
		if (is_served)
			expect_status(&pair.a, DPV_WC_SUCCESS);
		expect_no_wc(&pair.a);
		expect_events(pair.a.device, pair.a.qp,
			      i == 0 && state == RTR && type != DPV_QPT_UD ? EVENT(COMM_EST) : 0);
	}
	cr_assert_eq(counter(pair.a.device, "rx_wrong_state"), !is_served);
	cr_assert_eq((int)state_of(pair.a.qp), state);
}

Test(transitions, packets_are_served_from_rtr_to_sqe_and_the_first_in_rtr_is_an_event)
{
	in_every_state(check_inbound);
}

Test(transitions, each_connection_of_a_qp_is_announced)
{
	type = DPV_QPT_RC;
	pair = pair_open((struct setup){ .unconnected = true });
	for (int i = 0; i < 2; i++) {
		walk(&pair.a, RTR);
		walk(&pair.b, RTS);
		assert_ok(post(&pair.b, &pair.a, DPV_WR_RDMA_WRITE, 0, 1));
		expect_events(pair.a.device, pair.a.qp, EVENT(COMM_EST));
	}
	pair_close(&pair);
}

static void check_leaving(int state)
{
	if (state == RESET || state == ERR)
		return;
	assert_ok(post_receive(&pair.a, 1, 100));
	if (state == SQD)
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 2, 1));
	assert_ok(move(&pair.a, ERR, 0));
	for (int i = 0; i < (state == SQD ? 2 : 1); i++)
		expect_status(&pair.a, DPV_WC_WR_FLUSH_ERR);
	walk(&pair.a, state);
	assert_ok(post_receive(&pair.a, 1, 100));
	if (state == SQD)
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 2, 1));
	walk(&pair.a, ERR);
	expect_no_wc(&pair.a);
	expect_events(pair.a.device, NULL, 0);
}

Test(transitions, err_flushes_waiting_work_and_reset_drops_it)
{
	in_every_state(check_leaving);
}

Test(transitions, a_failed_send_stops_only_the_sends_until_rts)
{
	for (type = DPV_QPT_UC; type <= DPV_QPT_UD; type++) {
		static const enum dpv_wc_status ends[] = { DPV_WC_SUCCESS, DPV_WC_LOC_PROT_ERR,
							   DPV_WC_WR_FLUSH_ERR };
		struct work works[3];

		pair = pair_open((struct setup){ .qp = { .qp_type = type } });
		assert_ok(post_receive(&pair.a, 500, 100));
		for (int i = 0; i < 3; i++) {
			assert_ok(post_receive(&pair.b, 0, 100));
			prepare(&works[i], &pair.a, &pair.b, DPV_WR_SEND, i, 1);
			works[i].wr.next = i < 2 ? &works[i + 1].wr : NULL;
		}
		works[1].sge.lkey = 0;
		works[1].wr.send_flags = works[2].wr.send_flags = 0;
		assert_ok(submit(&pair.a, works));
		for (uint64_t i = 0; i < 3; i++) {
			struct dpv_wc wc = next_wc(&pair.a);

			cr_assert(wc.wr_id == i && wc.status == ends[i]);
		}
		expect_no_wc(&pair.a);
		expect_status(&pair.b, DPV_WC_SUCCESS);
		expect_no_wc(&pair.b);
		cr_assert_eq(state_of(pair.a.qp), DPV_QPS_SQE);

		assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
		cr_assert_null(dpv_qp_error(pair.a.qp));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 7));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		cr_assert_eq(next_wc(&pair.b).byte_len, type == DPV_QPT_UD ? GRH + 7 : 7);
		assert_ok(post(&pair.b, &pair.a, DPV_WR_SEND, 0, 1));
		cr_assert_eq(next_wc(&pair.a).wr_id, 500);
		expect_events(pair.a.device, NULL, 0);
		pair_close(&pair);
	}
}

Test(transitions, a_qp_reports_what_it_was_made_from)
{
	for (type = DPV_QPT_RC; type <= DPV_QPT_UD; type++) {
		struct dpv_qp_init_attr init;

		pair = pair_open((struct setup){ .qp = { .qp_type = type == DPV_QPT_RC ? 0 : type,
							 .cap.max_recv_wr = 5,
							 .sq_sig_all = 1,
							 .flags = DPV_QP_SINGLE_THREADED,
							 .qp_context = &pair } });
		memset(&init, 0xff, sizeof(init));
		assert_ok(dpv_query_qp_init_attr(pair.a.qp, &init));
		cr_assert(init.send_cq == pair.a.cq && init.recv_cq == pair.a.cq && !init.srq);
		cr_assert(init.qp_type == type && init.sq_sig_all &&
			  init.flags == DPV_QP_SINGLE_THREADED);
		cr_assert(init.qp_context == &pair && dpv_qp_context(pair.a.qp) == &pair);
		cr_assert_arr_eq(&init.cap, (&(struct dpv_qp_cap){ 128, 5, 1, 1, 64, { 0 } }),
				 sizeof(init.cap));
		assert_ok(dpv_destroy_qp(dpv_create_qp(pair.a.pd, &init)));
		pair_close(&pair);
	}
}

Test(transitions, a_service_takes_only_its_own_opcodes)
{
	/* By opcode, from RDMA_WRITE to ATOMIC_WRITE. */
	static const char *const offered[] = {
		[DPV_QPT_UC] = "yyyy...yy.......", [DPV_QPT_UD] = "..yy............"
	};

	for (type = DPV_QPT_UC; type <= DPV_QPT_UD; type++) {
		struct work work;

		pair = pair_open((struct setup){ .qp = { .qp_type = type } });
		for (int opcode = 0; offered[type][opcode]; opcode++) {
			if (offered[type][opcode] == 'y')
				continue;
			prepare(&work, &pair.a, &pair.b, opcode, 0, 8);
			if (opcode == DPV_WR_LOCAL_INV || opcode == DPV_WR_BIND_MW)
				work.wr.num_sge = 0;
			cr_assert_eq(submit(&pair.a, &work), -EINVAL, "type %d, opcode %d", type,
				     opcode);
		}
		pair_close(&pair);
	}
}

Test(transitions, a_packet_of_another_service_is_dropped)
{
	struct setup ud = { .qp.qp_type = DPV_QPT_UD };
	struct end a, b;

	for (type = DPV_QPT_RC; type <= DPV_QPT_UC; type++) {
		pair = pair_open((struct setup){ .qp = { .qp_type = type } });
		end_open(&a, pair.a.device, &ud);
		end_open(&b, pair.a.device, &ud);
		ends_connect(&a, &b, &ud);
		assert_ok(post_receive(&pair.b, 0, 100));
		assert_ok(post(&a, &pair.b, DPV_WR_SEND, 0, 1));
		expect_no_wc(&pair.b);
		cr_assert_eq(counter(a.device, "rx_wrong_service"), 1);
		end_close(&a);
		end_close(&b);
		pair_close(&pair);
	}
}
