/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys, and the checks that stand between a key and memory. */
#ifndef DPV_MEMORY_KEYS_H
#define DPV_MEMORY_KEYS_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#include "util/entropy.h"
#include "util/id_pool.h"

/* A key is an index and then an 8-bit tag. Index 0 is never used. */
enum { KEY_TAG_BITS = 8, KEY_INDEXES = 1 << 20 };

/* Unchanging while its key is published. */
struct region {
	uint64_t addr;
	uint64_t length;
	const void *pd;
	uint32_t key;
	uint32_t access;
};

/* Workers read it without a lock. Writers must exclude each other. */
struct key_table {
	_Atomic(const struct region *) *regions;
	uint8_t *last_tags;
	struct id_pool indexes;
};

/* What a QP may reach. */
struct domain {
	const struct key_table *keys;
	const void *pd;
};

/* Returns 0 or -ENOMEM. Either way key_table_fini() may follow. */
int key_table_init(struct key_table *table);
void key_table_fini(struct key_table *table);

/* Give a region its key and let workers find it. Returns 0 or fail(). */
int key_publish(struct key_table *table, struct region *region, struct entropy *entropy);

/* A worker's current step may still use the region: wait that out before freeing it. */
void key_withdraw(struct key_table *table, const struct region *region);

/* The memory behind a range, or NULL unless the key grants all of access to all of it. */
static inline uint8_t *key_resolve(const struct domain *domain, uint32_t key, uint32_t access,
				   uint64_t addr, uint64_t length)
{
	uint32_t index = key >> KEY_TAG_BITS;
	const struct region *region;

	if (unlikely(index >= KEY_INDEXES))
		return NULL;
	region = atomic_load_explicit(&domain->keys->regions[index], memory_order_acquire);
	if (unlikely(!region || region->key != key || region->pd != domain->pd ||
		     (region->access & access) != access))
		return NULL;
	/* An address below the region wraps to a huge offset. */
	if (unlikely(length > region->length || addr - region->addr > region->length - length))
		return NULL;
	return (uint8_t *)(uintptr_t)addr;
}

#endif
