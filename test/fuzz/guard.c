/* SPDX-License-Identifier: BSD-3-Clause */
#include "guard.h"

#include <string.h>

#include <sanitizer/asan_interface.h>

enum { ARENA = 256 * 1024, MAX_RANGES = 64, WORD = sizeof(uint64_t) };

/* The low bits of each byte are its place in the word. */
#define SECRET UINT64_C(0xc79e5dec3bba79d8)

static uint8_t arena[ARENA] __rte_aligned(GUARD_GAP);
static uint8_t secret[ARENA], plain[ARENA];
static struct range ranges[MAX_RANGES];
static uint32_t range_count, used;

static const uint8_t *content_of(const struct range *range)
{
	return (range->right & MAY_READ ? plain : secret) + (range->start - arena);
}

static void arm(const struct range *range)
{
	memcpy(range->start, content_of(range), range->length);
	if (range->right == MAY_NOTHING)
		__asan_poison_memory_region(range->start, range->length);
}

static void disarm(const struct range *range)
{
	__asan_unpoison_memory_region(range->start, range->length);
	EXPECT(range->right & MAY_WRITE || !memcmp(range->start, content_of(range), range->length),
	       "range %td, of %u bytes, was written without the right", range - ranges,
	       range->length);
}

static struct range *add(uint32_t length, enum right right)
{
	struct range *range = &ranges[range_count++];

	EXPECT(range_count <= MAX_RANGES && used + length <= ARENA, "the arena is too small");
	*range = (struct range){ arena + used, length, right };
	used += length;
	arm(range);
	return range;
}

void guard_begin(void)
{
	for (size_t i = secret[0] ? ARENA : 0; i < ARENA; i++) {
		secret[i] = (uint8_t)(SECRET >> i % WORD * 8);
		plain[i] = i % 61;
	}
	range_count = used = 0;
	add(GUARD_GAP, MAY_NOTHING);
}

void guard_end(void)
{
	while (range_count)
		disarm(&ranges[--range_count]);
}

struct range *guard_carve(uint32_t length, enum right right)
{
	struct range *range = add(length, right);

	add(GUARD_GAP + -length % WORD, MAY_NOTHING);
	return range;
}

void guard_grant(struct range *range, enum right right)
{
	if (right == range->right)
		return;
	disarm(range);
	range->right = right;
	arm(range);
}

void secret_fill(uint8_t *bytes, size_t length)
{
	memcpy(bytes, secret, length);
}

bool frame_shows_secret(const uint8_t *frame, size_t length)
{
	for (size_t offset = 2; offset + WORD <= length; offset += 4) {
		unsigned int turn = frame[offset] % WORD * 8;
		uint64_t word;

		memcpy(&word, frame + offset, WORD);
		if (word == (SECRET >> turn | SECRET << -turn % 64))
			return true;
	}
	return false;
}
