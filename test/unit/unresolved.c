/* SPDX-License-Identifier: BSD-3-Clause */
/* QPs that wait for their peer's MAC. */
#include <unistd.h>

#include "fixture.h"

static const uint8_t mac[6] = { 2, 0, 0, 0, 0, 2 };
static struct pair pair;

static union dpv_gid connect_to(struct end *end, const char *ip, uint8_t timeout)
{
	struct dpv_endpoint peer = { .qp_num = 2 };

	assert_ok(dpv_parse_gid(ip, &peer.gid));
	assert_ok(dpv_connect_qp(end->qp, &peer, &(struct dpv_qp_attr){ .timeout = timeout },
				 DPV_QP_TIMEOUT));
	return peer.gid;
}

static void open_pair(void)
{
	pair = pair_open((struct setup){
		.device.ip = "192.0.2.1", .access = DPV_ACCESS_MW_BIND, .unconnected = true });
}

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(unresolved, .init = open_pair, .fini = close_pair);

/* The second QP's retries start later and last longer than any of the first's could. */
static void expect_no_timeout(enum dpv_qp_state state)
{
	connect_to(&pair.b, "192.0.2.3", 9);
	assert_ok(post(&pair.b, &pair.b, DPV_WR_SEND, 0, 1));
	expect_status(&pair.b, DPV_WC_RETRY_EXC_ERR);
	expect_no_wc(&pair.a);
	cr_assert_eq(state_of(pair.a.qp), state);
}

Test(unresolved, a_bind_leaves_no_timer_running)
{
	const union dpv_gid peer = connect_to(&pair.a, "192.0.2.2", 6);
	struct dpv_mw *mw = dpv_alloc_mw(pair.a.pd, DPV_MW_TYPE_1);
	const struct dpv_mw_bind bind = {
		.bind_info = { .mr = pair.a.mr, .addr = (uintptr_t)pair.a.bytes, .length = 8 },
		.send_flags = DPV_SEND_SIGNALED,
	};

	assert_ok(dpv_bind_mw(pair.a.qp, mw, &bind));
	assert_ok(dpv_set_neighbour(pair.a.device, &peer, mac));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	expect_no_timeout(DPV_QPS_RTS);
	assert_ok(dpv_dealloc_mw(mw));
}

Test(unresolved, a_send_that_waits_in_sqd_does_not_time_out)
{
	const union dpv_gid peer = connect_to(&pair.a, "192.0.2.2", 6);

	assert_ok(post(&pair.a, &pair.a, DPV_WR_SEND, 0, 1));
	assert_ok(set_state(pair.a.qp, DPV_QPS_SQD));
	assert_ok(dpv_set_neighbour(pair.a.device, &peer, mac));
	expect_no_timeout(DPV_QPS_SQD);
}

Test(unresolved, a_bind_needs_no_mac)
{
	struct dpv_mw *mw = dpv_alloc_mw(pair.a.pd, DPV_MW_TYPE_1);

	connect_to(&pair.a, "192.0.2.2", 6);
	assert_ok(dpv_bind_mw(pair.a.qp, mw,
			      &(struct dpv_mw_bind){ .send_flags = DPV_SEND_SIGNALED }));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	assert_ok(dpv_dealloc_mw(mw));
}

Test(unresolved, a_datagram_is_given_up_though_the_program_rarely_polls)
{
	struct pair ud =
		pair_open((struct setup){ .device.ip = "192.0.2.1", .qp.qp_type = DPV_QPT_UD });
	struct dpv_ah *silent = handle_for(ud.a.pd, "192.0.2.2");
	struct work work;
	struct dpv_wc wc;

	prepare(&work, &ud.a, &ud.b, DPV_WR_SEND, 0, 1);
	work.wr.wr.ud.ah = silent;
	assert_ok(submit(&ud.a, &work));
	usleep(1100 * 1000);
	cr_assert_eq(dpv_poll_cq(ud.a.cq, 1, &wc), 1);
	cr_assert_eq(wc.status, DPV_WC_SUCCESS);
	cr_assert_eq(counter(ud.a.device, "tx_unresolved"), 1);
	assert_ok(dpv_destroy_ah(silent));
	pair_close(&ud);
}
