/* SPDX-License-Identifier: BSD-3-Clause */
#include "lender.h"

struct setup setup;
struct pair pair;
struct dpv_mr *lent;
struct dpv_mw *mw;
enum dpv_mw_type type;
uint64_t base;

void open_window(enum dpv_qp_type service, enum dpv_mw_type window_type)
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

void close_window(void)
{
	if (mw)
		assert_ok(dpv_dealloc_mw(mw));
	if (lent)
		assert_ok(dpv_dereg_mr(lent));
	pair_close(&pair);
}

void for_both_types(void (*check)(void))
{
	for (enum dpv_mw_type each = DPV_MW_TYPE_1; each <= DPV_MW_TYPE_2; each++) {
		open_window(DPV_QPT_RC, each);
		check();
		close_window();
	}
}

struct dpv_mw_bind_info range(size_t offset, uint64_t length, unsigned int access)
{
	return (struct dpv_mw_bind_info){ lent, base + offset, length, access, 0 };
}

int post_bind(struct end *end, struct dpv_mw_bind_info info)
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

uint32_t bind_to(struct dpv_mw_bind_info info)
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

struct dpv_wc invalidate(struct end *end, uint32_t rkey)
{
	struct dpv_send_wr wr = { .opcode = DPV_WR_LOCAL_INV,
				  .send_flags = DPV_SEND_SIGNALED,
				  .invalidate_rkey = rkey };

	assert_ok(dpv_post_send(end->qp, &wr, NULL));
	return next_wc(end);
}

void unbind(void)
{
	if (type == DPV_MW_TYPE_1) {
		assert_ok(post_bind(&pair.b, (struct dpv_mw_bind_info){ 0 }));
		expect_status(&pair.b, DPV_WC_SUCCESS);
	} else {
		struct dpv_wc wc = invalidate(&pair.b, dpv_mw_rkey(mw));

		cr_assert(wc.status == DPV_WC_SUCCESS && wc.opcode == DPV_WC_LOCAL_INV);
	}
}

bool reaches(struct end *from, enum dpv_wr_opcode opcode, uint64_t addr, uint32_t length,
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

bool writes(uint64_t addr, uint32_t rkey)
{
	return reaches(&pair.a, DPV_WR_RDMA_WRITE, addr, 8, rkey);
}

struct pair connect_into(struct dpv_pd *pd)
{
	struct pair other = pair;

	other.a.qp = dpv_create_qp(pair.a.pd, &(struct dpv_qp_init_attr){ .send_cq = pair.a.cq });
	other.b.qp = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = pair.b.cq });
	ends_connect(&other.a, &other.b, &setup);
	return other;
}

void disconnect(struct pair *other)
{
	assert_ok(dpv_destroy_qp(other->a.qp));
	assert_ok(dpv_destroy_qp(other->b.qp));
}

bool writes_through(struct dpv_pd *pd, uint32_t rkey)
{
	struct pair other = connect_into(pd);
	bool is_served = reaches(&other.a, DPV_WR_RDMA_WRITE, base, 8, rkey);

	disconnect(&other);
	return is_served;
}
