/* SPDX-License-Identifier: BSD-3-Clause */
/* What a talk posts. Whatever changes the peer's memory is followed by a READ of it. */
#include <string.h>

#include "talk.h"

/* How many requests each end makes on a reliable service, and the answers awaited on others. */
enum { REQUESTS = 120, ANSWERS = 40 };
/* A READ takes in this much on each side of a change, to find bytes that strayed. */
enum { MARGIN = 64 };

#define NUDGE_SECONDS 0.005

struct request {
	struct dpv_send_wr wr;
	struct dpv_sge sge;
};

static uint32_t min(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static bool is_reliable(const struct talk *talk)
{
	return services[talk->ours.service].is_reliable;
}

/* Short ones are as likely as long ones. */
static uint32_t draw_length(struct talk *talk, uint32_t least, uint32_t most)
{
	return least + prng_below(&talk->dice, ((most - least) >> prng_below(&talk->dice, 8)) + 1);
}

static bool is_possible(const struct talk *talk, enum dpv_wr_opcode opcode)
{
	if (opcode == DPV_WR_BIND_MW || opcode == DPV_WR_LOCAL_INV)
		return talk->mw &&
		       talk->window == (opcode == DPV_WR_BIND_MW ? WINDOW_FREE : WINDOW_BOUND);
	if (opcode == DPV_WR_RDMA_WRITE_WITH_IMM && talk->written > (LANES - 1) * LANE_BYTES)
		return false;
	return services[talk->ours.service].opcodes >> opcode & 1;
}

static enum dpv_wr_opcode draw_opcode(struct talk *talk)
{
	enum dpv_wr_opcode opcode;

	do
		opcode = prng_below(&talk->dice, DPV_WR_ATOMIC_WRITE + 1);
	while (!is_possible(talk, opcode));
	return opcode;
}

static void put_ether_header(const struct talk *talk, uint8_t *frame)
{
	/* On the host link, our own MAC stands for every process. */
	bool is_on_host = !strcmp(talk->site->port.driver, "host");

	memcpy(frame, is_on_host ? talk->ours.mac : talk->theirs.mac, sizeof(talk->ours.mac));
	memcpy(frame + sizeof(talk->theirs.mac), talk->ours.mac, sizeof(talk->ours.mac));
	frame[ETHER_HEADER - 2] = ethertype_of(talk, !talk->is_hub) >> 8;
	frame[ETHER_HEADER - 1] = ethertype_of(talk, !talk->is_hub);
}

static void make_message(struct talk *talk, uint32_t index, struct request *request)
{
	uint32_t header = talk->ours.service == RAW_ETHERTYPE ? ETHER_HEADER : 0;
	uint32_t most = talk->tether ? DPV_MTU_BYTES(talk->site->port.active_mtu) : LANE_BYTES;
	const struct message message = {
		.seed = prng_next(&talk->dice),
		.length = draw_length(talk, sizeof(message), most),
		.sequence = talk->lanes[index].sent++,
		.lent_key = talk->window == WINDOW_BOUND ? dpv_mw_rkey(talk->mw) : 0,
		.lane = index,
		.is_from_hub = talk->is_hub,
		.is_last = talk->has_said_last,
	};

	if (header)
		put_ether_header(talk, talk->arena->scratch[index]);
	message_write(talk->arena->scratch[index] + header, &message);
	request->sge.length = header + message.length;
	request->wr.imm_data = message.sequence;
	if (message.lent_key)
		talk->window = WINDOW_AWAY;
	if (talk->borrowed_key) {
		request->wr.opcode = DPV_WR_SEND_WITH_INV;
		request->wr.invalidate_rkey = talk->borrowed_key;
		talk->borrowed_key = 0;
	}
}

/* UC cannot read it back. So it writes a message, where nothing else will ever land. */
static void make_unreliable_write(struct talk *talk, uint32_t index, struct request *request)
{
	make_message(talk, index, request);
	request->wr.imm_data = talk->written;
	request->wr.wr.rdma.remote_addr = talk->theirs.addr + talk->written;
	request->wr.wr.rdma.rkey = talk->theirs.rkey;
	talk->written += request->sge.length;
}

static uint64_t remote_addr(const struct talk *talk, uint32_t index)
{
	return talk->theirs.addr + (uint64_t)index * LANE_BYTES + talk->lanes[index].offset;
}

static void make_transfer(struct talk *talk, uint32_t index, struct request *request)
{
	struct lane *lane = &talk->lanes[index];

	if (lane->owes_read) {
		lane->offset -= min(lane->offset, MARGIN);
		lane->length = min(lane->length + 2 * MARGIN, LANE_BYTES - lane->offset);
	} else {
		lane->length = draw_length(talk, 0, LANE_BYTES);
		lane->offset = prng_below(&talk->dice, LANE_BYTES - lane->length + 1);
	}
	lane->owes_read = request->wr.opcode != DPV_WR_RDMA_READ;
	/* For a READ, the pattern shows whatever it fails to fill. */
	pattern_fill(talk->arena->scratch[index], lane->length, prng_next(&talk->dice));
	if (lane->owes_read)
		memcpy(talk->arena->shadow[index] + lane->offset, talk->arena->scratch[index],
		       lane->length);
	request->sge.length = lane->length;
	request->wr.wr.rdma.remote_addr = remote_addr(talk, index);
	request->wr.wr.rdma.rkey = talk->theirs.rkey;
}

static void make_atomic(struct talk *talk, uint32_t index, struct request *request)
{
	struct dpv_send_wr *wr = &request->wr;
	struct lane *lane = &talk->lanes[index];
	uint64_t value = prng_next(&talk->dice);

	lane->length = request->sge.length = sizeof(value);
	lane->offset = prng_below(&talk->dice, LANE_BYTES / sizeof(value)) * sizeof(value);
	lane->owes_read = true;
	memcpy(&lane->original, talk->arena->shadow[index] + lane->offset, sizeof(value));
	wr->num_sge = wr->opcode != DPV_WR_ATOMIC_WRITE;
	wr->wr.atomic.remote_addr = remote_addr(talk, index);
	wr->wr.atomic.rkey = talk->theirs.rkey;
	wr->wr.atomic.swap = value;
	wr->wr.atomic.compare_add =
		wr->opcode == DPV_WR_ATOMIC_CMP_AND_SWP ? lane->original : value - lane->original;
	memcpy(talk->arena->shadow[index] + lane->offset, &value, sizeof(value));
}

static void make_flush(const struct talk *talk, uint32_t index, struct dpv_send_wr *wr)
{
	wr->num_sge = 0;
	wr->wr.flush.remote_addr = remote_addr(talk, index);
	wr->wr.flush.rkey = talk->theirs.rkey;
	wr->wr.flush.length = talk->lanes[index].length;
	wr->wr.flush.type = DPV_FLUSH_GLOBAL;
}

static void make_window_request(struct talk *talk, struct dpv_send_wr *wr)
{
	talk->window = WINDOW_AWAY;
	wr->num_sge = 0;
	wr->invalidate_rkey = dpv_mw_rkey(talk->mw);
	wr->wr.bind_mw.mw = talk->mw;
	wr->wr.bind_mw.rkey = DPV_INC_RKEY(dpv_mw_rkey(talk->mw));
	wr->wr.bind_mw.bind_info =
		(struct dpv_mw_bind_info){ .mr = talk->mr,
					   .addr = talk->ours.addr,
					   .length = LANE_BYTES,
					   .mw_access_flags = DPV_ACCESS_REMOTE_READ };
}

static void address(const struct talk *talk, struct dpv_send_wr *wr)
{
	if (talk->ah) {
		wr->wr.ud.ah = talk->ah;
		wr->wr.ud.remote_qpn =
			talk->ours.service == MULTICAST ? DPV_MULTICAST_QPN : talk->theirs.number;
		wr->wr.ud.remote_qkey = talk->theirs.qkey;
	} else if (talk->eec) {
		wr->wr.rd.eec_num = dpv_eec_num(talk->eec);
		wr->wr.rd.remote_qpn = talk->theirs.number;
		wr->wr.rd.remote_qkey = talk->theirs.qkey;
	} else {
		wr->wr.xrc.remote_srqn = talk->theirs.number;
	}
}

static void post(struct talk *talk, uint32_t index, enum dpv_wr_opcode opcode)
{
	struct request request = {
		.wr = { .wr_id = index, .sg_list = &request.sge, .num_sge = 1, .opcode = opcode },
		.sge = { (uintptr_t)talk->arena->scratch[index], 0, dpv_mr_lkey(talk->mr) },
	};

	if (opcode == DPV_WR_SEND || opcode == DPV_WR_SEND_WITH_IMM)
		make_message(talk, index, &request);
	else if (!is_reliable(talk))
		make_unreliable_write(talk, index, &request);
	else if (opcode <= DPV_WR_RDMA_READ)
		make_transfer(talk, index, &request);
	else if (opcode == DPV_WR_BIND_MW || opcode == DPV_WR_LOCAL_INV)
		make_window_request(talk, &request.wr);
	else if (opcode == DPV_WR_FLUSH)
		make_flush(talk, index, &request.wr);
	else
		make_atomic(talk, index, &request);
	address(talk, &request.wr);
	MUST(!dpv_post_send(talk->qp, &request.wr, NULL));
	talk->lanes[index].opcode = opcode;
	talk->lanes[index].is_busy = true;
	talk->requests++;
}

static bool is_quiet(const struct talk *talk)
{
	for (uint32_t i = 0; i < LANES; i++)
		if (talk->lanes[i].is_busy || talk->lanes[i].owes_read)
			return false;
	return true;
}

static void post_reliably(struct talk *talk)
{
	for (uint32_t i = 0; i < LANES; i++) {
		if (talk->lanes[i].is_busy)
			continue;
		if (talk->lanes[i].owes_read)
			post(talk, i, DPV_WR_RDMA_READ);
		else if (talk->requests < REQUESTS)
			post(talk, i, draw_opcode(talk));
	}
	if (is_quiet(talk) && !talk->has_said_last) {
		talk->has_said_last = true;
		post(talk, 0, DPV_WR_SEND);
	}
}

/* Each message draws one in return. The visitor makes up for those that are lost. */
static void post_unreliably(struct talk *talk)
{
	if (!talk->is_hub && seconds() > talk->nudge_at) {
		talk->nudge_at = seconds() + NUDGE_SECONDS;
		talk->credit = LANES;
	}
	for (uint32_t i = 0; i < LANES && talk->credit; i++) {
		if (!talk->lanes[i].is_busy) {
			talk->credit--;
			post(talk, i, draw_opcode(talk));
		}
	}
}

void talk_post(struct talk *talk)
{
	if (talk->has_started && !talk->srq)
		(is_reliable(talk) ? post_reliably : post_unreliably)(talk);
}

void talk_post_receive(struct talk *talk, uint32_t index)
{
	struct dpv_sge sge = { (uintptr_t)talk->arena->receives[index],
			       sizeof(talk->arena->receives[index]), dpv_mr_lkey(talk->mr) };
	struct dpv_recv_wr wr = { .wr_id = FIRST_RECEIVE + index, .sg_list = &sge, .num_sge = 1 };

	MUST(!(talk->srq ? dpv_post_srq_recv(talk->srq, &wr, NULL)
			 : dpv_post_recv(talk->qp, &wr, NULL)));
}

bool talk_is_over(const struct talk *talk)
{
	if (!is_reliable(talk))
		return talk->heard >= ANSWERS;
	return talk->has_said_last && is_quiet(talk) &&
	       (talk->has_heard_last || talk->ours.service == XRC);
}
