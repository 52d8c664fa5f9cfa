/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CRC-32 by carry-less multiplication, for vectors of any width.
 *
 * A 16-byte block can be "folded" onto one that lies n bytes later without changing the CRC:
 * multiply its halves by x^(8n+32) and x^(8n-32) modulo the polynomial, and XOR both products in.
 * So a message shrinks to one block, whose CRC is the message's.
 *
 * The including file defines TARGET, the type wide and the wide_ functions declared below.
 */
#ifndef DPV_WIRE_ICRC_FOLD_H
#define DPV_WIRE_ICRC_FOLD_H

#include <immintrin.h>

#include "wire/icrc.h"

#define KERNEL_INLINE static inline __attribute__((always_inline, target(TARGET)))

enum { BLOCK = 16, WIDE = sizeof(wide) };

KERNEL_INLINE wide wide_load(const uint8_t *src);
KERNEL_INLINE void wide_store(uint8_t *dst, wide value);
/* block in the first lane, and zeros in the rest. */
KERNEL_INLINE wide wide_extend(__m128i block);
/* Fold each lane of from onto the same lane of onto, which lies distance bytes later. */
KERNEL_INLINE wide wide_fold(wide from, size_t distance, wide onto);
/* Fold the lanes down to two. */
KERNEL_INLINE __m256i wide_to_pair(wide value);

/* The two powers of x for a distance, bit-reflected and shifted left by one. */
KERNEL_INLINE __m128i multipliers(size_t distance)
{
	switch (distance) {
	case 16:
		return _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
	case 32:
		return _mm_set_epi64x(0x15a546366, 0x0f1da05aa);
	case 64:
		return _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
	case 128:
		return _mm_set_epi64x(0x14a7fe880, 0x1e88ef372);
	default: /* 256 */
		return _mm_set_epi64x(0x1322d1430, 0x11542778a);
	}
}

KERNEL_INLINE __m128i fold(__m128i from, size_t distance, __m128i onto)
{
	__m128i k = multipliers(distance);

	return _mm_clmulepi64_si128(from, k, 0x00) ^ _mm_clmulepi64_si128(from, k, 0x11) ^ onto;
}

KERNEL_INLINE __m256i fold_pair(__m256i from, size_t distance, __m256i onto)
{
	__m256i k = _mm256_broadcastsi128_si256(multipliers(distance));

	return _mm256_clmulepi64_epi128(from, k, 0x00) ^ _mm256_clmulepi64_epi128(from, k, 0x11) ^
	       onto;
}

/* Bytes to read, and to store as well if copy is set, which is a constant in each kernel. */
struct stream {
	const uint8_t *src;
	uint8_t *dst;
	bool copy;
};

KERNEL_INLINE __m128i block_at(struct stream stream, size_t offset)
{
	__m128i block = _mm_loadu_si128((const __m128i *)(stream.src + offset));

	if (stream.copy) {
		/* Keeps the compiler from reading the source a second time. */
		__asm__("" : "+x"(block));
		_mm_storeu_si128((__m128i *)(stream.dst + offset), block);
	}
	return block;
}

KERNEL_INLINE wide wide_at(struct stream stream, size_t offset)
{
	wide value = wide_load(stream.src + offset);

	if (stream.copy) {
		__asm__("" : "+v"(value));
		wide_store(stream.dst + offset, value);
	}
	return value;
}

/* Fold every whole vector of at least one, after XORing carry onto the first block. */
KERNEL_INLINE __m128i fold_vectors(__m128i carry, struct stream stream, size_t len)
{
	wide a = wide_at(stream, 0) ^ wide_extend(carry);
	size_t done = WIDE;
	__m256i pair;

	if (len >= 4 * WIDE) {
		/* Four chains hide the multiplier's latency. */
		wide b = wide_at(stream, WIDE);
		wide c = wide_at(stream, 2 * WIDE);
		wide d = wide_at(stream, 3 * WIDE);

		for (done = 4 * WIDE; done + 4 * WIDE <= len; done += 4 * WIDE) {
			a = wide_fold(a, 4 * WIDE, wide_at(stream, done));
			b = wide_fold(b, 4 * WIDE, wide_at(stream, done + WIDE));
			c = wide_fold(c, 4 * WIDE, wide_at(stream, done + 2 * WIDE));
			d = wide_fold(d, 4 * WIDE, wide_at(stream, done + 3 * WIDE));
		}
		a = wide_fold(wide_fold(a, WIDE, b), 2 * WIDE, wide_fold(c, WIDE, d));
	}
	for (; done + WIDE <= len; done += WIDE)
		a = wide_fold(a, WIDE, wide_at(stream, done));
	pair = wide_to_pair(a);
	return fold(_mm256_castsi256_si128(pair), BLOCK, _mm256_extracti128_si256(pair, 1));
}

/* As fold_vectors(), for every whole block of at least one. */
KERNEL_INLINE __m128i fold_blocks(__m128i carry, struct stream stream, size_t len)
{
	size_t done = len >= WIDE ? len - len % WIDE : BLOCK;
	__m128i x = len >= WIDE ? fold_vectors(carry, stream, len)
				: _mm_xor_si128(block_at(stream, 0), carry);

	for (; done + BLOCK <= len; done += BLOCK)
		x = fold(x, BLOCK, block_at(stream, done));
	return x;
}

/* Append the final count bytes of last, by moving the block boundary. */
KERNEL_INLINE __m128i fold_tail(__m128i x, __m128i last, size_t count)
{
	const __m128i from_end = _mm_setr_epi8(-16, -15, -14, -13, -12, -11, -10, -9, -8, -7, -6,
					       -5, -4, -3, -2, -1);
	__m128i index = _mm_add_epi8(from_end, _mm_set1_epi8((char)count));
	__m128i rest = _mm_shuffle_epi8(x, index ^ _mm_set1_epi8(-128));

	return fold(_mm_shuffle_epi8(x, index), BLOCK, _mm_blendv_epi8(last, rest, index));
}

/* The CRC of one block: fold it to 96 bits, then to 64, then divide by Barrett's method. */
KERNEL_INLINE uint32_t reduce(__m128i x)
{
	const __m128i low_32 = _mm_cvtsi32_si128(-1);
	const __m128i x_to_64 = _mm_set_epi64x(0, 0x163cd6124);
	const __m128i inverse_and_poly = _mm_set_epi64x(0x1f7011641, 0x1db710641);
	__m128i quotient;

	x = _mm_srli_si128(x, 8) ^ _mm_clmulepi64_si128(x, multipliers(BLOCK), 0x10);
	x = _mm_srli_si128(x, 4) ^ _mm_clmulepi64_si128(x & low_32, x_to_64, 0x00);
	quotient = _mm_clmulepi64_si128(x & low_32, inverse_and_poly, 0x10);
	x ^= _mm_clmulepi64_si128(quotient & low_32, inverse_and_poly, 0x00);
	return ~(uint32_t)_mm_extract_epi32(x, 1);
}

KERNEL_INLINE __m128i masked_block(const uint8_t *start, size_t offset)
{
	return _mm_loadu_si128((const __m128i *)(start + offset)) |
	       _mm_loadu_si128((const __m128i *)(icrc_mask + offset));
}

static __attribute__((target(TARGET))) uint32_t fold_begin(const uint8_t *ip, size_t len)
{
	const uint8_t *start = ip - ICRC_PREFIX;
	const struct stream rest = { .src = start + ICRC_MASKED };
	size_t rest_len = ICRC_PREFIX + len - ICRC_MASKED;
	__m128i x = fold(masked_block(start, 0) ^ _mm_cvtsi32_si128(-1), 2 * BLOCK,
			 fold(masked_block(start, BLOCK), BLOCK, masked_block(start, 2 * BLOCK)));

	if (rest_len >= BLOCK)
		x = fold_blocks(fold(x, BLOCK, _mm_setzero_si128()), rest, rest_len);
	if (rest_len % BLOCK)
		x = fold_tail(x, _mm_loadu_si128((const __m128i *)(ip + len - BLOCK)),
			      rest_len % BLOCK);
	return reduce(x);
}

static __attribute__((target(TARGET))) uint32_t fold_copy(uint32_t crc, uint8_t *dst,
							  const uint8_t *src, size_t len)
{
	const struct stream stream = { .src = src, .dst = dst, .copy = true };
	__m128i last, x;

	if (len < BLOCK)
		return icrc_isal.copy(crc, dst, src, len);
	/* Stored first, so that where it overlaps a whole block the bytes summed are those kept. */
	last = block_at(stream, len - BLOCK);
	x = fold_blocks(_mm_cvtsi32_si128((int)~crc), stream, len);
	if (len % BLOCK)
		x = fold_tail(x, last, len % BLOCK);
	return reduce(x);
}

#endif
