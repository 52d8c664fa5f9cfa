/* SPDX-License-Identifier: BSD-3-Clause */
/* The rules of a bind, its place in the send queue, and what it keeps alive. */
#include "lender.h"

Test(windows, a_bind_that_breaks_a_rule_fails_and_grants_nothing)
{
	enum { NONE, REGION, WINDOW, BOTH };
	static const struct {
		unsigned int region_access, access;
		int64_t offset, length;
		int foreign;
		bool works;
	} cases[] = {
		{ LENDABLE, WRITE | READ | ATOMIC, 0, 100, NONE, true },
		{ DPV_ACCESS_MW_BIND, READ, 0, 100, NONE, true },
		{ DPV_ACCESS_MW_BIND, READ | WRITE, 0, 100, NONE, false },
		{ DPV_ACCESS_MW_BIND, READ | ATOMIC, 0, 100, NONE, false },
		{ ALL_ACCESS, READ, 0, 100, NONE, false },
		{ LENDABLE | DPV_ACCESS_ZERO_BASED, READ, 0, 100, NONE, false },
		{ LENDABLE, READ, 1, 100, NONE, false },
		{ LENDABLE, READ, -1, 100, NONE, false },
		{ LENDABLE, READ, 8, -4, NONE, false },
		{ LENDABLE, READ, 0, (1LL << 32) + 8, NONE, false },
		{ LENDABLE, READ, 0, 100, REGION, false },
		{ LENDABLE, READ, 0, 100, WINDOW, false },
		{ LENDABLE, READ, 0, 100, BOTH, false },
	};

	for (size_t n = 0; n < COUNT(cases) * 2; n++) {
		size_t i = n / 2;
		struct dpv_wc wc;

		open_window(DPV_QPT_RC, DPV_MW_TYPE_1 + n % 2);
		assert_ok(dpv_dereg_mr(lent));
		assert_ok(dpv_dealloc_mw(mw));
		lent = dpv_reg_mr(cases[i].foreign & REGION ? pair.a.pd : pair.b.pd, pair.b.bytes,
				  100, cases[i].region_access);
		mw = dpv_alloc_mw(cases[i].foreign & WINDOW ? pair.a.pd : pair.b.pd, type);
		base = dpv_mr_iova(lent);
		assert_ok(post_bind(&pair.b,
				    range(cases[i].offset, cases[i].length, cases[i].access)));
		wc = next_wc(&pair.b);
		cr_assert_eq(wc.status, cases[i].works ? DPV_WC_SUCCESS : DPV_WC_MW_BIND_ERR,
			     "case %zu, type %d: %s", i, type, dpv_wc_status_str(wc.status));
		if (!cases[i].works) {
			cr_assert_eq(state_of(pair.b.qp), DPV_QPS_ERR);
			pair_reconnect(&pair, &setup);
		}
		cr_assert_eq(reaches(&pair.a, DPV_WR_RDMA_READ, base + 8, 8, dpv_mw_rkey(mw)),
			     cases[i].works);
		close_window();
	}
}

Test(windows, each_type_is_bound_in_its_own_way)
{
	for (int i = 0; i < 2; i++) {
		open_window(DPV_QPT_RC, i ? DPV_MW_TYPE_2 : DPV_MW_TYPE_1);
		type = i ? DPV_MW_TYPE_1 : DPV_MW_TYPE_2;
		assert_fails(post_bind(&pair.b, range(0, 8, WRITE)), EINVAL, "type");
		assert_refused(dpv_alloc_mw(pair.b.pd, 3 * i), EINVAL, "type");
		close_window();
	}
}

Test(windows, a_list_that_is_refused_whole_leaves_the_key_as_it_was)
{
	struct dpv_send_wr list[3] = { 0 }, *bad;
	uint32_t rkey;

	open_window(DPV_QPT_RC, DPV_MW_TYPE_2);
	rkey = dpv_mw_rkey(mw);
	for (uint32_t i = 0; i < 2; i++)
		list[i] = (struct dpv_send_wr){
			.next = &list[i + 1],
			.opcode = DPV_WR_BIND_MW,
			.send_flags = DPV_SEND_SIGNALED | DPV_SEND_ALL_OR_NONE,
			.wr.bind_mw = { mw, rkey + 1 + i, range(0, 8, WRITE) },
		};
	list[2].num_sge = 1;
	assert_fails(dpv_post_send(pair.b.qp, list, &bad), EINVAL, "sg_list");
	cr_assert(bad == &list[2] && dpv_mw_rkey(mw) == rkey);
	expect_no_wc(&pair.b);
	close_window();
}

static void check_refused_post(void)
{
	uint32_t rkey = dpv_mw_rkey(mw);

	assert_fails(post_bind(&pair.b, (struct dpv_mw_bind_info){ .length = 8 }), EINVAL,
		     "mr is NULL");
	assert_ok(set_state(pair.b.qp, DPV_QPS_RESET));
	assert_fails(post_bind(&pair.b, range(0, 8, WRITE)), EINVAL, "RESET");
	cr_assert_eq(dpv_mw_rkey(mw), rkey);
}

Test(windows, a_refused_post_leaves_the_key_alone)
{
	for_both_types(check_refused_post);
}

Test(windows, type_1_cannot_be_zero_based, .fini = close_window)
{
	open_window(DPV_QPT_RC, DPV_MW_TYPE_1);
	assert_ok(post_bind(&pair.b, range(0, 8, WRITE | DPV_ACCESS_ZERO_BASED)));
	expect_status(&pair.b, DPV_WC_MW_BIND_ERR);
}

Test(windows, type_2_takes_the_callers_tag_and_is_bound_only_while_unbound, .fini = close_window)
{
	struct dpv_send_wr wr = { .opcode = DPV_WR_BIND_MW };
	uint32_t rkey;

	open_window(DPV_QPT_RC, DPV_MW_TYPE_2);
	assert_ok(post_bind(&pair.b, range(0, 0, WRITE)));
	expect_status(&pair.b, DPV_WC_MW_BIND_ERR);
	pair_reconnect(&pair, &setup);
	rkey = (dpv_mw_rkey(mw) & ~0xffU) | 0x5a;
	wr.wr.bind_mw.mw = mw;
	wr.wr.bind_mw.rkey = 0xffffff5a;
	wr.wr.bind_mw.bind_info = range(0, 8, WRITE);
	assert_ok(dpv_post_send(pair.b.qp, &wr, NULL));
	expect_no_wc(&pair.b);
	cr_assert(dpv_mw_rkey(mw) == rkey && writes(base, rkey));
	assert_ok(post_bind(&pair.b, range(0, 8, WRITE)));
	expect_status(&pair.b, DPV_WC_MW_BIND_ERR);
}

static void check_busy(void)
{
	struct dpv_pd *pd = dpv_alloc_pd(pair.b.device);
	struct dpv_mw *only = dpv_alloc_mw(pd, type);

	assert_fails(dpv_dealloc_pd(pd), EBUSY, "still has 1");
	assert_ok(dpv_dealloc_mw(only));
	assert_ok(dpv_dealloc_pd(pd));
	bind_to(range(0, 8, WRITE));
	assert_fails(dpv_dereg_mr(lent), EBUSY, "window");
	assert_fails(dpv_rereg_mr(lent, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0), EBUSY,
		     "window");
	cr_assert(writes(base, dpv_mw_rkey(mw)));
	unbind();
	assert_ok(dpv_dereg_mr(lent));
	lent = NULL;
}

Test(windows, a_window_keeps_its_domain_and_while_bound_its_region)
{
	for_both_types(check_busy);
}

Test(windows, rebinding_frees_the_first_region, .fini = close_window)
{
	struct dpv_mr *first;

	open_window(DPV_QPT_RC, DPV_MW_TYPE_1);
	bind_to(range(0, 8, WRITE));
	first = lent;
	lent = dpv_reg_mr(pair.b.pd, pair.b.bytes, 8, LENDABLE);
	bind_to(range(0, 8, WRITE));
	assert_ok(dpv_dereg_mr(first));
	assert_fails(dpv_dereg_mr(lent), EBUSY, "window");
}

/* A bind names both by key, so it has no stale pointer to follow. */
Test(windows, a_waiting_bind_fails_at_the_loss_of_its_window_or_region)
{
	for (int i = 0; i < 4; i++) {
		open_window(DPV_QPT_RC, DPV_MW_TYPE_1 + i / 2);
		assert_ok(set_state(pair.b.qp, DPV_QPS_SQD));
		assert_ok(post_bind(&pair.b, range(0, 8, WRITE)));
		expect_no_wc(&pair.b);
		if (i % 2) {
			assert_ok(dpv_dereg_mr(lent));
			lent = NULL;
		} else {
			assert_ok(dpv_dealloc_mw(mw));
			mw = NULL;
		}
		assert_ok(set_state(pair.b.qp, DPV_QPS_RTS));
		expect_status(&pair.b, DPV_WC_MW_BIND_ERR);
		close_window();
	}
}

static void check_order(void)
{
	uint32_t rkey;

	/* With no receive, this SEND holds the bind back. */
	assert_ok(post(&pair.b, &pair.a, DPV_WR_SEND, 4, 0));
	assert_ok(post_bind(&pair.b, range(0, 8, WRITE)));
	rkey = dpv_mw_rkey(mw);
	assert_ok(post(&pair.b, &pair.a, DPV_WR_SEND, 6, 0));
	await_counter(pair.b.device, "rx_rnr_naks", 1);
	cr_assert(!writes_through(pair.b.pd, rkey));
	for (int i = 0; i < 2; i++) {
		assert_ok(post_receive(&pair.a, 0, 0));
		expect_status(&pair.a, DPV_WC_SUCCESS);
	}
	cr_assert(writes(base, rkey));
	for (uint64_t wr_id = 4; wr_id <= 6; wr_id++)
		cr_assert_eq(next_wc(&pair.b).wr_id, wr_id);
}

Test(windows, a_bind_runs_after_earlier_requests_and_before_later_ones)
{
	for_both_types(check_order);
}

Test(windows, ud_binds_nothing)
{
	for (enum dpv_mw_type each = DPV_MW_TYPE_1; each <= DPV_MW_TYPE_2; each++) {
		open_window(DPV_QPT_UD, each);
		assert_fails(post_bind(&pair.b, range(0, 8, WRITE)), EINVAL, "UD");
		close_window();
	}
}

Test(windows, a_waiting_bind_does_not_take_a_later_window_for_its_own)
{
	uint32_t index;

	open_window(DPV_QPT_RC, DPV_MW_TYPE_1);
	index = dpv_mw_rkey(mw) >> 8;
	assert_ok(set_state(pair.b.qp, DPV_QPS_SQD));
	assert_ok(post_bind(&pair.b, range(AT, 8, READ)));
	do {
		assert_ok(dpv_dealloc_mw(mw));
		mw = dpv_alloc_mw(pair.b.pd, type);
		cr_assert(mw);
	} while (dpv_mw_rkey(mw) >> 8 != index);
	assert_ok(set_state(pair.b.qp, DPV_QPS_RTS));
	expect_status(&pair.b, DPV_WC_MW_BIND_ERR);
	close_window();
}
