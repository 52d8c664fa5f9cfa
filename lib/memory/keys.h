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
#include "util/lazy_lock.h"

/* A key is an index and then an 8-bit tag. Index 0 is never used. */
enum { KEY_TAG_BITS = 8, KEY_TAG_MASK = 0xff, KEY_INDEXES = 1 << 20 };

/* A right beside the public ones: the key is an L_Key too. Every region has it, and no window. */
enum { ACCESS_LOCAL = 1 << 30 };

/* What a key grants. A region's changes only while no worker runs; a window's, under a lock too. */
struct region {
	uint64_t addr; /* What requests call its first byte. */
	uint64_t length;
	uint8_t *memory;
	const void *pd;
	uint64_t only_qp; /* The one domain.qp that may use it, or 0 for all. */
	uint32_t key;     /* 0 in a window that is not bound. */
	uint32_t access;
	uint32_t windows; /* Bound to it. */
	bool is_window;   /* Fixed. */
};

/* Workers read it without a lock. Writers must exclude each other. */
struct key_table {
	_Atomic(struct region *) *regions;
	uint8_t *last_tags;
	struct id_pool indexes;
};

/* What a QP may reach. */
struct domain {
	const struct key_table *keys;
	const void *pd;
	uint64_t qp;                   /* Unlike a QP number, it is never reused. */
	struct lazy_lock *window_lock; /* Its worker's. A window cannot change while it is held. */
};

/* Returns 0 or -ENOMEM. Either way key_table_fini() may follow. */
int key_table_init(struct key_table *table);
void key_table_fini(struct key_table *table);

/* A key with an index of its own. Returns 0, with the error set, if none is left. */
uint32_t key_reserve(struct key_table *table, struct entropy *entropy);

/* A random step by which a key's tag takes every value before it repeats one. */
uint8_t key_stride(struct entropy *entropy);

static inline uint32_t key_next(uint32_t key, uint8_t stride)
{
	return (key & ~KEY_TAG_MASK) | ((key + stride) & KEY_TAG_MASK);
}

/* Let workers find a region at a reserved key's index. */
void key_publish(struct key_table *table, uint32_t key, struct region *region);

/* Free an index, given its latest key. Needs the role, so that no step still has the region. */
void key_withdraw(struct key_table *table, uint32_t key);

enum key_verdict {
	KEY_GRANTED,
	KEY_UNKNOWN,
	KEY_WRONG_PD,
	KEY_WRONG_QP,
	KEY_LACKS_RIGHT,
	KEY_OUT_OF_RANGE,
	KEY_VERDICTS
};

/* An initialiser that gives each refusal a sentence, by way of ENTRY(sentence). */
#define KEY_SENTENCES(ENTRY, key)                                                                 \
	{                                                                                         \
		[KEY_UNKNOWN] = ENTRY(                                                            \
			key " names no region: it is wrong, or was revoked or deregistered"),     \
		[KEY_WRONG_PD] = ENTRY(                                                           \
			key                                                                       \
			" names a region of another protection domain: register it in the QP's"), \
		[KEY_WRONG_QP] = ENTRY(key " names a window that is bound to another QP"),        \
		[KEY_LACKS_RIGHT] = ENTRY(key " names a region that lacks the access flag "       \
					      "needed: register it with that flag"),              \
		[KEY_OUT_OF_RANGE] = ENTRY(key " names a region that does not hold the whole "    \
					       "range: check the address and length"),            \
	}

#define KEY_AS_IS(sentence) sentence

/* Whatever is at a key's index, whichever tag it has. It stays as it is until the burst ends. */
static inline struct region *key_occupant(const struct domain *domain, uint32_t key)
{
	uint32_t index = key >> KEY_TAG_BITS;
	struct region *region;

	if (unlikely(index >= KEY_INDEXES))
		return NULL;
	region = atomic_load_explicit(&domain->keys->regions[index], memory_order_acquire);
	if (likely(region) && unlikely(region->is_window))
		lazy_lock_need(domain->window_lock);
	return region;
}

/* Whether a key grants all of access, given the occupant of its index. */
static inline enum key_verdict key_check(const struct domain *domain, const struct region *region,
					 uint32_t key, uint32_t access)
{
	if (unlikely(!region || region->key != key))
		return KEY_UNKNOWN;
	if (unlikely(region->pd != domain->pd))
		return KEY_WRONG_PD;
	if (unlikely((region->access & access) != access))
		return KEY_LACKS_RIGHT;
	if (unlikely(region->only_qp) && region->only_qp != domain->qp)
		return KEY_WRONG_QP;
	return KEY_GRANTED;
}

/* Find the memory behind a range. It is set only if the key grants all of access to all of it. */
static inline enum key_verdict key_resolve(const struct domain *domain, uint32_t key,
					   uint32_t access, uint64_t addr, uint64_t length,
					   uint8_t **memory)
{
	const struct region *region = key_occupant(domain, key);
	enum key_verdict verdict = key_check(domain, region, key, access);

	if (unlikely(verdict))
		return verdict;
	/* An address below the region wraps to a huge offset. */
	if (unlikely(length > region->length || addr - region->addr > region->length - length))
		return KEY_OUT_OF_RANGE;
	/* A branch, so that the usual copy need not wait for the lookup to know its address. */
	if (unlikely(region->addr != (uintptr_t)region->memory)) {
		addr += (uintptr_t)region->memory - region->addr;
		__asm__ volatile("");
	}
	*memory = (uint8_t *)(uintptr_t)addr;
	return KEY_GRANTED;
}

#endif
