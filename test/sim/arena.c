/* SPDX-License-Identifier: BSD-3-Clause */
#include "arena.h"

#include <stdlib.h>
#include <string.h>

#include "dice.h"
#include "tally.h"
#include "trace.h"

enum {
	GUARD = 16,
	MAX_SKEW = 63,
};

static uint32_t smaller(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static bool is_blank(const uint8_t *bytes, size_t length)
{
	return !length || (bytes[0] == BLANK && !memcmp(bytes, bytes + 1, length - 1));
}

static uint32_t draw_cut(uint32_t left)
{
	switch (draw(0, 4)) {
	case 0:
		return 0;
	case 1:
		return draw_scale(0, left);
	case 2:
		/* Likely to end where a packet does. */
		return draw(0, left) & ~255U;
	default:
		return draw(0, left);
	}
}

void buffer_shape(struct buffer *buffer, struct arena *arena, uint32_t length, uint32_t count)
{
	*buffer = (struct buffer){ .count = count, .length = length };
	arena->size += length + count * (MAX_SKEW + 2 * GUARD);
	for (uint32_t i = 0; i < count; i++) {
		buffer->pieces[i].length = i == count - 1 ? length : draw_cut(length);
		length -= buffer->pieces[i].length;
	}
}

void arena_register(struct arena *arena, struct dpv_pd *pd)
{
	arena->mr = dpv_reg_mr(pd, arena->bytes, arena->size,
			       ALL_ACCESS | DPV_ACCESS_MW_BIND | DPV_ACCESS_FLUSH_GLOBAL);
	EXPECT(arena->mr, "dpv_reg_mr: %s", dpv_last_error());
}

void arena_open(struct arena *arena, struct dpv_pd *pd)
{
	arena->size += GUARD;
	arena->bytes = sim_alloc(arena->size, 1);
	memset(arena->bytes, BLANK, arena->size);
	arena_register(arena, pd);
}

void arena_close(struct arena *arena)
{
	EXPECT(!arena->mr || !dpv_dereg_mr(arena->mr), "dpv_dereg_mr: %s", dpv_last_error());
	EXPECT(is_blank(arena->bytes, arena->size), "a byte outside every buffer has changed");
	free(arena->bytes);
}

/* First fit. The arena has room for all its buffers at once, so there is always a place. */
static void place_piece(struct piece *piece, struct arena *arena, bool aligned)
{
	size_t skew = draw(0, MAX_SKEW - 7), at = GUARD;
	struct piece *before = NULL, *next = LIST_FIRST(&arena->pieces);

	for (;; before = next, next = LIST_NEXT(next, entry)) {
		at = aligned ? (at + skew + 7) & ~(size_t)7 : at + skew;
		if (!next || arena->bytes + at + piece->length + GUARD <= next->bytes)
			break;
		at = next->bytes - arena->bytes + next->length + GUARD;
	}
	EXPECT(at + piece->length + GUARD <= arena->size, "an arena is full");
	piece->bytes = arena->bytes + at;
	if (before)
		LIST_INSERT_AFTER(before, piece, entry);
	else
		LIST_INSERT_HEAD(&arena->pieces, piece, entry);
	EXPECT(is_blank(piece->bytes, piece->length), "a buffer was written after its completion");
}

void buffer_place(struct buffer *buffer, struct arena *arena, bool remote)
{
	buffer->placed = true;
	for (uint32_t i = 0; i < buffer->count; i++) {
		struct piece *piece = &buffer->pieces[i];

		/* An empty piece keeps a null address and key, which nothing may look at. */
		if (!piece->length) {
			tally("empty piece");
			continue;
		}
		place_piece(piece, arena, buffer->aligned);
		piece->key = remote ? dpv_mr_rkey(arena->mr) : dpv_mr_lkey(arena->mr);
	}
}

void buffer_release(struct buffer *buffer)
{
	buffer->placed = false;
	for (uint32_t i = 0; i < buffer->count; i++) {
		struct piece *piece = &buffer->pieces[i];

		if (!piece->length)
			continue;
		EXPECT(is_blank(piece->bytes - GUARD, GUARD) &&
			       is_blank(piece->bytes + piece->length, GUARD),
		       "a guard byte has changed");
		memset(piece->bytes, BLANK, piece->length);
		LIST_REMOVE(piece, entry);
	}
}

void buffer_fill(const struct buffer *buffer, const uint8_t *data)
{
	for (uint32_t i = 0; i < buffer->count; data += buffer->pieces[i++].length)
		if (buffer->pieces[i].length)
			memcpy(buffer->pieces[i].bytes, data, buffer->pieces[i].length);
}

void buffer_read(const struct buffer *buffer, uint8_t *data, uint32_t length)
{
	for (uint32_t i = 0; i < buffer->count; i++) {
		uint32_t used = smaller(buffer->pieces[i].length, length);

		if (used)
			memcpy(data, buffer->pieces[i].bytes, used);
		data += used;
		length -= used;
	}
	EXPECT(!length, "a buffer is shorter than its completion says");
}

void buffer_wipe(const struct buffer *buffer)
{
	for (uint32_t i = 0; i < buffer->count; i++)
		if (buffer->pieces[i].length)
			memset(buffer->pieces[i].bytes, BLANK, buffer->pieces[i].length);
}

static bool matches(const uint8_t *bytes, const uint8_t *data, uint32_t length, bool or_blank)
{
	if (!memcmp(bytes, data, length))
		return true;
	if (!or_blank)
		return false;
	if (is_blank(bytes, length))
		return true;
	for (uint32_t i = 0; i < length; i++)
		if (bytes[i] != data[i] && bytes[i] != BLANK)
			return false;
	return true;
}

static bool holds(const struct buffer *buffer, const uint8_t *data, uint32_t length, bool or_blank)
{
	for (uint32_t i = 0; i < buffer->count; i++) {
		const struct piece *piece = &buffer->pieces[i];
		uint32_t used = smaller(piece->length, length);

		if (!piece->length)
			continue;
		if (!matches(piece->bytes, data, used, or_blank) ||
		    !is_blank(piece->bytes + used, piece->length - used))
			return false;
		data += used;
		length -= used;
	}
	return or_blank || !length;
}

bool buffer_holds(const struct buffer *buffer, const uint8_t *data, uint32_t length)
{
	return holds(buffer, data, length, false);
}

bool buffer_holds_part(const struct buffer *buffer, const uint8_t *data, uint32_t length)
{
	return holds(buffer, data, length, true);
}

bool buffer_starts_with(const struct buffer *buffer, const uint8_t *data, uint32_t length)
{
	for (uint32_t i = 0; i < buffer->count; i++) {
		uint32_t used = smaller(buffer->pieces[i].length, length);

		if (used && !matches(buffer->pieces[i].bytes, data, used, false))
			return false;
		data += used;
		length -= used;
	}
	return !length;
}

int buffer_to_sges(const struct buffer *buffer, struct dpv_sge sges[MAX_PIECES])
{
	for (uint32_t i = 0; i < buffer->count; i++) {
		const struct piece *piece = &buffer->pieces[i];

		sges[i] = (struct dpv_sge){ (uintptr_t)piece->bytes, piece->length, piece->key };
	}
	return (int)buffer->count;
}
