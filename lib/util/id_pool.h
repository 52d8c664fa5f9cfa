/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers that are reused late and oldest first, so that a stale packet rarely names a live one. */
#ifndef DPV_UTIL_ID_POOL_H
#define DPV_UTIL_ID_POOL_H

#include <stdint.h>

struct id_pool {
	uint32_t *next; /* Links the returned numbers, oldest first. */
	uint32_t oldest;
	uint32_t newest;
	uint32_t returned;
	uint32_t fresh; /* The lowest number never given out. */
	uint32_t limit;
};

/* The numbers are first (at least 1) to limit - 1. Returns 0 or -ENOMEM. */
int id_pool_init(struct id_pool *pool, uint32_t first, uint32_t limit);
void id_pool_fini(struct id_pool *pool);

/* Returns 0 when all are in use. */
uint32_t id_pool_take(struct id_pool *pool);
void id_pool_return(struct id_pool *pool, uint32_t id);

#endif
