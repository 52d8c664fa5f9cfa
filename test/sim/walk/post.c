/* SPDX-License-Identifier: BSD-3-Clause */
/* Draws work requests and posts them. */
#include <string.h>

#include "walk.h"

static void place(struct buffer *buffer, struct node *node, uint32_t length, uint32_t pieces,
		  bool aligned)
{
	struct arena sized_already = { 0 };

	buffer_shape(buffer, &sized_already, length, pieces);
	buffer->aligned = aligned;
	buffer_place(buffer, &node->arena, false);
}

void station_post_receive(struct walk *walk, struct station *station)
{
	struct pool *pool = station->pool;
	uint32_t room = station->type == DPV_QPT_UD && pool == &station->own
				? GRH_BYTES + walk->mtu
				: MAX_PACKETS * walk->mtu;
	struct dpv_sge sges[MAX_PIECES];
	struct dpv_recv_wr wr = { .sg_list = sges };
	struct receive *receive;

	if (pool->outstanding == pool->depth || station->state == DPV_QPS_RESET)
		return;
	if (pool == &station->own && !is_reliable(station) && chance(0.1))
		room = draw(GRH_BYTES, room);
	receive = sim_alloc(1, sizeof(*receive));
	receive->id = wr.wr_id = RECEIVE_ID | walk->receive_count++;
	place(&receive->buffer, station->node, room, draw(1, MAX_PIECES), false);
	wr.num_sge = buffer_to_sges(&receive->buffer, sges);
	STAILQ_INSERT_TAIL(&pool->posted, receive, entry);
	pool->outstanding++;
	trace("q%u posts receive %u of %u bytes", station->index, (uint32_t)wr.wr_id, room);
	if (pool == &station->own)
		MUST(!dpv_post_recv(station->qp, &wr, NULL));
	else
		MUST(!dpv_post_srq_recv(station->node->srq, &wr, NULL));
}

static enum dpv_wr_opcode draw_opcode(const struct station *station)
{
	static const enum dpv_wr_opcode opcodes[] = {
		DPV_WR_SEND,         DPV_WR_SEND_WITH_IMM,
		DPV_WR_RDMA_WRITE,   DPV_WR_RDMA_WRITE_WITH_IMM,
		DPV_WR_ATOMIC_WRITE, DPV_WR_FLUSH,
	};
	const struct station *peer = station->peer;

	if (station->type == DPV_QPT_UD)
		return opcodes[draw(0, 1)];
	if (station->window == WINDOW_FRESH && chance(0.2))
		return DPV_WR_BIND_MW;
	if (station->window == WINDOW_BOUND && !station->window_used && chance(0.1))
		return DPV_WR_LOCAL_INV;
	if (!is_reliable(station))
		return opcodes[draw(0, 3)];
	if (peer->window == WINDOW_BOUND && !peer->window_doomed && chance(0.05))
		return DPV_WR_SEND_WITH_INV;
	return PICK(opcodes);
}

static uint32_t draw_length(const struct walk *walk, const struct station *station)
{
	uint32_t packets = station->type == DPV_QPT_UD ? 1 : MAX_PACKETS;

	if (chance(0.2))
		return draw(0, packets) * walk->mtu;
	return chance(0.3) ? draw_scale(0, walk->mtu) : draw(0, packets * walk->mtu);
}

static uint32_t draw_rkey(struct walk *walk, struct station *target)
{
	const struct station *other = &walk->stations[draw(0, walk->station_count - 1)];
	uint32_t leased = chance(0.3) ? lease_draw_key(walk, target) : 0;

	if (leased)
		return leased;
	if (other != target && other->node == target->node && other->window == WINDOW_BOUND &&
	    chance(0.1)) {
		tally("window of another QP");
		return other->window_key;
	}
	if ((target->window == WINDOW_BOUND && chance(0.3)) ||
	    (target->window == WINDOW_DEAD && chance(0.1))) {
		target->window_used = true;
		return target->window_key;
	}
	return dpv_mr_rkey(chance(0.5) ? target->mr : target->node->mr);
}

static void address_to_group(struct message *message)
{
	message->to = NULL;
	message->destination = FIRST_GROUP + draw(0, GROUPS - 1);
	message->dest_qp = DPV_MULTICAST_QPN;
	message->qkey = FIRST_QKEY + (chance(0.6) ? 0 : draw(1, 2));
}

static void address_to_qp(struct walk *walk, struct message *message)
{
	do
		message->to = &walk->stations[draw(0, walk->station_count - 1)];
	while (message->to->type != DPV_QPT_UD);
	message->destination = message->to->node->index;
	message->dest_qp = dpv_qp_num(message->to->qp);
	message->qkey = chance(0.2) ? FIRST_QKEY : message->to->qkey;
}

static void address_datagram(struct walk *walk, struct message *message, struct dpv_send_wr *wr)
{
	if (walk->has_groups && chance(0.5))
		address_to_group(message);
	else
		address_to_qp(walk, message);
	wr->wr.ud.ah = message->from->node->handles[message->destination];
	wr->wr.ud.remote_qpn = message->dest_qp;
	wr->wr.ud.remote_qkey = message->qkey;
}

static void draw_data(struct message *message, uint32_t length)
{
	message->length = length;
	message->data = sim_alloc(length, 1);
	draw_bytes(message->data, length);
}

static void prepare_push(struct walk *walk, struct message *message, struct dpv_send_wr *wr)
{
	struct station *to = message->to;

	draw_data(message, draw_length(walk, message->from));
	message->packets = message->length ? (message->length - 1) / walk->mtu + 1 : 1;
	message->with_imm =
		wr->opcode == DPV_WR_SEND_WITH_IMM || wr->opcode == DPV_WR_RDMA_WRITE_WITH_IMM;
	message->imm = wr->imm_data = draw_word();
	place(&message->local, message->from->node, message->length, draw(1, MAX_PIECES), false);
	buffer_fill(&message->local, message->data);
	wr->num_sge = buffer_to_sges(&message->local, wr->sg_list);
	if (message->length <= MAX_INLINE && chance(0.5)) {
		wr->send_flags |= DPV_SEND_INLINE;
	} else if (message->length && chance(walk->mistake_rate)) {
		message->bad_lkey = true;
		for (int i = 0; i < wr->num_sge; i++)
			wr->sg_list[i].lkey = 0;
	} else if (message->length && chance(0.2)) {
		message->borrows_lkey = true;
		for (int i = 0; i < wr->num_sge; i++)
			wr->sg_list[i].lkey = dpv_mr_lkey(message->from->mr);
	}
	if (wr->opcode == DPV_WR_SEND_WITH_INV) {
		message->rkey = wr->invalidate_rkey = to->window_key;
		to->window_used = to->window_doomed = true;
	} else if (wr->opcode <= DPV_WR_RDMA_WRITE_WITH_IMM) {
		message->kind = KIND_WRITE;
		place(&message->remote, to->node, message->length, 1, false);
		message->rkey = wr->wr.rdma.rkey = draw_rkey(walk, to);
		wr->wr.rdma.remote_addr = (uintptr_t)message->remote.pieces[0].bytes;
	}
}

/* ATOMIC WRITE and FLUSH, each on eight bytes of its own. */
static void prepare_word(struct message *message, struct dpv_send_wr *wr)
{
	uintptr_t address;

	draw_data(message, sizeof(uint64_t));
	message->packets = 1;
	message->rkey = dpv_mr_rkey(message->to->node->mr);
	place(&message->remote, message->to->node, message->length, 1, true);
	address = (uintptr_t)message->remote.pieces[0].bytes;
	if (wr->opcode == DPV_WR_FLUSH) {
		message->kind = KIND_FLUSH;
		wr->wr.flush.remote_addr = address;
		wr->wr.flush.rkey = message->rkey;
		wr->wr.flush.length = message->length;
		wr->wr.flush.type = DPV_FLUSH_GLOBAL;
		return;
	}
	message->kind = KIND_ATOMIC_WRITE;
	wr->wr.atomic.remote_addr = address;
	wr->wr.atomic.rkey = message->rkey;
	memcpy(&wr->wr.atomic.swap, message->data, message->length);
}

static void prepare_window(const struct walk *walk, struct station *station, struct dpv_send_wr *wr)
{
	const struct node *node = station->node;

	station->window = WINDOW_CHANGING;
	wr->send_flags |= DPV_SEND_SIGNALED;
	if (wr->opcode == DPV_WR_LOCAL_INV) {
		wr->invalidate_rkey = station->window_key;
		return;
	}
	station->window_key = (dpv_mw_rkey(station->mw) & ~0xffU) | (walk->message_count & 0xff);
	station->window_used = station->window_doomed = false;
	wr->wr.bind_mw.mw = station->mw;
	wr->wr.bind_mw.rkey = station->window_key;
	wr->wr.bind_mw.bind_info = (struct dpv_mw_bind_info){
		.mr = node->mr,
		.addr = (uintptr_t)node->arena.bytes,
		.length = node->arena.size,
		.mw_access_flags = DPV_ACCESS_REMOTE_WRITE,
	};
}

static bool has_room(const struct walk *walk, const struct station *station)
{
	return station->state != DPV_QPS_RESET &&
	       station->sends_outstanding < station->send_depth &&
	       walk->message_count < MAX_MESSAGES;
}

static struct message *add_message(struct walk *walk, struct station *station,
				   enum dpv_wr_opcode opcode)
{
	struct message *message = &walk->messages[walk->message_count];

	*message = (struct message){
		.id = walk->message_count++,
		.from = station,
		.to = station->peer,
		.destination = station->peer->node->index,
		.opcode = opcode,
		.source_qp = dpv_qp_num(station->qp),
		.dest_qp = station->dest_qp,
		.psn = station->next_psn,
		.held = station->state == DPV_QPS_SQD,
	};
	STAILQ_INSERT_TAIL(&station->sends, message, entry);
	station->sends_outstanding++;
	return message;
}

static void prepare(struct walk *walk, struct station *station, struct dpv_send_wr *wr)
{
	struct message *message = add_message(walk, station, draw_opcode(station));

	wr->wr_id = message->id;
	wr->opcode = message->opcode;
	/* Only a completion shows that a full queue has room again. */
	if (station->sends_outstanding == station->send_depth || chance(0.6))
		wr->send_flags = DPV_SEND_SIGNALED;
	if (wr->opcode == DPV_WR_BIND_MW || wr->opcode == DPV_WR_LOCAL_INV)
		prepare_window(walk, station, wr);
	else if (wr->opcode == DPV_WR_FLUSH || wr->opcode == DPV_WR_ATOMIC_WRITE)
		prepare_word(message, wr);
	else
		prepare_push(walk, message, wr);
	if (station->type == DPV_QPT_UD)
		address_datagram(walk, message, wr);
	message->signalled = wr->send_flags & DPV_SEND_SIGNALED;
	station->next_psn = (station->next_psn + message->packets) % PSN_SPACE;
	trace("q%u posts m%u: opcode %d, flags %#x, %u bytes, PSN %u, for %s%u%s", station->index,
	      message->id, wr->opcode, wr->send_flags, message->length, message->psn,
	      message->to ? "q" : "group ",
	      message->to ? message->to->index : message->destination - FIRST_GROUP,
	      message->bad_lkey ? ", bad L_Key" : "");
}

void station_post_sends(struct walk *walk, struct station *station)
{
	struct dpv_send_wr wrs[MAX_DEPTH];
	struct dpv_sge sges[MAX_DEPTH][MAX_PIECES];
	uint32_t wanted = draw_scale(1, MAX_DEPTH), count = 0;

	while (count < wanted && has_room(walk, station)) {
		wrs[count] = (struct dpv_send_wr){ .sg_list = sges[count] };
		prepare(walk, station, &wrs[count]);
		if (count)
			wrs[count - 1].next = &wrs[count];
		count++;
	}
	if (count)
		MUST(!dpv_post_send(station->qp, wrs, NULL));
}

void station_post_bind(struct walk *walk, struct station *station)
{
	struct message *message;

	if (station->type == DPV_QPT_UD || !has_room(walk, station) ||
	    !lease_can_change(walk, station))
		return;
	message = add_message(walk, station, DPV_WR_BIND_MW);
	message->signalled = message->binds_lease = true;
	trace("q%u posts m%u: a type 1 bind", station->index, message->id);
	lease_bind(station, message->id);
}
