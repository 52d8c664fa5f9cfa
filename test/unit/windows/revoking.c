/* SPDX-License-Identifier: BSD-3-Clause */
/* How a window's key dies: by rebinding, invalidation or destruction. */
#include "lender.h"

static void check_dead_keys(void)
{
	uint32_t rkey;

	cr_assert(!writes(base, dpv_mw_rkey(mw)));
	pair_reconnect(&pair, &setup);
	rkey = bind_to(range(0, 8, WRITE));
	cr_assert(writes(base, rkey));
	unbind();
	cr_assert(!writes(base, rkey));
	pair_reconnect(&pair, &setup);
	cr_assert(!writes(base, dpv_mw_rkey(mw)));
	pair_reconnect(&pair, &setup);
	rkey = bind_to(range(0, 8, WRITE));
	cr_assert(writes(base, rkey));
	assert_ok(dpv_dealloc_mw(mw));
	mw = NULL;
	cr_assert(!writes(base, rkey));
}

Test(windows, a_key_works_only_between_its_bind_and_its_end)
{
	for_both_types(check_dead_keys);
}

Test(windows, type_1_is_rebound_and_its_old_key_dies, .fini = close_window)
{
	uint32_t old = 0;

	open_window(DPV_QPT_RC, DPV_MW_TYPE_1);
	/* Enough for the tag to wrap. */
	for (int i = 0; i < 300; i++) {
		old = dpv_mw_rkey(mw);
		cr_assert(writes(base + i, bind_to(range(i, 8, WRITE))));
	}
	cr_assert(!writes(base + 299, old));
}

static void check_revoking_midway(enum dpv_wr_opcode opcode)
{
	uint8_t *from = opcode == DPV_WR_RDMA_READ ? pair.b.bytes : pair.a.bytes;
	uint8_t *to = opcode == DPV_WR_RDMA_READ ? pair.a.bytes : pair.b.bytes;
	struct work work;

	memset(from, 1, LONG);
	prepare(&work, &pair.a, &pair.b, opcode, 0, LONG);
	aim(&work, base, bind_to(range(0, LONG, WRITE | READ)));
	assert_ok(submit(&pair.a, &work));
	while (!to[0])
		cr_assert(dpv_progress(pair.a.device));
	unbind();
	/* Responses already on their way may still land, so a READ shows it by new contents. */
	memset(pair.b.bytes, 2, LONG);
	expect_status(&pair.a, DPV_WC_REM_ACCESS_ERR);
	cr_assert(is_all(pair.b.bytes, LONG, 2) && !memchr(pair.a.bytes, 2, LONG));
}

Test(windows, revoking_stops_a_message_in_progress)
{
	for (int i = 0; i < 4; i++) {
		open_window(DPV_QPT_RC, DPV_MW_TYPE_1 + i / 2);
		check_revoking_midway(i % 2 ? DPV_WR_RDMA_READ : DPV_WR_RDMA_WRITE);
		close_window();
	}
}

static void send_with_invalidate(struct end *from, struct end *to, uint32_t length, uint32_t rkey)
{
	struct work work;

	assert_ok(post_receive(to, AT, length));
	prepare(&work, from, to, DPV_WR_SEND_WITH_INV, AT, length);
	work.wr.invalidate_rkey = rkey;
	assert_ok(submit(from, &work));
}

Test(windows, a_send_with_invalidate_kills_the_key_by_its_completion, .fini = close_window)
{
	open_window(DPV_QPT_RC, DPV_MW_TYPE_2);
	for (uint32_t length = 0; length < 1000; length += 128) {
		uint32_t rkey = bind_to(range(0, 8, WRITE));
		struct dpv_wc wc;

		fill_pattern(pair.a.bytes + AT, length, length);
		send_with_invalidate(&pair.a, &pair.b, length, rkey);
		wc = next_wc(&pair.b);
		cr_assert(wc.status == DPV_WC_SUCCESS && wc.opcode == DPV_WC_RECV &&
			  wc.byte_len == length);
		cr_assert(wc.wc_flags == DPV_WC_WITH_INV && wc.invalidated_rkey == rkey);
		cr_assert_arr_eq(pair.b.bytes + AT, pair.a.bytes + AT, length);
		wc = next_wc(&pair.a);
		cr_assert(wc.status == DPV_WC_SUCCESS && wc.opcode == DPV_WC_SEND);
		cr_assert(!writes(base, rkey));
		pair_reconnect(&pair, &setup);
	}
}

Test(windows, only_the_live_key_of_a_type_2_window_is_invalidated)
{
	enum { TYPE_1, REGION, WRONG_TAG, OTHER_DOMAIN, OTHER_QP, KINDS };

	for (int n = 0; n < KINDS * 2; n++) {
		int kind = n / 2;
		bool is_remote = n % 2;
		uint32_t rkey, named;
		struct pair other;

		/* A QP of the window's domain may clear up after one that is gone. */
		if (kind == OTHER_QP && !is_remote)
			continue;
		open_window(DPV_QPT_RC, kind == TYPE_1 ? DPV_MW_TYPE_1 : DPV_MW_TYPE_2);
		rkey = kind == REGION ? dpv_mr_rkey(pair.b.mr) : bind_to(range(0, 8, WRITE));
		named = kind == WRONG_TAG ? rkey ^ 1 : rkey;
		other = connect_into(kind == OTHER_DOMAIN ? pair.a.pd : pair.b.pd);
		if (kind == WRONG_TAG) {
			disconnect(&other);
			other = pair;
		}
		if (is_remote)
			send_with_invalidate(&other.a, &other.b, 0, named);
		cr_assert_eq((is_remote ? next_wc(&other.b) : invalidate(&other.b, named)).status,
			     DPV_WC_MW_BIND_ERR, "case %d", n);
		cr_assert_eq(state_of(other.b.qp), DPV_QPS_ERR);
		if (is_remote)
			expect_status(&other.a, DPV_WC_SUCCESS);
		expect_events(pair.b.device, NULL, 0);
		if (kind == WRONG_TAG) {
			assert_fails(dpv_dereg_mr(lent), EBUSY, "window");
		} else {
			disconnect(&other);
			cr_assert(writes(base, rkey), "case %d", n);
		}
		close_window();
	}
}

Test(windows, uc_binds_and_revokes_too)
{
	for (enum dpv_mw_type each = DPV_MW_TYPE_1; each <= DPV_MW_TYPE_2; each++) {
		struct work work;

		open_window(DPV_QPT_UC, each);
		prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 600);
		aim(&work, base, bind_to(range(0, 600, WRITE)));
		for (uint8_t value = 1; value <= 2; value++) {
			memset(pair.a.bytes, value, 600);
			assert_ok(submit(&pair.a, &work));
			settle(pair.a.device);
			cr_assert(is_all(pair.b.bytes, 600, 1));
			if (value == 1)
				unbind();
		}
		assert_ok(post_bind(&pair.b, range(1, LONG, WRITE)));
		expect_status(&pair.b, DPV_WC_MW_BIND_ERR);
		cr_assert_eq(state_of(pair.b.qp), DPV_QPS_SQE);
		close_window();
	}
}

/* Going back over a bind would fail it, and a second invalidation would too. */
Test(windows, resent_packets_repeat_no_bind_or_invalidation, .fini = close_window)
{
	setup = (struct setup){ .device.faults = "drop=0.05,dup=0.1,seed=2",
				.access = DPV_ACCESS_MW_BIND,
				.attr.timeout = 8,
				.mask = DPV_QP_TIMEOUT };
	pair = pair_open(setup);
	type = DPV_MW_TYPE_2;
	mw = dpv_alloc_mw(pair.b.pd, type);
	for (int i = 0; i < 100; i++) {
		assert_ok(post(&pair.b, &pair.a, DPV_WR_RDMA_WRITE, 0, 9000));
		assert_ok(post_bind(&pair.b,
				    (struct dpv_mw_bind_info){ pair.b.mr, dpv_mr_iova(pair.b.mr), 8,
							       WRITE, 0 }));
		assert_ok(post(&pair.b, &pair.a, DPV_WR_RDMA_WRITE, 0, 9000));
		for (int n = 0; n < 3; n++)
			expect_status(&pair.b, DPV_WC_SUCCESS);
		send_with_invalidate(&pair.a, &pair.b, 8, dpv_mw_rkey(mw));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		expect_status(&pair.b, DPV_WC_SUCCESS);
	}
	cr_assert(counter(pair.a.device, "retransmits") && counter(pair.a.device, "rx_duplicates"));
}

Test(windows, no_key_returns_within_256_binds)
{
	bool seen[256] = { false };

	open_window(DPV_QPT_RC, DPV_MW_TYPE_1);
	for (size_t i = 0; i < COUNT(seen); i++) {
		uint8_t tag = (uint8_t)bind_to(range(AT, 8, READ));

		cr_assert_not(seen[tag], "bind %zu", i);
		seen[tag] = true;
	}
	close_window();
}
