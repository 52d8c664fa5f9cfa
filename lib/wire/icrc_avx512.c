/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC on 512-bit VPCLMULQDQ: Zen 4, Ice Lake and later. */
#include <immintrin.h>

#define TARGET "avx512f,avx512vl,pclmul,vpclmulqdq"
typedef __m512i wide;

#include "wire/icrc_fold.h"

KERNEL_INLINE wide wide_load(const uint8_t *src)
{
	return _mm512_loadu_si512(src);
}

KERNEL_INLINE void wide_store(uint8_t *dst, wide value)
{
	_mm512_storeu_si512(dst, value);
}

KERNEL_INLINE wide wide_extend(__m128i block)
{
	return _mm512_zextsi128_si512(block);
}

KERNEL_INLINE wide wide_fold(wide from, size_t distance, wide onto)
{
	enum { XOR_OF_THREE = 0x96 };
	wide k = _mm512_broadcast_i32x4(multipliers(distance));

	return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(from, k, 0x00),
					 _mm512_clmulepi64_epi128(from, k, 0x11), onto,
					 XOR_OF_THREE);
}

KERNEL_INLINE __m256i wide_to_pair(wide value)
{
	return fold_pair(_mm512_castsi512_si256(value), 32, _mm512_extracti64x4_epi64(value, 1));
}

static bool usable(void)
{
	return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("vpclmulqdq");
}

const struct icrc_kernel icrc_avx512 = { "vpclmulqdq-512", usable, fold_begin, fold_copy };
