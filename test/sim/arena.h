/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Registered memory, from which buffers are cut with guard bytes around them.
 *
 * Every byte outside a buffer is blank, and is checked to be so whenever it changes hands. Space
 * is reused at once, so that a device which touches a buffer too late harms another message.
 */
#ifndef SIM_ARENA_H
#define SIM_ARENA_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <dpverbs/verbs.h>

enum {
	MAX_PIECES = 5,
	BLANK = 0xa5,
};

struct piece {
	LIST_ENTRY(piece) entry;
	uint8_t *bytes;
	uint32_t length;
	uint32_t key;
};

/* A scatter/gather list. Its shape is drawn first, and it gets memory only while in use. */
struct buffer {
	struct piece pieces[MAX_PIECES];
	uint32_t count;
	uint32_t length;
	bool aligned; /* To eight bytes. */
	bool placed;
};

struct arena {
	LIST_HEAD(, piece) pieces; /* By address. */
	uint8_t *bytes;
	size_t size;
	struct dpv_mr *mr;
};

enum {
	ALL_ACCESS = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_READ |
		     DPV_ACCESS_REMOTE_ATOMIC,
};

/* Cut length bytes into count pieces, some perhaps empty, and count them in the arena's size. */
void buffer_shape(struct buffer *buffer, struct arena *arena, uint32_t length, uint32_t count);

/* Call once every buffer has its shape. */
void arena_open(struct arena *arena, struct dpv_pd *pd);
void arena_close(struct arena *arena);

/* Register it again, on a device that has taken the place of its own. */
void arena_register(struct arena *arena, struct dpv_pd *pd);

/* Give a buffer blank memory, under the arena's L_Key or R_Key. */
void buffer_place(struct buffer *buffer, struct arena *arena, bool remote);
void buffer_release(struct buffer *buffer);

void buffer_fill(const struct buffer *buffer, const uint8_t *data);

/* Copy out length bytes, which it must have. */
void buffer_read(const struct buffer *buffer, uint8_t *data, uint32_t length);

/* Blank it and keep its place, so that a second write shows. */
void buffer_wipe(const struct buffer *buffer);

/* Whether the buffer holds these bytes, and is blank after them. */
bool buffer_holds(const struct buffer *buffer, const uint8_t *data, uint32_t length);

/* The same, but any byte may still be blank, as after a transfer that failed. */
bool buffer_holds_part(const struct buffer *buffer, const uint8_t *data, uint32_t length);

/* Whether the buffer starts with these bytes, whatever follows them. */
bool buffer_starts_with(const struct buffer *buffer, const uint8_t *data, uint32_t length);

/* Returns the number of entries. */
int buffer_to_sges(const struct buffer *buffer, struct dpv_sge sges[MAX_PIECES]);

#endif
