/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/reap.h"

#include <inttypes.h>

#include "perf/post.h"
#include "perf/verify.h"
#include "perf/watch.h"

static int completion_failed(const struct run *run, const struct dpv_wc *wc)
{
	const char *cause = NULL;

	/* An unsignalled request's wr_id does not name its lane. */
	for (uint32_t i = 0; i < run->test.qps; i++)
		if (dpv_qp_num(run->lanes[i].qp) == wc->qp_num)
			cause = dpv_qp_error(run->lanes[i].qp);
	return fail("a %s on QP %u ended in %s: %s%s",
		    wc->opcode & DPV_WC_RECV ? "receive" : "request", wc->qp_num,
		    dpv_wc_status_str(wc->status), cause ? cause : "the cause is unknown",
		    end_is_alone(run->end) ? " (nobody answers on net_null)" : "");
}

int reap_arrival(struct run *run, struct lane *lane)
{
	if (unlikely(run->test.verify) && verify_serve(run, lane))
		return -1;
	lane->served++;
	run->served++;
	return 0;
}

static int take_receive(struct run *run, struct lane *lane, const struct dpv_wc *wc)
{
	if (unlikely(!wc_messages(wc)))
		return verify_take_note(run, lane, wc->imm_data);
	if (unlikely(wc->byte_len != run->test.size))
		return fail("message %" PRIu64 " on QP %u has %u bytes, not %" PRIu64, lane->served,
			    wc->qp_num, wc->byte_len, run->test.size);
	return reap_arrival(run, lane);
}

static int take_request(struct run *run, struct lane *lane, uint32_t messages)
{
	if (unlikely(!messages))
		lane->note_in_flight = false;
	else if (unlikely(run->test.verify) && verify_completed(run, lane, messages))
		return -1;
	lane->completed += messages;
	run->completed += messages;
	return 0;
}

static int take(struct run *run, const struct dpv_wc *wc)
{
	if (unlikely(wc->status != DPV_WC_SUCCESS))
		return completion_failed(run, wc);
	if (wc->opcode & DPV_WC_RECV)
		return take_receive(run, wc_lane(run, wc), wc);
	return take_request(run, wc_lane(run, wc), wc_messages(wc));
}

int reap(struct run *run)
{
	int count = dpv_poll_cq(run->cq, ARRAY_SIZE(run->wcs), run->wcs);
	bool crowded = run->end->config->crowded;

	if (unlikely(count < 0))
		return fail_verb("poll the completion queue");
	for (int i = 0; i < count; i++)
		if (take(run, &run->wcs[i]))
			return -1;
	if (unlikely(crowded) && !count)
		end_give_way(run->end);
	if (unlikely(crowded || ++run->polls % WATCH_INTERVAL == 0) && watch(run))
		return -1;
	return count;
}
