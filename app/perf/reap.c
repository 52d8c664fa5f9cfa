/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/reap.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>

#include "perf/order.h"
#include "perf/post.h"
#include "perf/raw.h"
#include "perf/shared.h"
#include "perf/verify.h"
#include "perf/watch.h"

/* A wait for an event sees neither the control channel nor the clock. */
#define EVENT_WAIT_MS 1

/* NULL where a failure leaves its QP ready, as on SRD. */
static const char *find_cause(const struct run *run, uint32_t qpn)
{
	if (dpv_eec_error(run->eec))
		return dpv_eec_error(run->eec);
	/* An unsignalled request's wr_id does not name its lane. */
	for (const struct lane *lane = run->lanes; lane < run->lanes + run->test.qps; lane++) {
		if (dpv_qp_num(lane->qp) == qpn)
			return dpv_qp_error(lane->qp);
		if (lane->qpn == qpn)
			return dpv_qp_error(lane->xrc_target);
	}
	return NULL;
}

static int completion_failed(const struct run *run, const struct dpv_wc *wc)
{
	const char *cause = find_cause(run, wc->qp_num);

	if (wc->status == DPV_WC_RETRY_EXC_ERR && channel_probe(&run->end->channel))
		return -1;
	/* The peer's QP may have gone because the peer failed. */
	if (wc->status == DPV_WC_REM_INV_RD_REQ_ERR && channel_drain(&run->end->channel))
		return -1;
	return fail("a %s on QP %u ended in %s%s%s%s",
		    wc->opcode & DPV_WC_RECV ? "receive" : "request", wc->qp_num,
		    dpv_wc_status_str(wc->status), cause ? ": " : "", cause ? cause : "",
		    end_is_alone(run->end) && wc->status == DPV_WC_RETRY_EXC_ERR
			    ? " (nobody answers on net_null)"
			    : "");
}

int reap_arrival(struct run *run, struct lane *lane)
{
	if (unlikely(run->test.verify) && verify_serve(run, lane))
		return -1;
	lane->served++;
	run->served++;
	return 0;
}

/* Where a receive's message lies. */
static const uint8_t *payload(const struct run *run, const struct lane *lane,
			      const struct dpv_wc *wc, uint64_t message)
{
	uint64_t slot = run->test.op == OP_WRITE ? message : lane->receives_taken;

	if (run->shared.srq)
		return shared_payload(run, wc->wr_id);
	return lane->target + target_offset(&run->plan, slot & (run->plan.slots - 1));
}

static bool is_padded(const struct run *run, const struct dpv_wc *wc, uint64_t length)
{
	return test_has(&run->test, FRAMED) && length < wc->byte_len &&
	       wc->byte_len <= RAW_PADDED_SIZE;
}

static inline int count_message(struct run *run, struct lane *lane, const struct dpv_wc *wc,
				uint64_t message)
{
	uint64_t length = run->test.size + run->header;

	if (unlikely(wc->byte_len != length) && !is_padded(run, wc, length))
		return fail("message %" PRIu64 " on QP %u has %u bytes, not %" PRIu64, message,
			    wc->qp_num, wc->byte_len, length);
	run->served++;
	if (unlikely(run->test.verify))
		return verify_landed(run, lane, payload(run, lane, wc, message), message);
	return 0;
}

/* Unreliable services pass on what the link has copied or reordered. The first copy counts. */
static int take_numbered(struct run *run, struct lane *lane, const struct dpv_wc *wc,
			 uint32_t number)
{
	int64_t gap = (int32_t)(ntohl(number) - (uint32_t)lane->served);
	uint64_t message = lane->served + gap, age = -gap - 1;

	if (gap >= 0) {
		lane->seen = (gap < SEEN_BITS - 1 ? lane->seen << (gap + 1) : 0) | 1;
		lane->served = message + 1;
	} else if (age < SEEN_BITS && !(lane->seen >> age & 1)) {
		lane->seen |= UINT64_C(1) << age;
	} else {
		return 0;
	}
	run->latest = lane;
	return count_message(run, lane, wc, message);
}

static int take_frame(struct run *run, struct lane *lane, const struct dpv_wc *wc)
{
	uint32_t number;

	if (!raw_read(run, wc, payload(run, lane, wc, 0), &number))
		return 0;
	return take_numbered(run, lane, wc, number);
}

/* A message a whole window past the first gap was posted after the missing one had completed. */
static int take_unordered(struct run *run, struct lane *lane, const struct dpv_wc *wc)
{
	int64_t gap = (int32_t)(ntohl(wc->imm_data) - (uint32_t)lane->served);
	uint64_t message = lane->served + gap;
	bool *arrived = order_flag(&run->plan, lane->arrived, message);

	if (unlikely(gap >= run->plan.window))
		return fail("message %" PRIu64 " on QP %u completed, but never came", lane->served,
			    wc->qp_num);
	if (unlikely(gap < 0 || *arrived))
		return fail("message %" PRIu64 " on QP %u came twice", message, wc->qp_num);
	*arrived = true;
	lane->served += order_advance(&run->plan, lane->arrived, lane->served);
	return count_message(run, lane, wc, message);
}

static inline int take_message(struct run *run, struct lane *lane, const struct dpv_wc *wc)
{
	if (!run->plan.numbered)
		return count_message(run, lane, wc, lane->served++);
	if (lane->arrived)
		return take_unordered(run, lane, wc);
	if (test_has(&run->test, FRAMED))
		return take_frame(run, lane, wc);
	return take_numbered(run, lane, wc, wc->imm_data);
}

static int take_receive(struct run *run, struct lane *lane, const struct dpv_wc *wc)
{
	if (unlikely(!wc_messages(wc)))
		return verify_take_note(run, lane, wc->imm_data);
	if (take_message(run, lane, wc))
		return -1;
	lane->receives_taken++;
	return 0;
}

/* Leaves the completion naming its lane, as all others do. */
static int take_shared(struct run *run, struct dpv_wc *wc)
{
	struct lane *lane = shared_lane(run, wc);
	bool broke_off = wc->status == DPV_WC_REM_INV_REQ_ERR && run->test.service == SERVICE_UC;

	if (unlikely(wc->status != DPV_WC_SUCCESS) && !broke_off)
		return completion_failed(run, wc);
	if ((!broke_off && take_message(run, lane, wc)) || shared_replace(run, wc->wr_id))
		return -1;
	wc->wr_id = make_wr_id(lane, 1);
	return 0;
}

static int take_request(struct run *run, struct lane *lane, uint32_t messages)
{
	if (unlikely(!messages)) {
		lane->note_in_flight = false;
	} else if (lane->done) {
		lane->done[messages - 1] = true;
		messages = order_advance(&run->plan, lane->done, lane->completed);
	}
	if (unlikely(run->test.verify) && verify_completed(run, lane, messages))
		return -1;
	lane->completed += messages;
	run->completed += messages;
	return 0;
}

static int take(struct run *run, struct dpv_wc *wc)
{
	if (run->shared.srq && (wc->opcode & DPV_WC_RECV))
		return take_shared(run, wc);
	if (unlikely(wc->status != DPV_WC_SUCCESS))
		return completion_failed(run, wc);
	if (wc->opcode & DPV_WC_RECV)
		return take_receive(run, wc_lane(run, wc), wc);
	return take_request(run, wc_lane(run, wc), wc_messages(wc));
}

/* Arming misses what has come already, so only the next empty poll leads to a wait. */
static int await_event(struct run *run)
{
	struct dpv_cq *cq;
	int error;

	if (!run->armed) {
		run->armed = true;
		for (uint32_t i = 0; i < run->cq_count; i++)
			if (dpv_req_notify_cq(run->cqs[i], 0))
				return fail_verb("arm a completion queue");
		return 0;
	}
	error = dpv_get_cq_event(run->events, &cq, EVENT_WAIT_MS);
	if (error && error != -EAGAIN && error != -EINTR)
		return fail_verb("wait for a completion");
	run->armed = error != 0;
	return watch(run);
}

static int idle(struct run *run)
{
	if (run->events)
		return await_event(run);
	if (run->end->config->crowded)
		end_give_way(run->end);
	return 0;
}

static int poll_each(struct run *run)
{
	int share = (int)(ARRAY_SIZE(run->wcs) / run->cq_count), total = 0;

	for (uint32_t i = 0; i < run->cq_count; i++) {
		int count = dpv_poll_cq(run->cqs[i], share, run->wcs + total);

		if (count < 0)
			return count;
		total += count;
	}
	return total;
}

int reap(struct run *run)
{
	int count = run->cq_count == 1 ? dpv_poll_cq(run->cqs[0], ARRAY_SIZE(run->wcs), run->wcs)
				       : poll_each(run);

	if (unlikely(count < 0))
		return fail_verb("poll the completion queue");
	for (int i = 0; i < count; i++)
		if (take(run, &run->wcs[i]))
			return -1;
	if (!count && idle(run))
		return -1;
	if (unlikely(!run->polls_left--) && watch(run))
		return -1;
	return count;
}
