/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The user's memory, as ranges with gaps between them. What may not be read holds a secret, which
 * no frame may show. What may not be written is compared. What may be neither is poisoned too.
 */
#ifndef FUZZ_GUARD_H
#define FUZZ_GUARD_H

#include "fuzz.h"

enum { GUARD_GAP = 64 };

enum right { MAY_NOTHING, MAY_READ, MAY_WRITE, MAY_BOTH };

struct range {
	uint8_t *start;
	uint32_t length;
	enum right right;
};

void guard_begin(void);
void guard_end(void);

/* The next range, with a gap on each side. It lasts until guard_end(). */
struct range *guard_carve(uint32_t length, enum right right);

/* Check that the old right was kept to, and change it. */
void guard_grant(struct range *range, enum right right);

/* For a buffer that is no range, but whose old content must not be sent. */
void secret_fill(uint8_t *bytes, size_t length);

/* It finds any 8 bytes of the secret that lie as a payload's words do, and so any 11. */
bool frame_shows_secret(const uint8_t *frame, size_t length);

#endif
