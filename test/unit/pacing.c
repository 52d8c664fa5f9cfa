/* SPDX-License-Identifier: BSD-3-Clause */
/* How the rate limit ends, and that it is not held against the peer. */
#include "fixture.h"
#include "util/clock.h"
#include "verbs/objects.h"

Test(pacing, a_busy_connection_sheds_its_limit_100_ms_after_the_last_cnp)
{
	struct dcqcn dcqcn = { 0 };

	dcqcn_note_cnp(&dcqcn, SEC);
	for (uint64_t now = SEC; now < SEC + 100 * MSEC; now += MSEC)
		cr_assert_neq(dcqcn_allowance(&dcqcn, 1000, now), UINT32_MAX);
	cr_assert_eq(dcqcn_allowance(&dcqcn, 1000, SEC + 101 * MSEC), UINT32_MAX);
}

Test(pacing, a_resend_that_the_limit_keeps_back_costs_no_further_retry)
{
	struct pair pair = pair_open((struct setup){ .device.faults = "drop=1",
						     .attr = { .timeout = 8, .retry_cnt = 1 },
						     .mask = DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT });
	struct connection *conn = &pair.a.qp->wqp.qp.conn;

	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 8));
	while (conn->requester.high == conn->requester.unacked)
		dpv_progress(pair.a.device);
	/* A debt that no test lives to see paid. */
	conn->dcqcn = (struct dcqcn){ .rate = 10, .period_start = NEVER / 2, .free_at = NEVER / 2 };
	for (int expiries = 0; expiries < 5; expiries++) {
		uint64_t deadline = conn->requester.deadline;

		while (conn->requester.deadline == deadline && state_of(pair.a.qp) == DPV_QPS_RTS)
			dpv_progress(pair.a.device);
	}
	cr_assert_eq(state_of(pair.a.qp), DPV_QPS_RTS);
	/* The first resend is a timeout's, or a probe's if that was due first. */
	cr_assert_leq(counter(pair.a.device, "timeouts"), 1);
	pair_close(&pair);
}
