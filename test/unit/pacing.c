/* SPDX-License-Identifier: BSD-3-Clause */
/* The rate limit: how it falls, rises and ends, and that it is not held against the peer. */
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

/* The Gb/s that a sender with no other limit reaches. */
static double send_for(struct dcqcn *dcqcn, uint64_t *now, uint64_t time)
{
	double bits = 0;

	for (uint64_t end = *now + time; *now < end && dcqcn->rate; *now += USEC / 10)
		for (; dcqcn_allowance(dcqcn, 1000, *now) && dcqcn->rate; bits += 8000)
			dcqcn_note_sent(dcqcn, 1000);
	return bits / (double)time;
}

Test(dcqcn, each_cnp_halves_the_rate_and_silence_restores_it)
{
	struct dcqcn dcqcn = { 0 };
	uint64_t now = SEC;
	double gbps;

	for (int i = 0; i < 3; i++)
		dcqcn_note_cnp(&dcqcn, now);
	gbps = send_for(&dcqcn, &now, 50 * USEC);
	cr_assert_float_eq(gbps, 12.5, 0.3);
	send_for(&dcqcn, &now, 250 * USEC);
	cr_assert_gt(dcqcn.rate, 99000);
	send_for(&dcqcn, &now, 3 * MSEC);
	cr_assert_eq(dcqcn.rate, 100000);
	cr_assert_eq(dcqcn_allowance(&dcqcn, 1000, now + SEC), UINT32_MAX);
}

Test(dcqcn, a_cnp_after_a_rise_lowers_the_rate_that_is_returned_to)
{
	struct dcqcn dcqcn = { 0 };
	uint64_t now = SEC + 55 * USEC;

	dcqcn_note_cnp(&dcqcn, SEC);
	for (int i = 0; i < 3; i++)
		dcqcn_note_cnp(&dcqcn, now);
	send_for(&dcqcn, &now, 300 * USEC);
	cr_assert(dcqcn.rate > 74000 && dcqcn.rate < 76000, "%u", dcqcn.rate);
	send_for(&dcqcn, &now, 3 * MSEC);
	cr_assert_eq(dcqcn.rate, 100000);
}

Test(dcqcn, no_flood_of_cnps_stops_a_connection)
{
	struct dcqcn dcqcn = { 0 };

	for (int i = 0; i < 1000; i++)
		dcqcn_note_cnp(&dcqcn, SEC);
	cr_assert_eq(dcqcn.rate, 10);
}
