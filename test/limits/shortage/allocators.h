/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * This program stands in front of the functions that give memory, mappings, descriptors and
 * threads, the C library's own uses of them included. It counts for a thread that has called
 * allocators_watch(), and for those that this one starts.
 */
#ifndef TEST_LIMITS_ALLOCATORS_H
#define TEST_LIMITS_ALLOCATORS_H

#include <stdatomic.h>
#include <stdbool.h>

extern struct allocators {
	atomic_long countdown;        /* The request that takes it from 1 to 0 is refused. */
	_Atomic(const char *) victim; /* The function that refused, once one has. */
	atomic_long blocks;           /* Not yet freed. */
	atomic_long mapped;           /* Bytes. */
	/* Spare all of DPDK's requests to the C library. It does not survive their refusal. */
	bool spares_dpdk;
	/* Spare the host link's frame buffers, which are hundreds of like requests. */
	bool spares_buffers;
} allocators;

void allocators_watch(bool watches);

#endif
