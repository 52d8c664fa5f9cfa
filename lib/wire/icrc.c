/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"

#include <pthread.h>
#include <string.h>

#include <isa-l/crc.h>

/* clang-format off */
const uint8_t icrc_mask_ipv4[ICRC_MASKED] __attribute__((aligned(ICRC_WIDEST_VECTOR))) = {
	0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
	[ICRC_PREFIX + 1] = 0xff,		/* DSCP and ECN */
	[ICRC_PREFIX + 8] = 0xff,		/* TTL */
	[ICRC_PREFIX + 10] = 0xff, 0xff,	/* IP checksum */
	[ICRC_PREFIX + 26] = 0xff, 0xff,	/* UDP checksum */
	[ICRC_PREFIX + 32] = 0xff,		/* FECN and BECN */
};

const uint8_t icrc_mask_ipv6[ICRC_MASKED] __attribute__((aligned(ICRC_WIDEST_VECTOR))) = {
	0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
	0x0f, 0xff, 0xff, 0xff,			/* Traffic class and flow label */
	[ICRC_PREFIX + 7] = 0xff,		/* Hop limit */
	[ICRC_PREFIX + 46] = 0xff, 0xff,	/* UDP checksum */
	[ICRC_PREFIX + 52] = 0xff,		/* FECN and BECN */
};
/* clang-format on */

uint64_t icrc_powers[2][(ICRC_FURTHEST + ICRC_WIDEST_VECTOR) / 8];

uint32_t icrc_far_powers[ICRC_LONGEST / 4 + 2];

static uint32_t times_x(uint32_t value)
{
	const uint32_t polynomial = 0xedb88320;

	return value >> 1 ^ (value & 1 ? polynomial : 0);
}

static bool isal_usable(void)
{
	return true;
}

static uint32_t isal_masked(const uint8_t *ip, size_t len, const uint8_t *mask)
{
	const uint8_t *start = ip - ICRC_PREFIX;
	size_t head = ICRC_PREFIX + len < ICRC_MASKED ? ICRC_PREFIX + len : ICRC_MASKED;
	uint8_t masked[ICRC_MASKED];

	for (size_t i = 0; i < head; i++)
		masked[i] = start[i] | mask[i];
	return crc32_gzip_refl(crc32_gzip_refl(0, masked, head), start + head,
			       ICRC_PREFIX + len - head);
}

static uint32_t isal_begin(const uint8_t *ip, size_t len)
{
	return isal_masked(ip, len, icrc_mask_ipv4);
}

static uint32_t isal_begin_ipv6(const uint8_t *ip, size_t len)
{
	return isal_masked(ip, len, icrc_mask_ipv6);
}

static uint32_t isal_copy(uint32_t crc, uint8_t *dst, const uint8_t *src, size_t len)
{
	memcpy(dst, src, len);
	return crc32_gzip_refl(crc, dst, len);
}

static uint32_t isal_extend(uint32_t crc, const uint8_t *src, size_t len)
{
	return crc32_gzip_refl(crc, src, len);
}

static uint32_t isal_sum_beside(const uint8_t *summed, size_t len, uint8_t *dst, const uint8_t *src)
{
	memcpy(dst, src, len);
	return crc32_gzip_refl(0, summed, len);
}

static uint32_t isal_join(uint32_t first, uint32_t second, size_t second_len)
{
	for (uint32_t power = icrc_far_powers[second_len / 4 + 1]; power; power <<= 1) {
		second ^= power >> 31 ? first : 0;
		first = times_x(first);
	}
	return second;
}

#define ISAL_KERNEL                                                                        \
	{                                                                                  \
		"isa-l", isal_usable, isal_begin, isal_begin_ipv6, isal_copy, isal_extend, \
			isal_sum_beside, isal_join                                         \
	}

const struct icrc_kernel icrc_isal = ISAL_KERNEL;

const struct icrc_kernel *const icrc_kernels[] = {
#ifdef __x86_64__
	&icrc_avx512, &icrc_avx2, &icrc_pclmul,
#endif
	&icrc_isal,   NULL,
};

struct icrc_kernel icrc = ISAL_KERNEL;

static void compute_powers(void)
{
	uint32_t power = UINT32_C(1) << 31;

	for (size_t distance = 4; distance <= ICRC_LONGEST + 4; distance += 4) {
		if (distance <= ICRC_FURTHEST)
			*icrc_powers_at(distance) = (uint64_t)power << 1;
		icrc_far_powers[distance / 4] = power;
		for (int bit = 0; bit < 32; bit++)
			power = times_x(power);
	}
}

static void choose_kernel(void)
{
	compute_powers();
	for (const struct icrc_kernel *const *kernel = icrc_kernels; *kernel; kernel++) {
		if ((*kernel)->usable()) {
			icrc = **kernel;
			return;
		}
	}
}

void icrc_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_kernel);
}
