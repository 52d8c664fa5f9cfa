/* SPDX-License-Identifier: BSD-3-Clause */
/* Every message of a run is drawn before it starts. */
#include <string.h>

#include "services.h"

enum { MAX_MESSAGES = 160, REMOTES = (uint32_t)ALL_OPCODES & ~LOCALS };

const struct flaw_type flaw_types[FLAWS] = {
	[FLAW_QKEY] = { "wrong Q_Key", REMOTES, DPV_WC_REM_INV_RD_REQ_ERR },
	[FLAW_ABSENT] = { "absent receiver", REMOTES, DPV_WC_REM_INV_RD_REQ_ERR },
	[FLAW_FOREIGN] = { "foreign receiver", REMOTES, DPV_WC_REM_INV_RD_REQ_ERR },
	[FLAW_RKEY] = { "wrong R_Key", STORES | FETCHES, DPV_WC_REM_ACCESS_ERR },
	[FLAW_PD] = { "R_Key of another PD", STORES | FETCHES, DPV_WC_REM_ACCESS_ERR },
	[FLAW_LONG] = { "receive too short", SENDS, DPV_WC_REM_INV_REQ_ERR },
	[FLAW_LKEY] = { "wrong L_Key", SENDS | WRITES | FETCHES, DPV_WC_LOC_PROT_ERR },
	[FLAW_MISALIGNED] = { "misaligned atomic", ATOMICS, DPV_WC_REM_INV_REQ_ERR },
	[FLAW_CONTEXT] = { "absent context", REMOTES, DPV_WC_INV_EECN_ERR },
};

static enum dpv_wr_opcode draw_opcode(const struct message *message)
{
	if (message > message->from->messages && message[-1].opcode == DPV_WR_BIND_MW)
		return DPV_WR_LOCAL_INV;
	return draw_bit(chance(0.5) ? PLAIN_OPCODES
				    : stage.service->opcodes & ~BIT(DPV_WR_LOCAL_INV));
}

static enum flaw draw_flaw(const struct message *message, double rate)
{
	enum flaw flaw;

	if (!stage.service->flaws || !chance(rate))
		return FLAW_NONE;
	flaw = draw_bit(stage.service->flaws);
	if (flaw == FLAW_LONG && stage.service->datagrams && message->to->room == stage.mtu)
		return FLAW_NONE;
	return opcode_in(message, flaw_types[flaw].opcodes) ? flaw : FLAW_NONE;
}

static uint32_t draw_length(const struct message *message)
{
	uint32_t room = message->to->room;
	/* A SEND with no immediate names itself in its first bytes. An empty range has no key. */
	uint32_t least = message->opcode == DPV_WR_SEND || message->flaw ? sizeof(message->id) : 0;

	if (opcode_in(message, LOCALS))
		return 0;
	if (!opcode_in(message, PLAIN_OPCODES))
		return sizeof(uint64_t);
	if (message->flaw == FLAW_LONG)
		return draw(room + 1, stage.service->datagrams ? stage.mtu : room + 2 * stage.mtu);
	if (opcode_in(message, SENDS))
		return chance(0.1) ? room : (chance(0.5) ? draw : draw_scale)(least, room);
	/* At the smallest MTU, this is longer than any window. */
	if (chance(0.02))
		return draw(MAX_LENGTH / 2, MAX_LENGTH);
	if (chance(0.2))
		return draw(1, 4) * stage.mtu + draw(0, 8) - 5;
	return draw_scale(least, 8 * stage.mtu);
}

static void draw_data(struct message *message)
{
	uint8_t *data = sim_alloc(message->length, 1);

	draw_bytes(data, message->length);
	for (uint8_t *at = data; (at = memchr(at, BLANK, data + message->length - at));)
		*at = 0;
	if (opcode_in(message, SENDS) && message->length >= sizeof(message->id))
		memcpy(data, &message->id, sizeof(message->id));
	message->data = data;
	message->operand = draw_word() | 1;
}

static void shape_buffers(struct message *message)
{
	struct party *to = message->to;

	if (opcode_in(message, SENDS | WRITES | FETCHES))
		buffer_shape(&message->local, &message->from->arena, message->length,
			     draw(1, MAX_PIECES));
	if (opcode_in(message, SENDS | LOCALS))
		return;
	buffer_shape(&message->remote, message->flaw == FLAW_PD ? &to->node->arena : &to->arena,
		     message->length, 1);
	message->remote.aligned = !opcode_in(message, PLAIN_OPCODES);
}

static void draw_message(struct message *message, double flaw_rate, double signal_rate)
{
	/* Runs to one receiver fill its windows. */
	if (message > message->from->messages && chance(0.4)) {
		message->to = message[-1].to;
		message->line = message[-1].line;
	} else {
		do
			message->to = &stage.parties[draw(0, stage.party_count - 1)];
		while (!message->to->receive_count || !stage.service->route(message));
	}
	message->opcode = draw_opcode(message);
	message->flaw = draw_flaw(message, flaw_rate);
	message->length = draw_length(message);
	if (stage.service->datagrams || message + 1 == message->from->end || chance(signal_rate))
		message->flags |= DPV_SEND_SIGNALED;
	if (!stage.service->datagrams && chance(0.05))
		message->flags |= DPV_SEND_FENCE;
	if (opcode_in(message, SENDS | WRITES) && message->length <= 64 &&
	    message->flaw != FLAW_LKEY && chance(0.5))
		message->flags |= DPV_SEND_INLINE;
	draw_data(message);
	shape_buffers(message);
}

void plan_messages(void)
{
	double flaw_rate = chance(0.5) ? draw_rate(0.3) : 0;
	uint32_t senders = 0;

	_Static_assert((int)MAX_MESSAGES <= BLANK, "an id must have no blank byte");
	stage.messages = sim_alloc(MAX_MESSAGES, sizeof(*stage.messages));
	FOR_EACH_PARTY(party)
		senders += party->depth > 0;
	FOR_EACH_PARTY(party) {
		uint32_t count = party->depth && senders ? draw(1, MAX_MESSAGES / senders) : 0;
		double signal_rate = chance(0.6) ? 1 : 0.4;

		party->messages = stage.messages + stage.message_count;
		party->oldest = party->next = party->messages;
		party->end = party->messages + count;
		for (struct message *message = party->messages; message < party->end; message++) {
			message->id = stage.message_count++;
			message->from = party;
			draw_message(message, flaw_rate, signal_rate);
		}
	}
}
