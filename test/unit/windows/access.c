/* SPDX-License-Identifier: BSD-3-Clause */
/* What a bound window lets a peer reach, and through which QPs. */
#include "lender.h"

Test(windows, bounds_and_rights_are_the_windows_own)
{
	static const struct {
		enum dpv_wr_opcode opcode;
		unsigned int access;
		int offset;
		uint32_t length, window_length;
		bool is_served;
	} cases[] = {
		{ DPV_WR_RDMA_WRITE, WRITE, 0, 601, 601, true },
		{ DPV_WR_RDMA_WRITE, WRITE, 600, 1, 601, true },
		{ DPV_WR_RDMA_WRITE, WRITE, 0, 602, 601, false },
		{ DPV_WR_RDMA_WRITE, WRITE, 601, 1, 601, false },
		{ DPV_WR_RDMA_WRITE, WRITE, -1, 2, 601, false },
		{ DPV_WR_RDMA_WRITE, READ | ATOMIC, 0, 8, 601, false },
		{ DPV_WR_RDMA_READ, READ, 0, 601, 601, true },
		{ DPV_WR_RDMA_READ, READ, 1, 601, 601, false },
		{ DPV_WR_RDMA_READ, READ, -1, 601, 601, false },
		{ DPV_WR_RDMA_READ, WRITE | ATOMIC, 0, 8, 601, false },
		{ DPV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC, 8, 8, 16, true },
		{ DPV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC, 8, 8, 15, false },
		{ DPV_WR_ATOMIC_FETCH_AND_ADD, WRITE | READ, 0, 8, 16, false },
		{ DPV_WR_ATOMIC_WRITE, WRITE, 8, 8, 16, true },
		{ DPV_WR_ATOMIC_WRITE, WRITE, 8, 8, 15, false },
	};

	/* Type 1, type 2, and type 2 zero-based. */
	for (size_t n = 0; n < COUNT(cases) * 3; n++) {
		size_t i = n / 3, start = AT + cases[i].offset, end = start + cases[i].length;
		unsigned int zero_based = n % 3 == 2 ? DPV_ACCESS_ZERO_BASED : 0;
		bool changes = cases[i].is_served && cases[i].opcode != DPV_WR_RDMA_READ;
		uint32_t rkey;

		open_window(DPV_QPT_RC, n % 3 ? DPV_MW_TYPE_2 : DPV_MW_TYPE_1);
		memset(pair.a.bytes, 0xaa, 2000);
		rkey = bind_to(range(AT, cases[i].window_length, cases[i].access | zero_based));
		cr_assert_eq(reaches(&pair.a, cases[i].opcode,
				     (zero_based ? 0 : base + AT) + cases[i].offset,
				     cases[i].length, rkey),
			     cases[i].is_served, "case %zu, kind %zu", i, n % 3);
		cr_assert(is_all(pair.b.bytes, start, 0) && is_all(pair.b.bytes + end, 2000, 0));
		cr_assert_eq(is_all(pair.b.bytes + start, end - start, 0), !changes);
		close_window();
	}
}

Test(windows, a_zero_based_window_is_not_reached_by_address, .fini = close_window)
{
	open_window(DPV_QPT_RC, DPV_MW_TYPE_2);
	cr_assert(!writes(base + AT, bind_to(range(AT, 8, WRITE | DPV_ACCESS_ZERO_BASED))));
}

static void check_chosen_base(void)
{
	assert_ok(dpv_dereg_mr(lent));
	base = 1ULL << 60;
	lent = dpv_reg_mr_iova(pair.b.pd, pair.b.bytes, LONG, base, LENDABLE);
	memset(pair.a.bytes, 0xaa, 8);
	cr_assert(writes(base + AT + 1, bind_to(range(AT, 9, WRITE))));
	cr_assert(pair.b.bytes[AT] == 0 && is_all(pair.b.bytes + AT + 1, 8, 0xaa));
}

Test(windows, addresses_are_counted_as_the_regions_are)
{
	for_both_types(check_chosen_base);
}

static void check_other_qps(void)
{
	uint32_t rkey = bind_to(range(0, 8, WRITE));

	cr_assert(!writes_through(pair.a.pd, rkey));
	cr_assert_eq(writes_through(pair.b.pd, rkey), type == DPV_MW_TYPE_1);
	cr_assert(writes(base, rkey));
	/* The next QP may well take the memory of this one. */
	destroy_qp(&pair.b);
	for (int i = 0; i < 4; i++)
		cr_assert_eq(writes_through(pair.b.pd, rkey), type == DPV_MW_TYPE_1);
	assert_fails(dpv_dereg_mr(lent), EBUSY, "window");
}

Test(windows, type_1_serves_its_domain_and_type_2_its_qp)
{
	for_both_types(check_other_qps);
}

static void check_local_use(void)
{
	struct work work;

	prepare(&work, &pair.b, &pair.a, DPV_WR_RDMA_WRITE, 0, 8);
	work.sge.lkey = bind_to(range(0, 8, WRITE | READ));
	assert_ok(submit(&pair.b, &work));
	expect_status(&pair.b, DPV_WC_LOC_PROT_ERR);
}

Test(windows, a_windows_key_is_no_l_key)
{
	for_both_types(check_local_use);
}
