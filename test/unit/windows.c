/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows. b lends its memory, and a borrows it. */
#include "fixture.h"

enum {
	AT = 1000,
	LENDABLE = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_MW_BIND,
	WRITE = DPV_ACCESS_REMOTE_WRITE,
	READ = DPV_ACCESS_REMOTE_READ,
	ATOMIC = DPV_ACCESS_REMOTE_ATOMIC,
	LONG = 1 << 20,
};

static struct setup setup;
static struct pair pair;
static struct dpv_mr *lent; /* Has no remote rights of its own. */
static struct dpv_mw *mw;
static enum dpv_mw_type type;
static uint64_t base;

static void open_window(enum dpv_qp_type service, enum dpv_mw_type window_type)
{
	setup = (struct setup){ .qp = { .qp_type = service },
				.bytes = LONG,
				.attr.path_mtu = DPV_MTU_256,
				.mask = DPV_QP_PATH_MTU };
	pair = pair_open(setup);
	type = window_type;
	lent = dpv_reg_mr(pair.b.pd, pair.b.bytes, LONG, LENDABLE);
	mw = dpv_alloc_mw(pair.b.pd, type);
	cr_assert(lent && mw, "%s", dpv_last_error());
	base = (uintptr_t)pair.b.bytes;
}

static void close_window(void)
{
	if (mw)
		assert_ok(dpv_dealloc_mw(mw));
	if (lent)
		assert_ok(dpv_dereg_mr(lent));
	pair_close(&pair);
}

/* Run a check afresh for each type of window. */
static void for_both_types(void (*check)(void))
{
	for (enum dpv_mw_type each = DPV_MW_TYPE_1; each <= DPV_MW_TYPE_2; each++) {
		open_window(DPV_QPT_RC, each);
		check();
		close_window();
	}
}

static struct dpv_mw_bind_info range(size_t offset, uint64_t length, unsigned int access)
{
	return (struct dpv_mw_bind_info){ lent, base + offset, length, access, 0 };
}

static int post_bind(struct end *end, struct dpv_mw_bind_info info)
{
	struct dpv_mw_bind bind = { .wr_id = 5,
				    .bind_info = info,
				    .send_flags = DPV_SEND_SIGNALED };
	struct dpv_send_wr wr = { .wr_id = 5,
				  .opcode = DPV_WR_BIND_MW,
				  .send_flags = DPV_SEND_SIGNALED,
				  .wr.bind_mw = { mw, DPV_INC_RKEY(dpv_mw_rkey(mw)), info } };

	return type == DPV_MW_TYPE_1 ? dpv_bind_mw(end->qp, mw, &bind)
				     : dpv_post_send(end->qp, &wr, NULL);
}

static uint32_t bind_to(struct dpv_mw_bind_info info)
{
	uint32_t old = dpv_mw_rkey(mw);
	struct dpv_wc wc;

	assert_ok(post_bind(&pair.b, info));
	cr_assert(dpv_mw_rkey(mw) != old && dpv_mw_rkey(mw) >> 8 == old >> 8);
	wc = next_wc(&pair.b);
	cr_assert_eq(wc.status, DPV_WC_SUCCESS, "%s", dpv_qp_error(pair.b.qp));
	cr_assert(wc.wr_id == 5 && wc.opcode == DPV_WC_BIND_MW);
	return dpv_mw_rkey(mw);
}

static struct dpv_wc invalidate(struct end *end, uint32_t rkey)
{
	struct dpv_send_wr wr = { .opcode = DPV_WR_LOCAL_INV,
				  .send_flags = DPV_SEND_SIGNALED,
				  .invalidate_rkey = rkey };

	assert_ok(dpv_post_send(end->qp, &wr, NULL));
	return next_wc(end);
}

static void unbind(void)
{
	if (type == DPV_MW_TYPE_1) {
		assert_ok(post_bind(&pair.b, (struct dpv_mw_bind_info){ 0 }));
		expect_status(&pair.b, DPV_WC_SUCCESS);
	} else {
		struct dpv_wc wc = invalidate(&pair.b, dpv_mw_rkey(mw));

		cr_assert(wc.status == DPV_WC_SUCCESS && wc.opcode == DPV_WC_LOCAL_INV);
	}
}

/* Whether an RC request is served. A refusal leaves both QPs in ERR. */
static bool reaches(struct end *from, enum dpv_wr_opcode opcode, uint64_t addr, uint32_t length,
		    uint32_t rkey)
{
	struct work work;
	struct dpv_wc wc;

	prepare(&work, from, &pair.b, opcode, 0, length);
	aim(&work, addr, rkey);
	assert_ok(submit(from, &work));
	wc = next_wc(from);
	cr_assert(wc.status == DPV_WC_SUCCESS || wc.status == DPV_WC_REM_ACCESS_ERR, "%s",
		  dpv_wc_status_str(wc.status));
	return wc.status == DPV_WC_SUCCESS;
}

static bool writes(uint64_t addr, uint32_t rkey)
{
	return reaches(&pair.a, DPV_WR_RDMA_WRITE, addr, 8, rkey);
}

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
	if (post_bind(&pair.b, range(0, 8, WRITE | DPV_ACCESS_ZERO_BASED)) != -EINVAL)
		expect_status(&pair.b, DPV_WC_MW_BIND_ERR);
}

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

/* A second connection, whose far QP is in the given PD. */
static struct pair connect_into(struct dpv_pd *pd)
{
	struct pair other = pair;

	other.a.qp = dpv_create_qp(pair.a.pd, &(struct dpv_qp_init_attr){ .send_cq = pair.a.cq });
	other.b.qp = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = pair.b.cq });
	ends_connect(&other.a, &other.b, &setup);
	return other;
}

static void disconnect(struct pair *other)
{
	assert_ok(dpv_destroy_qp(other->a.qp));
	assert_ok(dpv_destroy_qp(other->b.qp));
}

static bool writes_through(struct dpv_pd *pd, uint32_t rkey)
{
	struct pair other = connect_into(pd);
	bool is_served = reaches(&other.a, DPV_WR_RDMA_WRITE, base, 8, rkey);

	disconnect(&other);
	return is_served;
}

static void check_other_qps(void)
{
	uint32_t rkey = bind_to(range(0, 8, WRITE));

	cr_assert(!writes_through(pair.a.pd, rkey));
	cr_assert_eq(writes_through(pair.b.pd, rkey), type == DPV_MW_TYPE_1);
	cr_assert(writes(base, rkey));
	/* The next QP may well take the memory of this one. */
	assert_ok(dpv_destroy_qp(pair.b.qp));
	pair.b.qp = NULL;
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

/* Either the destruction is refused or the bind fails: it never follows a stale pointer. */
Test(windows, a_waiting_bind_survives_the_loss_of_its_window_or_region)
{
	for (int i = 0; i < 4; i++) {
		int error;

		open_window(DPV_QPT_RC, DPV_MW_TYPE_1 + i / 2);
		assert_ok(set_state(pair.b.qp, DPV_QPS_SQD));
		assert_ok(post_bind(&pair.b, range(0, 8, WRITE)));
		expect_no_wc(&pair.b);
		error = i % 2 ? dpv_dereg_mr(lent) : dpv_dealloc_mw(mw);
		if (!error && i % 2)
			lent = NULL;
		else if (!error)
			mw = NULL;
		assert_ok(set_state(pair.b.qp, DPV_QPS_RTS));
		expect_status(&pair.b, error == -EBUSY ? DPV_WC_SUCCESS : DPV_WC_MW_BIND_ERR);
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
	while (!counter(pair.b.device, "rx_rnr_naks"))
		dpv_progress(pair.b.device);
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

Test(windows, ud_binds_nothing)
{
	for (enum dpv_mw_type each = DPV_MW_TYPE_1; each <= DPV_MW_TYPE_2; each++) {
		open_window(DPV_QPT_UD, each);
		assert_fails(post_bind(&pair.b, range(0, 8, WRITE)), EINVAL, "UD");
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
