/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/message.h"

#include <ctype.h>
#include <endian.h>
#include <string.h>

/* One list of fields serves both directions, so that the two cannot disagree. */
struct cursor {
	uint8_t *bytes;
	bool packing;
	size_t used;
	bool bad;
};

static void move_bytes(struct cursor *cursor, void *field, size_t size)
{
	if (cursor->packing)
		memcpy(cursor->bytes + cursor->used, field, size);
	else
		memcpy(field, cursor->bytes + cursor->used, size);
	cursor->used += size;
}

static void move_64(struct cursor *cursor, uint64_t *field)
{
	uint64_t wire = htobe64(*field);

	move_bytes(cursor, &wire, sizeof(wire));
	*field = be64toh(wire);
}

static void move_32(struct cursor *cursor, uint32_t *field)
{
	uint32_t wire = htobe32(*field);

	move_bytes(cursor, &wire, sizeof(wire));
	*field = be32toh(wire);
}

static void move_flag(struct cursor *cursor, bool *field)
{
	uint8_t wire = *field;

	move_bytes(cursor, &wire, sizeof(wire));
	cursor->bad |= wire > 1;
	*field = wire;
}

static void move_test(struct cursor *cursor, struct test *test)
{
	move_64(cursor, &test->size);
	move_64(cursor, &test->iterations);
	move_64(cursor, &test->nanoseconds);
	move_32(cursor, &test->kind);
	move_32(cursor, &test->service);
	move_32(cursor, &test->op);
	move_32(cursor, &test->qps);
	move_32(cursor, &test->depth);
	move_32(cursor, &test->mtu);
	move_flag(cursor, &test->lossy);
	move_flag(cursor, &test->both_ways);
	move_flag(cursor, &test->verify);
	move_flag(cursor, &test->srq);
	move_flag(cursor, &test->events);
}

static void move_offer(struct cursor *cursor, struct qp_offer *offer)
{
	move_bytes(cursor, &offer->endpoint.gid, sizeof(offer->endpoint.gid));
	move_32(cursor, &offer->endpoint.qp_num);
	move_32(cursor, &offer->endpoint.psn);
	move_32(cursor, &offer->endpoint.max_dest_rd_atomic);
	move_32(cursor, &offer->rkey);
	move_32(cursor, &offer->selector);
	move_bytes(cursor, &offer->token, sizeof(offer->token));
	move_64(cursor, &offer->address);
	move_bytes(cursor, offer->mac, sizeof(offer->mac));
}

static void move_tally(struct cursor *cursor, struct tally *tally)
{
	move_64(cursor, &tally->messages);
	move_64(cursor, &tally->arrived);
	move_64(cursor, &tally->nanoseconds);
	move_64(cursor, &tally->verified);
	move_64(cursor, &tally->retransmits);
}

/* Another host's text goes to the user's terminal. */
static void move_failure(struct cursor *cursor, char *text)
{
	move_bytes(cursor, text, FAILURE_SIZE);
	text[FAILURE_SIZE - 1] = '\0';
	for (; *text; text++)
		if (iscntrl((unsigned char)*text))
			*text = '?';
}

static void move_message(struct cursor *cursor, struct message *message)
{
	move_32(cursor, &message->type);
	switch (message->type) {
	case MSG_TEST:
		move_test(cursor, &message->test);
		break;
	case MSG_QP:
		move_offer(cursor, &message->qp);
		break;
	case MSG_MARK:
	case MSG_STOP:
		move_64(cursor, &message->posted);
		break;
	case MSG_TALLY:
		move_tally(cursor, &message->tally);
		break;
	case MSG_FAILED:
		move_failure(cursor, message->failure);
		break;
	default:
		cursor->bad = message->type > MSG_FAILED;
	}
}

void message_pack(const struct message *message, struct packed *packed)
{
	struct cursor cursor = { .bytes = packed->bytes, .packing = true };
	struct message copy = *message;

	move_message(&cursor, &copy);
	packed->length = cursor.used;
}

bool message_unpack(const struct packed *packed, struct message *message)
{
	struct packed copy = *packed;
	struct cursor cursor = { .bytes = copy.bytes };

	memset(message, 0, sizeof(*message));
	move_message(&cursor, message);
	return !cursor.bad && cursor.used == packed->length;
}
