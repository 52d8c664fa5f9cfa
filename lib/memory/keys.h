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

enum key_verdict {
	KEY_GRANTED,
	KEY_UNKNOWN,
	KEY_WRONG_PD,
	KEY_LACKS_RIGHT,
	KEY_OUT_OF_RANGE,
	KEY_VERDICTS
};

/* An initialiser that gives each refusal a sentence, by way of ENTRY(sentence). */
#define KEY_SENTENCES(ENTRY, key)                                                                \
	{                                                                                        \
		[KEY_UNKNOWN] = ENTRY(key " names no region: it is wrong, or was deregistered"), \
		[KEY_WRONG_PD] = ENTRY(key " names a region of another protection domain"),      \
		[KEY_LACKS_RIGHT] =                                                              \
			ENTRY(key " names a region that lacks the access flag needed"),          \
		[KEY_OUT_OF_RANGE] =                                                             \
			ENTRY(key " names a region that does not hold the whole range"),         \
	}

/* Find the memory behind a range. It is set only if the key grants all of access to all of it. */
static inline enum key_verdict key_resolve(const struct domain *domain, uint32_t key,
					   uint32_t access, uint64_t addr, uint64_t length,
					   uint8_t **memory)
{
	uint32_t index = key >> KEY_TAG_BITS;
	const struct region *region;

	if (unlikely(index >= KEY_INDEXES))
		return KEY_UNKNOWN;
	region = atomic_load_explicit(&domain->keys->regions[index], memory_order_acquire);
	if (unlikely(!region || region->key != key))
		return KEY_UNKNOWN;
	if (unlikely(region->pd != domain->pd))
		return KEY_WRONG_PD;
	if (unlikely((region->access & access) != access))
		return KEY_LACKS_RIGHT;
	/* An address below the region wraps to a huge offset. */
	if (unlikely(length > region->length || addr - region->addr > region->length - length))
		return KEY_OUT_OF_RANGE;
	*memory = (uint8_t *)(uintptr_t)addr;
	return KEY_GRANTED;
}

#endif
