/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC on 256-bit VPCLMULQDQ: Zen 3, Alder Lake and later. */
#include <immintrin.h>

#define TARGET "avx2,pclmul,vpclmulqdq"
typedef __m256i wide;

#include "wire/icrc_fold.h"

KERNEL_INLINE wide wide_load(const uint8_t *src)
{
	return _mm256_loadu_si256((const wide *)src);
}

KERNEL_INLINE void wide_store(uint8_t *dst, wide value)
{
	_mm256_storeu_si256((wide *)dst, value);
}

KERNEL_INLINE wide wide_extend(__m128i block)
{
	return _mm256_zextsi128_si256(block);
}

KERNEL_INLINE wide wide_fold(wide from, size_t distance, wide onto)
{
	return fold_pair(from, distance, onto);
}

KERNEL_INLINE __m256i wide_to_pair(wide value)
{
	return value;
}

static bool usable(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
}

const struct icrc_kernel icrc_avx2 = { "vpclmulqdq-256", usable, fold_begin, fold_copy };
