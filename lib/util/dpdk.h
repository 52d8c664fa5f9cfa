/* SPDX-License-Identifier: BSD-3-Clause */
/* All that we must know of how DPDK's releases from 22.11 to 25.11 differ. */
#ifndef DPV_UTIL_DPDK_H
#define DPV_UTIL_DPDK_H

/* rte_align32pow2(), rte_bsf32() and their like have moved from the second to the first. */
#include <rte_bitops.h>
#include <rte_common.h>
#include <rte_version.h>

#define DPDK_SINCE(year, month) (RTE_VERSION >= RTE_VERSION_NUM(year, month, 0, 0))

#if !DPDK_SINCE(23, 3)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

enum {
	/* rte_eal_init() seeds rte_rand(), whose state does not exist before. */
	EAL_SEEDS_RANDOM = DPDK_SINCE(24, 11),
	/* If an mbuf holds its bsize, net_memif copies as many bytes to one as the peer says. */
	MEMIF_TRUSTS_LENGTHS = DPDK_SINCE(23, 3),
	/* net_af_packet joins no fanout group for a single queue. */
	AF_PACKET_SKIPS_FANOUT = DPDK_SINCE(25, 11),
	/* rte_eal_init() calls exit() at an option that it does not know, or is given twice. */
	EAL_EXITS_AT_BAD_OPTION = DPDK_SINCE(25, 11),
	/* The switches of an rte_eal_init() that failed still count in the next. */
	EAL_KEEPS_OPTIONS = DPDK_SINCE(25, 11),
	/* With copy=1, net_null never frees what it sends. */
	NULL_COPY_LEAKS = DPDK_SINCE(25, 11),
};

#endif
