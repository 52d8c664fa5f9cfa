/* SPDX-License-Identifier: BSD-3-Clause */
/* ATOMIC WRITE and FLUSH. Their errors' events are with the other errors. */
#include "fixture.h"

enum {
	FLUSHABLE = DPV_ACCESS_FLUSH_GLOBAL,
	WRITABLE = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE,
};

static struct setup setup = {
	.access = FLUSHABLE,
	.attr = { .qp_access_flags = ALL_ACCESS | FLUSHABLE,
		  .max_rd_atomic = 2,
		  .max_dest_rd_atomic = 2,
		  .timeout = 8 },
	.mask = DPV_QP_ACCESS_FLAGS | DPV_QP_MAX_QP_RD_ATOMIC | DPV_QP_MAX_DEST_RD_ATOMIC,
};
static struct pair pair;

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(placement, .fini = close_pair);

static void store(size_t offset, uint64_t value)
{
	struct work work;

	prepare(&work, &pair.a, &pair.b, DPV_WR_ATOMIC_WRITE, offset, 0);
	work.wr.wr.atomic.swap = value;
	assert_ok(submit(&pair.a, &work));
}

static void expect_done(enum dpv_wc_opcode opcode)
{
	struct dpv_wc wc = next_wc(&pair.a);

	cr_assert_eq(wc.status, DPV_WC_SUCCESS, "%s", dpv_qp_error(pair.a.qp));
	cr_assert_eq(wc.opcode, opcode);
}

Test(placement, an_atomic_write_stores_its_eight_bytes_after_earlier_writes)
{
	pair = pair_open(setup);
	memset(pair.a.bytes, 0xaa, 20000);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 20000));
	store(19984, 0x0102030405060708);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_FLUSH, 0, 20000));
	expect_done(DPV_WC_RDMA_WRITE);
	expect_done(DPV_WC_ATOMIC_WRITE);
	expect_done(DPV_WC_FLUSH);
	cr_assert_eq(*(uint64_t *)(pair.b.bytes + 19984), 0x0102030405060708);
	cr_assert(is_all(pair.b.bytes, 19984, 0xaa) && is_all(pair.b.bytes + 19992, 8, 0xaa));
	cr_assert(is_all(pair.a.bytes, 20000, 0xaa));
	expect_no_wc(&pair.b);
}

Test(placement, each_needs_its_own_right_and_range)
{
	static const struct {
		enum dpv_wr_opcode opcode;
		unsigned int access;
		uint32_t region_length;
		uint8_t level;
		bool is_served;
	} cases[] = {
		{ DPV_WR_ATOMIC_WRITE, WRITABLE, 8, 0, true },
		{ DPV_WR_ATOMIC_WRITE, WRITABLE, 7, 0, false },
		{ DPV_WR_ATOMIC_WRITE, ALL_ACCESS & ~DPV_ACCESS_REMOTE_WRITE, 8, 0, false },
		{ DPV_WR_FLUSH, FLUSHABLE, 8, DPV_FLUSH_RANGE, true },
		{ DPV_WR_FLUSH, FLUSHABLE, 7, DPV_FLUSH_RANGE, false },
		{ DPV_WR_FLUSH, ALL_ACCESS, 8, DPV_FLUSH_RANGE, false },
		{ DPV_WR_FLUSH, FLUSHABLE, 7, DPV_FLUSH_MR, true },
		{ DPV_WR_FLUSH, ALL_ACCESS, 8, DPV_FLUSH_MR, false },
	};

	pair = pair_open(setup);
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct end target = pair.b;
		struct work work;

		target.mr = dpv_reg_mr(pair.b.pd, pair.b.bytes, cases[i].region_length,
				       cases[i].access);
		prepare(&work, &pair.a, &target, cases[i].opcode, 0, 8);
		if (cases[i].opcode == DPV_WR_FLUSH)
			work.wr.wr.flush.level = cases[i].level;
		assert_ok(submit(&pair.a, &work));
		cr_assert_eq(next_wc(&pair.a).status,
			     cases[i].is_served ? DPV_WC_SUCCESS : DPV_WC_REM_ACCESS_ERR,
			     "case %zu", i);
		assert_ok(dpv_dereg_mr(target.mr));
		pair_reconnect(&pair, &setup);
	}
}

Test(placement, a_flush_of_a_whole_region_checks_its_key_even_with_no_length)
{
	struct work work;

	pair = pair_open(setup);
	prepare(&work, &pair.a, &pair.a, DPV_WR_FLUSH, 0, 0);
	work.wr.wr.flush.level = DPV_FLUSH_MR;
	assert_ok(submit(&pair.a, &work));
	expect_status(&pair.a, DPV_WC_REM_ACCESS_ERR);
}

Test(placement, persistence_is_never_promised)
{
	struct work work;

	pair = pair_open(setup);
	prepare(&work, &pair.a, &pair.b, DPV_WR_FLUSH, 0, 8);
	work.wr.wr.flush.type = DPV_FLUSH_GLOBAL | DPV_FLUSH_PERSISTENT;
	assert_ok(submit(&pair.a, &work));
	expect_status(&pair.a, DPV_WC_REM_INV_REQ_ERR);
}

Test(placement, malformed_requests_are_refused)
{
	static const uint8_t flushes[][2] = { { 0, 0 }, { 4, 0 }, { DPV_FLUSH_GLOBAL, 2 } };
	struct work work;

	pair = pair_open(setup);
	for (size_t i = 0; i < COUNT(flushes); i++) {
		prepare(&work, &pair.a, &pair.b, DPV_WR_FLUSH, 0, 8);
		work.wr.wr.flush.type = flushes[i][0];
		work.wr.wr.flush.level = flushes[i][1];
		assert_fails(submit(&pair.a, &work), EINVAL, "FLUSH's");
	}
	for (enum dpv_wr_opcode opcode = DPV_WR_FLUSH; opcode <= DPV_WR_ATOMIC_WRITE; opcode++) {
		prepare(&work, &pair.a, &pair.b, opcode, 0, 8);
		work.wr.num_sge = 1;
		assert_fails(submit(&pair.a, &work), EINVAL, "no buffer");
	}
	setup.attr.max_rd_atomic = 0;
	pair_reconnect(&pair, &setup);
	for (enum dpv_wr_opcode opcode = DPV_WR_FLUSH; opcode <= DPV_WR_ATOMIC_WRITE; opcode++)
		assert_fails(post(&pair.a, &pair.b, opcode, 0, 8), EINVAL, "max_rd_atomic is 0");
}

/* A store that ran twice would undo the addition behind it. */
Test(placement, a_replayed_atomic_write_is_answered_and_not_stored_again)
{
	enum { ROUNDS = 10, WORDS = 30 };

	setup.device.faults = "drop=0.04,dup=0.1,reorder=0.05,seed=6";
	setup.mask |= DPV_QP_TIMEOUT;
	pair = pair_open(setup);
	for (uint64_t round = 1; round <= ROUNDS; round++) {
		for (int i = 0; i < WORDS; i++) {
			store(8 * i, 100 * round);
			assert_ok(post(&pair.a, &pair.b, DPV_WR_ATOMIC_FETCH_AND_ADD, 8 * i, 8));
			assert_ok(post(&pair.a, &pair.b, DPV_WR_FLUSH, 0, 20000));
		}
		for (int i = 0; i < WORDS; i++) {
			expect_done(DPV_WC_ATOMIC_WRITE);
			expect_done(DPV_WC_FETCH_ADD);
			expect_done(DPV_WC_FLUSH);
		}
		for (int i = 0; i < WORDS; i++)
			cr_assert(((uint64_t *)pair.a.bytes)[i] == 100 * round &&
				  ((uint64_t *)pair.b.bytes)[i] == 100 * round + 1);
	}
	cr_assert(counter(pair.a.device, "retransmits") && counter(pair.a.device, "rx_duplicates"));
}

Test(placement, a_connection_allows_both_by_default)
{
	pair = pair_open((struct setup){ .access = FLUSHABLE });
	store(0, 1);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_FLUSH, 0, 8));
	expect_done(DPV_WC_ATOMIC_WRITE);
	expect_done(DPV_WC_FLUSH);
}
