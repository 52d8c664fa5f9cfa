/* SPDX-License-Identifier: BSD-3-Clause */
#include "model.h"

#include "board.h"
#include "tally.h"
#include "verdict.h"
#include "world.h"

static void release(struct flow *flow, struct buffer *buffer)
{
	mishap_check_release(flow, buffer);
	buffer_release(buffer);
}

/* The device only reads a source, though a mishap may wipe it. */
static void release_source(struct flow *flow, struct request *request, struct buffer *source)
{
	EXPECT_OF(flow,
		  request == flow->mishap.victim ||
			  buffer_holds(source, request->data, request->length),
		  "the source of request %u has changed", request->index);
	release(flow, source);
}

static void release_target(struct flow *flow, struct request *request, struct buffer *target,
			   uint32_t length)
{
	EXPECT_OF(flow, buffer_holds(target, request->data, length),
		  "request %u left wrong bytes at its target", request->index);
	release(flow, target);
}

static void release_unfinished(struct flow *flow, struct request *request, struct buffer *target,
			       uint32_t length)
{
	EXPECT_OF(flow,
		  buffer_holds_part(target, request->data,
				    mishap_lets_run(flow, request) ? length : 0),
		  "request %u failed, and left bytes that it should not have", request->index);
	release(flow, target);
}

/* The bytes that a request puts in its receive's buffer. */
static uint32_t received_length(const struct request *request)
{
	return request->kind == KIND_SEND ? request->length : 0;
}

/* Once either end learns that a request has run, it and all before it must be in memory. */
static void land_writes(struct flow *flow, const struct request *latest)
{
	for (; flow->landed <= latest->index; flow->landed++) {
		struct request *request = &flow->requests[flow->landed];

		EXPECT_OF(flow, mishap_lets_run(flow, request), "request %u ran after a faulty one",
			  request->index);
		if (request->kind == KIND_WRITE && !request->on_board)
			release_target(flow, request, &request->remote, request->length);
	}
}

static void check_delivered(const struct flow *flow, const struct request *request)
{
	EXPECT_OF(flow, request->receives_before < flow->receives_posted,
		  "request %u succeeded with no receive posted", request->index);
	if (request->receive.placed)
		EXPECT_OF(flow,
			  buffer_holds(&request->receive, request->data, received_length(request)),
			  "request %u succeeded before it was delivered", request->index);
}

static void tally_success(const struct flow *flow, const struct request *request)
{
	tally(is_signalled(flow, request) ? "signalled" : "unsignalled");
	if (!request->length)
		tally("empty message");
	if (request->end_psn - request->first_psn > WINDOW)
		tally("message longer than the window");
	if (request->flags & DPV_SEND_INLINE)
		tally("inline");
	if (request->flags & DPV_SEND_FENCE)
		tally("fence");
}

static void send_succeeded(struct flow *flow, struct request *request)
{
	EXPECT_OF(flow, !flow->send_error, "request %u was not flushed", request->index);
	EXPECT_OF(flow, mishap_lets_succeed(flow, request), "request %u succeeded in spite of: %s",
		  request->index, flow->mishap.type->name);
	EXPECT_OF(flow, flow->watch.acked >= request->end_psn,
		  "request %u succeeded before it was acknowledged", request->index);
	land_writes(flow, request);
	if (takes_receive(request))
		check_delivered(flow, request);
	if (is_fetch(request)) {
		release_target(flow, request, &request->local, request->length);
		if (!request->on_board)
			release_source(flow, request, &request->remote);
	} else if (request->local.placed) {
		release_source(flow, request, &request->local);
	}
	flow->succeeded++;
	tally_success(flow, request);
}

/* Its remote buffer stays until the end, since packets for it may still be on their way. */
static void send_failed(struct flow *flow, struct request *request, enum dpv_wc_status status)
{
	verdict_on_send(flow, request, status);
	if (!flow->send_error)
		flow->send_error = status;
	if (is_fetch(request))
		release_unfinished(flow, request, &request->local, request->length);
	else if (request->local.placed)
		release_source(flow, request, &request->local);
}

static void check_fields(const struct flow *flow, const struct request *request,
			 const struct dpv_wc *wc, enum dpv_wc_opcode opcode, bool with_imm)
{
	EXPECT_OF(flow,
		  wc->opcode == opcode && wc->byte_len == request->length &&
			  wc->wc_flags == (with_imm ? DPV_WC_WITH_IMM : 0) &&
			  (!with_imm || wc->imm_data == request->imm),
		  "request %u completed with opcode %d, length %u, flags %#x, immediate %#x",
		  request->index, wc->opcode, wc->byte_len, wc->wc_flags, wc->imm_data);
}

static void complete_send(struct flow *flow, uint32_t index, const struct dpv_wc *wc)
{
	static const enum dpv_wc_opcode opcodes[] = {
		[KIND_SEND] = DPV_WC_SEND,           [KIND_WRITE] = DPV_WC_RDMA_WRITE,
		[KIND_READ] = DPV_WC_RDMA_READ,      [KIND_CMP_SWAP] = DPV_WC_COMP_SWAP,
		[KIND_FETCH_ADD] = DPV_WC_FETCH_ADD,
	};
	struct request *request;

	EXPECT_OF(flow, index >= flow->completed && index < flow->posted,
		  "request %u completed, but is not outstanding", index);
	for (request = &flow->requests[flow->completed]; request->index < index; request++) {
		EXPECT_OF(flow, !is_signalled(flow, request), "request %u gave no completion",
			  request->index);
		send_succeeded(flow, request);
	}
	flow->completed = index + 1;
	if (wc->status) {
		send_failed(flow, request, wc->status);
		return;
	}
	EXPECT_OF(flow, is_signalled(flow, request), "unsignalled request %u completed", index);
	check_fields(flow, request, wc, opcodes[request->kind], false);
	send_succeeded(flow, request);
}

static void receive_succeeded(struct flow *flow, struct request *request, const struct dpv_wc *wc)
{
	EXPECT_OF(flow, !flow->receive_error, "the receive for request %u was not flushed",
		  request->index);
	EXPECT_OF(flow,
		  flow->watch.arrived >= request->end_psn && mishap_lets_succeed(flow, request),
		  "request %u was received, but cannot have been", request->index);
	check_fields(flow, request, wc,
		     request->kind == KIND_SEND ? DPV_WC_RECV : DPV_WC_RECV_RDMA_WITH_IMM,
		     request->with_imm);
	land_writes(flow, request);
	release_target(flow, request, &request->receive, received_length(request));
	flow->receives_succeeded++;
}

static void complete_receive(struct flow *flow, uint32_t index, const struct dpv_wc *wc)
{
	struct request *request;

	EXPECT_OF(flow, index == flow->receives_completed && index < flow->receives_posted,
		  "receive %u completed out of turn", index);
	request = flow->receives[flow->receives_completed++];
	if (!wc->status) {
		receive_succeeded(flow, request, wc);
		return;
	}
	verdict_on_receive(flow, request, wc->status);
	if (!flow->receive_error)
		flow->receive_error = wc->status;
	release_unfinished(flow, request, &request->receive, received_length(request));
}

void model_complete(struct world *world, const struct dpv_cq *cq, const struct dpv_wc *wc)
{
	bool is_receive = wc->wr_id & WR_ID_RECEIVE;
	uint32_t flow_index = (wc->wr_id & ~WR_ID_RECEIVE) >> 32, index = wc->wr_id;
	const struct end *end;
	struct flow *flow;

	EXPECT(flow_index < world->flow_count, "a completion has an unknown wr_id");
	flow = &world->flows[flow_index];
	end = is_receive ? flow->responder : flow->requester;
	trace("f%u complete %s %u: %s", flow->index, is_receive ? "receive" : "request", index,
	      dpv_wc_status_str(wc->status));
	EXPECT_OF(flow,
		  cq == (is_receive ? end->host->recv_cq : end->host->send_cq) &&
			  wc->qp_num == dpv_qp_num(end->qp) &&
			  is_receive == !!(wc->opcode & DPV_WC_RECV),
		  "a completion is on the wrong CQ, or names the wrong QP or queue");
	EXPECT_OF(flow, !wc->status || end_has_failed(end), "work failed, but its QP did not");
	tally(dpv_wc_status_str(wc->status));
	world->progress_at = sim_now;
	if (is_receive)
		complete_receive(flow, index, wc);
	else
		complete_send(flow, index, wc);
}

void model_check_states(struct world *world)
{
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++)
		verdict_on_flow(flow);
	verdict_on_counters(world);
}

void model_finish(struct flow *flow)
{
	uint32_t owed = flow->succeeded == flow->count
				? flow->receive_count
				: flow->requests[flow->succeeded].receives_before;

	EXPECT_OF(flow, flow->receives_completed == flow->receives_posted,
		  "receive %u was never flushed", flow->receives_completed);
	EXPECT_OF(flow, flow->receives_succeeded >= owed,
		  "%u messages were sent with success, but only %u received", owed,
		  flow->receives_succeeded);
	for (uint32_t i = 0; i < flow->count; i++) {
		struct request *request = &flow->requests[i];

		if (!request->remote.placed)
			continue;
		if (is_fetch(request))
			release_source(flow, request, &request->remote);
		else
			release_unfinished(flow, request, &request->remote, request->length);
	}
	board_check(flow);
}
