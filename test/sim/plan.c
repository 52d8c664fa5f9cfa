/* SPDX-License-Identifier: BSD-3-Clause */
#include "plan.h"

#include <stdlib.h>
#include <string.h>

#include "board.h"
#include "dice.h"
#include "tally.h"
#include "world.h"

enum {
	MAX_REQUESTS = 400,
	MAX_DEPTH = 300,
	MAX_RD_ATOMIC = 16,
	/* About the most data in a run, which keeps every seed short. */
	RUN_BYTES = 3 << 20,
};

/* A flow's habits, and what the requests planned so far add up to. */
struct planner {
	struct flow *flow;
	enum kind kinds[8];
	double signal_rate, fence_rate, board_rate, long_rate, late_rate;
	int64_t bytes_left;
	uint32_t psns;
	uint32_t unsignalled;
	bool board_read, board_fetched; /* Since the last fence. */
	uint8_t *board;
};

static void draw_caps(struct dpv_qp_cap *cap)
{
	cap->max_send_wr = chance(0.5) ? draw(1, 64) : draw_scale(1, MAX_DEPTH);
	cap->max_recv_wr = chance(0.5) ? draw(1, 64) : draw_scale(1, MAX_DEPTH);
	cap->max_send_sge = draw(1, MAX_PIECES);
	cap->max_recv_sge = draw(1, MAX_PIECES);
	cap->max_inline_data = draw(1, 256);
}

static void draw_retries(struct flow *flow)
{
	const struct scenario *scenario = &flow->world->scenario;
	struct dpv_qp_attr *attr = &flow->requester->attr;
	bool harsh = scenario->climate == CLIMATE_HARSH;
	bool any_will_do = scenario_is_lossless(scenario) || (harsh && chance(0.3));

	attr->timeout = scenario->timeout + draw(0, TIMEOUT_SPREAD);
	/* With no timer at all, anything that relies on one shows as a stall. */
	if (scenario_is_lossless(scenario) && !scenario->has_mishaps &&
	    !scenario->faults.fatal_frame && chance(0.3))
		attr->timeout = 0;
	attr->retry_cnt = any_will_do ? draw(0, MAX_RETRY) : MAX_RETRY;
	attr->rnr_retry = RNR_RETRY_FOR_EVER;
	if (!flow->has_late_receives || (harsh && chance(0.3)))
		attr->rnr_retry = draw(0, RNR_RETRY_FOR_EVER - 1);
}

static void draw_attributes(struct flow *flow, enum dpv_mtu mtu)
{
	struct dpv_qp_attr *attr = &flow->requester->attr, *peer = &flow->responder->attr;

	flow->mtu = DPV_MTU_BYTES(mtu);
	flow->count = chance(0.5) ? draw(1, 100) : draw_scale(1, MAX_REQUESTS);
	flow->max_list = draw_scale(1, 32);
	flow->has_late_receives = chance(0.4);
	flow->requester->signals_all = chance(0.2);
	attr->path_mtu = mtu;
	attr->max_rd_atomic = draw_scale(1, MAX_RD_ATOMIC);
	peer->max_dest_rd_atomic = draw_scale(attr->max_rd_atomic, MAX_RD_ATOMIC);
	peer->min_rnr_timer = chance(0.8) ? draw(1, 14) : draw(0, 31);
	draw_caps(&attr->cap);
}

static uint32_t draw_length(const struct planner *planner)
{
	uint32_t mtu = planner->flow->mtu;

	if (planner->bytes_left <= 0)
		return draw_scale(0, 300);
	if (chance(planner->long_rate))
		return draw((WINDOW - 2) * mtu, (WINDOW + 200) * mtu);
	switch (draw(0, 7)) {
	case 0:
		return draw(0, 1);
	case 1:
	case 2:
		mtu *= draw(1, 4);
		return mtu + draw(0, 2) - 1;
	case 3:
		return draw(1, 40 * mtu);
	default:
		return draw_scale(1, 4 * mtu);
	}
}

static void draw_operation(const struct planner *planner, struct request *request)
{
	request->kind = PICK(planner->kinds);
	request->with_imm = !is_fetch(request) && chance(0.4);
	request->imm = draw_word();
	request->length = is_atomic(request) ? sizeof(uint64_t) : draw_length(planner);
	request->on_board =
		is_atomic(request) || (request->kind != KIND_SEND && chance(planner->board_rate) &&
				       request->length <= planner->flow->board.length);
}

static void draw_board_target(struct planner *planner, struct request *request)
{
	if (is_atomic(request)) {
		request->board_offset = sizeof(uint64_t) * draw(0, BOARD_CELLS - 1);
		request->compare_add = draw_word();
		request->swap = draw_word();
	} else {
		request->board_offset =
			draw_scale(0, planner->flow->board.length - request->length);
	}
	if (request->kind == KIND_CMP_SWAP && chance(0.7))
		memcpy(&request->compare_add, planner->board + request->board_offset,
		       sizeof(uint64_t));
	board_predict(planner->board, request);
}

/* Without a fence a change may overtake an earlier fetch, and the outcome would be open. */
static void draw_fence(struct planner *planner, struct request *request)
{
	bool races = request->kind == KIND_WRITE ? planner->board_fetched
						 : is_atomic(request) && planner->board_read;

	if ((request->on_board && races) || chance(planner->fence_rate)) {
		request->flags |= DPV_SEND_FENCE;
		planner->board_read = planner->board_fetched = false;
	}
	planner->board_read |= request->on_board && request->kind == KIND_READ;
	planner->board_fetched |= request->on_board && is_fetch(request);
}

static void draw_flags(struct planner *planner, struct request *request)
{
	const struct flow *flow = planner->flow;
	const struct dpv_qp_cap *cap = &flow->requester->attr.cap;
	/* Only a completion shows that the queue has room again, or that the flow has ended. */
	bool must_signal =
		++planner->unsignalled == cap->max_send_wr || request->index == flow->count - 1;

	if (must_signal || chance(planner->signal_rate)) {
		request->flags |= DPV_SEND_SIGNALED;
		planner->unsignalled = 0;
	}
	if (takes_receive(request) && chance(0.2))
		request->flags |= DPV_SEND_SOLICITED;
	if (!is_fetch(request) && request->length <= cap->max_inline_data &&
	    request != flow->mishap.victim && chance(0.5))
		request->flags |= DPV_SEND_INLINE;
	draw_fence(planner, request);
}

static void shape(struct buffer *buffer, struct end *end, uint32_t length, uint32_t max_pieces)
{
	buffer_shape(buffer, &end->arena, length, draw(length ? 1 : 0, max_pieces));
}

static void draw_lateness(const struct flow *flow, struct request *request)
{
	uint64_t wait = rnr_wait_ns(flow->responder->attr.min_rnr_timer);

	request->receive_delay_ns = draw(1, 3 * (wait + flow->world->scenario.latency_ns));
	/* Long enough for the odd loss to add up to retry_cnt, if nothing reloaded it. */
	if (chance(0.05))
		request->receive_after_naks = draw(1, request->length <= flow->mtu ? 600 : 12);
}

static void draw_receive(const struct planner *planner, struct request *request)
{
	struct flow *flow = planner->flow;
	const struct dpv_qp_attr *attr = &flow->responder->attr;
	uint32_t room = request->kind == KIND_SEND ? request->length : 0;

	if (request == flow->mishap.victim)
		room = mishap_receive_room(&flow->mishap, room);
	else if (chance(0.5))
		room += draw_scale(1, 2 * flow->mtu);
	shape(&request->receive, flow->responder, room, attr->cap.max_recv_sge);
	if (flow->has_late_receives && chance(planner->late_rate))
		draw_lateness(flow, request);
	flow->receives[flow->receive_count++] = request;
}

static void draw_request(struct planner *planner, struct request *request)
{
	struct flow *flow = planner->flow;

	draw_operation(planner, request);
	if (request == flow->mishap.victim)
		mishap_adapt_victim(flow);
	request->data = sim_alloc(request->length, 1);
	draw_bytes(request->data, request->length);
	draw_flags(planner, request);
	shape(&request->local, flow->requester, request->length,
	      flow->requester->attr.cap.max_send_sge);
	if (request->on_board)
		draw_board_target(planner, request);
	else if (request->kind != KIND_SEND)
		buffer_shape(&request->remote, &flow->responder->arena, request->length, 1);
	request->remote.aligned = is_atomic(request);
	request->receives_before = flow->receive_count;
	if (takes_receive(request))
		draw_receive(planner, request);
	request->first_psn = planner->psns;
	planner->psns += request->length ? (request->length + flow->mtu - 1) / flow->mtu : 1;
	request->end_psn = planner->psns;
	planner->bytes_left -= request->length;
}

static void draw_habits(struct planner *planner)
{
	static const enum kind all[] = {
		KIND_SEND, KIND_SEND, KIND_WRITE,    KIND_WRITE,
		KIND_READ, KIND_READ, KIND_CMP_SWAP, KIND_FETCH_ADD,
	};
	/* Some flows do only one or two things, which fills queues that a mixture would not. */
	uint32_t variety = chance(0.7) ? 8 : draw(1, 2);

	for (uint32_t i = 0; i < 8; i++)
		planner->kinds[i] = i < variety ? PICK(all) : planner->kinds[i - variety];
	planner->signal_rate = draw_rate(1);
	planner->fence_rate = draw_rate(0.1);
	planner->board_rate = draw_rate(0.8);
	planner->long_rate = draw_rate(0.03);
	planner->late_rate = 0.02 + draw_rate(0.3);
	planner->bytes_left = RUN_BYTES / planner->flow->world->flow_count;
}

static void draw_board(struct planner *planner)
{
	struct flow *flow = planner->flow;
	uint32_t length = 5 * flow->mtu;

	buffer_shape(&flow->board, &flow->responder->arena, length, 1);
	flow->board.aligned = true;
	flow->board_start = sim_alloc(length, 1);
	draw_bytes(flow->board_start, length);
	planner->board = memcpy(sim_alloc(length, 1), flow->board_start, length);
}

/* Mostly such that the flow crosses the end of the PSN space, or its middle. */
static uint32_t draw_first_psn(uint32_t psns)
{
	uint32_t edge = chance(0.8) ? PSN_SPACE : PSN_SPACE / 2;

	return chance(0.7) ? (edge - draw(0, psns)) % PSN_SPACE : draw(0, PSN_SPACE - 1);
}

static void describe(const struct flow *flow)
{
	const struct dpv_qp_attr *attr = &flow->requester->attr, *peer = &flow->responder->attr;

	trace("f%u h%u to h%u: %u requests, MTU %u, PSN %#x, depths %u/%u, rd_atomic %u/%u, "
	      "timeout %u, retry %u, RNR timer %u, RNR retry %u",
	      flow->index, flow->requester->host->index, flow->responder->host->index, flow->count,
	      flow->mtu, attr->sq_psn, attr->cap.max_send_wr, peer->cap.max_recv_wr,
	      attr->max_rd_atomic, peer->max_dest_rd_atomic, attr->timeout, attr->retry_cnt,
	      peer->min_rnr_timer, attr->rnr_retry);
}

static void plan_flow(struct flow *flow, bool with_mishap)
{
	struct planner planner = { .flow = flow };

	flow->requests = sim_alloc(flow->count, sizeof(*flow->requests));
	flow->receives = sim_alloc(flow->count, sizeof(struct request *));
	if (with_mishap)
		mishap_draw(flow);
	draw_retries(flow);
	draw_habits(&planner);
	draw_board(&planner);
	for (uint32_t i = 0; i < flow->count; i++) {
		flow->requests[i].index = i;
		draw_request(&planner, &flow->requests[i]);
	}
	flow->requester->attr.sq_psn = draw_first_psn(planner.psns);
	free(planner.board);
	describe(flow);
}

void plan_connection(struct flow *flow)
{
	const struct scenario *scenario = &flow->world->scenario;
	enum dpv_mtu mtu = chance(0.5) ? scenario->max_mtu : draw(DPV_MTU_256, scenario->max_mtu);

	draw_attributes(flow, mtu);
	draw_attributes(flow->reverse, mtu);
	plan_flow(flow, scenario->has_mishaps && chance(0.8));
	plan_flow(flow->reverse, false);
}

void plan_free(struct flow *flow)
{
	for (uint32_t i = 0; i < flow->count; i++)
		free(flow->requests[i].data);
	free(flow->requests);
	free(flow->receives);
	free(flow->board_start);
}
