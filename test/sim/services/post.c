/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting. A queue with room, by the model's count, must take what it is given. */
#include <string.h>

#include "services.h"
#include "wire/slot.h"

enum { MAX_LIST = 6, WRONG_TAG = 0x55 };

static void spoil_keys(struct dpv_sge *sges, int count)
{
	for (int i = 0; i < count; i++)
		sges[i].lkey ^= WRONG_TAG;
}

static void post_receive(struct party *party, struct receive *receive)
{
	struct dpv_sge sges[MAX_PIECES];
	struct dpv_recv_wr wr = { .wr_id = receive - party->receives, .sg_list = sges };

	buffer_place(&receive->buffer, &party->arena, false);
	wr.num_sge = buffer_to_sges(&receive->buffer, sges);
	receive->poisoned = party->wants_poison;
	if (receive->poisoned) {
		trace("p%u posts a receive with a wrong L_Key", party->index);
		spoil_keys(sges, wr.num_sge);
		party->wants_poison = false;
		party->poisoned = true;
		note_excuses();
	}
	party->offered++;
	MUST(!(party->srq ? dpv_post_srq_recv(party->srq, &wr, NULL)
			  : dpv_post_recv(party->qp, &wr, NULL)));
}

void party_post_receives(struct party *party)
{
	if (party->down || party->deaf || sim_now < party->refill_at ||
	    (party->qp && party->poisoned && dpv_qp_error(party->qp)))
		return;
	for (uint32_t i = 0; i < party->receive_count; i++)
		if (!party->receives[i].buffer.placed)
			post_receive(party, &party->receives[i]);
}

static void aim(const struct message *message, struct dpv_send_wr *wr)
{
	uint64_t address = (uintptr_t)message->remote.pieces[0].bytes;
	uint32_t rkey = message->remote.pieces[0].key;

	rkey ^= message->flaw == FLAW_RKEY ? WRONG_TAG : 0;
	if (opcode_in(message, PLAIN_OPCODES)) {
		wr->wr.rdma.remote_addr = address;
		wr->wr.rdma.rkey = rkey;
	} else if (message->opcode == DPV_WR_FLUSH) {
		wr->wr.flush.remote_addr = address;
		wr->wr.flush.rkey = rkey;
		wr->wr.flush.length = message->length;
		wr->wr.flush.type = DPV_FLUSH_GLOBAL;
	} else {
		uint64_t value;

		memcpy(&value, message->data, sizeof(value));
		wr->wr.atomic.remote_addr = address + (message->flaw == FLAW_MISALIGNED);
		wr->wr.atomic.rkey = rkey;
		wr->wr.atomic.swap = opcode_in(message, ATOMICS) ? value + message->operand : value;
		wr->wr.atomic.compare_add =
			message->opcode == DPV_WR_ATOMIC_CMP_AND_SWP ? value : message->operand;
	}
}

/* An invalidation follows its bind, unless that is from before a failure. */
static void use_window(struct message *message, struct dpv_send_wr *wr)
{
	struct party *party = message->from;

	if (message->opcode == DPV_WR_LOCAL_INV && message[-1].epoch == message->epoch) {
		wr->invalidate_rkey = message[-1].operand;
		return;
	}
	wr->opcode = message->opcode = DPV_WR_BIND_MW;
	message->mw = dpv_alloc_mw(party->pd, DPV_MW_TYPE_2);
	MUST(message->mw);
	message->operand = DPV_INC_RKEY(dpv_mw_rkey(message->mw));
	wr->wr.bind_mw.mw = message->mw;
	wr->wr.bind_mw.rkey = message->operand;
	wr->wr.bind_mw.bind_info =
		(struct dpv_mw_bind_info){ party->arena.mr, (uintptr_t)party->arena.bytes, 1,
					   DPV_ACCESS_REMOTE_READ, 0 };
}

static uint32_t number_named(const struct message *message)
{
	const struct party *to = message->to;

	if (message->flaw == FLAW_ABSENT)
		return to->number >> QP_SLOT_SHIFT << QP_SLOT_SHIFT | UNUSED_NUMBER;
	return message->flaw == FLAW_FOREIGN ? to->node->stranger : to->number;
}

uint32_t qkey_named(const struct message *message)
{
	bool is_strange = message->flaw == FLAW_FOREIGN || message->flaw == FLAW_QKEY;

	return is_strange ? STRANGER_QKEY : message->to->qkey;
}

static void place_buffers(struct message *message)
{
	struct party *to = message->to;

	buffer_place(&message->local, &message->from->arena, false);
	buffer_place(&message->remote, message->flaw == FLAW_PD ? &to->node->arena : &to->arena,
		     true);
	buffer_fill(opcode_in(message, FETCHES) ? &message->remote : &message->local,
		    message->data);
}

static void build(struct message *message, struct dpv_send_wr *wr, struct dpv_sge *sges)
{
	struct party *party = message->from;

	message->fate = PENDING;
	message->epoch = party->epoch;
	message->source = party->number;
	message->posted_at = sim_now;
	message->first_at = party->pending ? 0 : sim_now;
	message->to->claimed += opcode_in(message, RECEIVED);
	if (++party->pending == party->depth)
		message->flags |= DPV_SEND_SIGNALED;
	place_buffers(message);
	*wr = (struct dpv_send_wr){ .wr_id = message->id,
				    .sg_list = sges,
				    .num_sge = buffer_to_sges(&message->local, sges),
				    .opcode = message->opcode,
				    .send_flags = message->flags,
				    .imm_data = message->id };
	if (message->flaw == FLAW_LKEY)
		spoil_keys(sges, wr->num_sge);
	if (opcode_in(message, LOCALS))
		use_window(message, wr);
	else if (!opcode_in(message, SENDS))
		aim(message, wr);
	if (stage.service->address)
		stage.service->address(message, number_named(message), wr);
	trace("p%u posts m%u to p%u: opcode %d, flags %#x, %u bytes, %s", party->index, message->id,
	      message->to->index, message->opcode, message->flags, message->length,
	      message->flaw ? flaw_types[message->flaw].name : "sound");
}

static bool may_post(const struct party *party)
{
	return party->next < party->end && party->pending < party->depth && !party->down &&
	       sim_now >= stage.lull_until && (!party->send_failed || chance(0.02));
}

void party_post_sends(struct party *party)
{
	struct dpv_sge sges[MAX_LIST][MAX_PIECES];
	struct dpv_send_wr wrs[MAX_LIST];
	uint32_t count = 0, most;

	if (!may_post(party))
		return;
	most = draw(1, MAX_LIST);
	do {
		build(party->next++, &wrs[count], sges[count]);
		if (count)
			wrs[count - 1].next = &wrs[count];
	} while (++count < most && may_post(party));
	note_excuses();
	stage.progress_at = sim_now;
	MUST(!dpv_post_send(party->qp, wrs, NULL));
	for (const struct message *message = party->next - count; message < party->next; message++)
		if (message->flags & DPV_SEND_INLINE)
			buffer_wipe(&message->local);
}
