/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/id_pool.h"

#include <errno.h>
#include <stdlib.h>

/* Reuse starts at this many returned numbers, which keeps the tables they index dense. */
enum { QUARANTINE = 4096 };

int id_pool_init(struct id_pool *pool, uint32_t first, uint32_t limit)
{
	*pool = (struct id_pool){ .fresh = first, .limit = limit };
	pool->next = calloc(limit, sizeof(*pool->next));
	return pool->next ? 0 : -ENOMEM;
}

void id_pool_fini(struct id_pool *pool)
{
	free(pool->next);
}

uint32_t id_pool_take(struct id_pool *pool)
{
	uint32_t id = pool->oldest;

	if (pool->returned < QUARANTINE && pool->fresh < pool->limit)
		return pool->fresh++;
	if (!pool->returned)
		return 0;
	pool->oldest = pool->next[id];
	pool->returned--;
	return id;
}

void id_pool_return(struct id_pool *pool, uint32_t id)
{
	if (pool->returned++)
		pool->next[pool->newest] = id;
	else
		pool->oldest = id;
	pool->newest = id;
}
