/* SPDX-License-Identifier: BSD-3-Clause */
#include "app.h"

#include <string.h>

#include "dice.h"
#include "model.h"
#include "tally.h"
#include "world.h"

enum { MAX_LIST = 32 };

static enum dpv_wr_opcode opcode_of(const struct request *request)
{
	switch (request->kind) {
	case KIND_SEND:
		return request->with_imm ? DPV_WR_SEND_WITH_IMM : DPV_WR_SEND;
	case KIND_WRITE:
		return request->with_imm ? DPV_WR_RDMA_WRITE_WITH_IMM : DPV_WR_RDMA_WRITE;
	case KIND_READ:
		return DPV_WR_RDMA_READ;
	case KIND_CMP_SWAP:
		return DPV_WR_ATOMIC_CMP_AND_SWP;
	default:
		return DPV_WR_ATOMIC_FETCH_AND_ADD;
	}
}

static void place_remote(struct flow *flow, struct request *request)
{
	const struct piece *target =
		request->on_board ? flow->board.pieces : request->remote.pieces;

	if (!request->on_board) {
		buffer_place(&request->remote, &flow->responder->arena, true);
		if (is_fetch(request))
			buffer_fill(&request->remote, request->data);
	}
	request->remote_addr = (uintptr_t)target->bytes + request->board_offset;
	mishap_spoil(flow, &request->remote);
	request->rkey = target->key;
}

static void place_request(struct flow *flow, struct request *request)
{
	request->posted_at = sim_now;
	buffer_place(&request->local, &flow->requester->arena, false);
	if (!is_fetch(request))
		buffer_fill(&request->local, request->data);
	mishap_spoil(flow, &request->local);
	if (request->kind != KIND_SEND)
		place_remote(flow, request);
}

static void build_send(struct dpv_send_wr *wr, struct dpv_sge *sges, const struct request *request)
{
	wr->sg_list = sges;
	wr->num_sge = buffer_to_sges(&request->local, sges);
	wr->opcode = opcode_of(request);
	wr->send_flags = request->flags;
	wr->imm_data = request->imm;
	for (int i = 0; i < wr->num_sge && request->flags & DPV_SEND_INLINE; i++)
		sges[i].lkey = 0;
	if (is_atomic(request)) {
		wr->wr.atomic.remote_addr = request->remote_addr;
		wr->wr.atomic.rkey = request->rkey;
		wr->wr.atomic.compare_add = request->compare_add;
		wr->wr.atomic.swap = request->swap;
	} else {
		wr->wr.rdma.remote_addr = request->remote_addr;
		wr->wr.rdma.rkey = request->rkey;
	}
}

static bool may_post_send(const struct flow *flow)
{
	const struct request *request = &flow->requests[flow->posted];

	if (flow->posted == flow->count ||
	    flow->posted - flow->completed == flow->requester->attr.cap.max_send_wr)
		return false;
	if (flow->has_late_receives || !takes_receive(request) || flow->send_error)
		return true;
	return request->receives_before < flow->receives_posted ||
	       mishap_withholds_receive(flow, request) || end_has_failed(flow->requester);
}

static void post_sends(struct flow *flow)
{
	struct dpv_send_wr wrs[MAX_LIST];
	struct dpv_sge sges[MAX_LIST][MAX_PIECES];
	struct request *list = &flow->requests[flow->posted];
	uint32_t count = 0, most = draw(1, flow->max_list);

	for (; count < most && may_post_send(flow); count++) {
		wrs[count] = (struct dpv_send_wr){
			.wr_id = wr_id_of(flow, flow->posted++),
			.next = &wrs[count + 1],
		};
		place_request(flow, &list[count]);
		build_send(&wrs[count], sges[count], &list[count]);
		trace("f%u post request %u: opcode %d, flags %#x, %u bytes, PSN %u", flow->index,
		      list[count].index, wrs[count].opcode, list[count].flags, list[count].length,
		      list[count].first_psn);
	}
	wrs[count - 1].next = NULL;
	MUST(!dpv_post_send(flow->requester->qp, wrs, NULL));
	tally_add("list", count > 1);
	for (uint32_t i = 0; i < count; i++)
		if (list[i].flags & DPV_SEND_INLINE)
			buffer_release(&list[i].local);
}

static bool receive_is_due(const struct flow *flow, const struct request *request)
{
	if (!request->receive_delay_ns)
		return true;
	return request->posted_at && sim_now >= request->posted_at + request->receive_delay_ns &&
	       flow->watch.spent.rnr_naks >= request->receive_after_naks;
}

static bool may_post_receive(const struct flow *flow)
{
	const struct request *request;

	if (flow->receives_posted == flow->receive_count ||
	    flow->receives_posted - flow->receives_completed ==
		    flow->responder->attr.cap.max_recv_wr)
		return false;
	request = flow->receives[flow->receives_posted];
	return !mishap_withholds_receive(flow, request) && receive_is_due(flow, request);
}

static void post_receives(struct flow *flow)
{
	struct dpv_recv_wr wrs[MAX_LIST];
	struct dpv_sge sges[MAX_LIST][MAX_PIECES];
	uint32_t count = 0, most = draw(1, MAX_LIST);

	do {
		struct request *request = flow->receives[flow->receives_posted];

		buffer_place(&request->receive, &flow->responder->arena, false);
		mishap_spoil(flow, &request->receive);
		wrs[count] = (struct dpv_recv_wr){
			.wr_id = WR_ID_RECEIVE | wr_id_of(flow, flow->receives_posted++),
			.next = &wrs[count + 1],
			.sg_list = sges[count],
			.num_sge = buffer_to_sges(&request->receive, sges[count]),
		};
		trace("f%u post the receive for request %u: %u bytes", flow->index, request->index,
		      request->receive.length);
	} while (++count < most && may_post_receive(flow));
	wrs[count - 1].next = NULL;
	MUST(!dpv_post_recv(flow->responder->qp, wrs, NULL));
}

static int poll_cq(struct world *world, struct dpv_cq *cq)
{
	struct dpv_wc wcs[MAX_LIST];
	int most = (int)draw(1, MAX_LIST), count = dpv_poll_cq(cq, most, wcs);

	MUST(count >= 0 && count <= most);
	for (int i = 0; i < count; i++)
		model_complete(world, cq, &wcs[i]);
	return count;
}

static int poll_host(struct world *world, const struct host *host)
{
	int count = poll_cq(world, host->send_cq);

	return host->recv_cq == host->send_cq ? count : count + poll_cq(world, host->recv_cq);
}

/* A pause lets the QP fall idle, so that its timer has to stop and start again. */
static void consider_pause(struct flow *flow)
{
	if (chance(0.03))
		flow->resume_at =
			sim_now + draw_scale(1, 2 * ack_timeout_ns(flow->world->scenario.timeout));
}

void app_step(struct world *world, const struct host *host)
{
	/* Idle steps are long, and skipping a few of them would look like a stall. */
	if (chance(host->poll_rate) || sim_now - trace_latest() > 100 * USEC)
		poll_host(world, host);
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++) {
		mishap_step(flow, host->index);
		if (flow->responder->host == host && may_post_receive(flow)) {
			post_receives(flow);
			world->progress_at = sim_now;
		}
		if (flow->requester->host == host && sim_now >= flow->resume_at &&
		    may_post_send(flow)) {
			post_sends(flow);
			consider_pause(flow);
			world->progress_at = sim_now;
		}
	}
}

void app_drain(struct world *world, const struct host *host)
{
	while (poll_host(world, host))
		continue;
}
