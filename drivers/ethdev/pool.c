/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link's callers are no lcores, so they get no mempool cache; but they never overlap. So the
 * pool is a bare stack, which is as cheap as a cache, strands nothing when a thread ends, and
 * hands out the warmest buffer first.
 */
#include "ethdev/pool.h"

#include <errno.h>
#include <stdio.h>
#include <sys/queue.h>

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>
#include <rte_mbuf_pool_ops.h>
#include <rte_spinlock.h>

#include "util/error.h"

#define STACK_OPS "dpverbs_stack"

struct stack {
	unsigned int count;
	bool shared;
	rte_spinlock_t lock; /* Taken only if shared. */
	void *objects[];
};

struct retired {
	LIST_ENTRY(retired) entry;
	struct rte_mempool *pool;
	uint16_t port_id; /* Whose queues may refer to the pool, while it is valid. */
};

static LIST_HEAD(, retired) retired_pools;

static int stack_alloc(struct rte_mempool *pool)
{
	size_t size = sizeof(struct stack) + pool->size * sizeof(void *);

	pool->pool_data = rte_zmalloc_socket(STACK_OPS, size, RTE_CACHE_LINE_SIZE, pool->socket_id);
	return pool->pool_data ? 0 : -ENOMEM;
}

static void stack_free(struct rte_mempool *pool)
{
	rte_free(pool->pool_data);
}

static struct stack *stack_lock(const struct rte_mempool *pool)
{
	struct stack *stack = pool->pool_data;

	if (unlikely(stack->shared))
		rte_spinlock_lock(&stack->lock);
	return stack;
}

static void stack_unlock(struct stack *stack)
{
	if (unlikely(stack->shared))
		rte_spinlock_unlock(&stack->lock);
}

/* Drivers mostly move one mbuf at a time, which is not worth a call to memcpy(). */
static void copy_pointers(void **to, void *const *from, unsigned int count)
{
	if (count == 1)
		*to = *from;
	else
		memcpy(to, from, count * sizeof(*to));
}

static int stack_push(struct rte_mempool *pool, void *const *objects, unsigned int count)
{
	struct stack *stack = stack_lock(pool);

	copy_pointers(stack->objects + stack->count, objects, count);
	stack->count += count;
	stack_unlock(stack);
	return 0;
}

static int stack_pop(struct rte_mempool *pool, void **objects, unsigned int count)
{
	struct stack *stack = stack_lock(pool);
	bool enough = stack->count >= count;

	if (likely(enough)) {
		stack->count -= count;
		copy_pointers(objects, stack->objects + stack->count, count);
	}
	stack_unlock(stack);
	return enough ? 0 : -ENOBUFS;
}

static unsigned int stack_count(const struct rte_mempool *pool)
{
	struct stack *stack = stack_lock(pool);
	unsigned int count = stack->count;

	stack_unlock(stack);
	return count;
}

/* Registered late, since the table is nearly full and DPDK's own drivers come first. */
static const char *choose_ops(void)
{
	static const struct rte_mempool_ops ops = {
		.name = STACK_OPS,
		.alloc = stack_alloc,
		.free = stack_free,
		.enqueue = stack_push,
		.dequeue = stack_pop,
		.get_count = stack_count,
	};
	static bool registered;

	/* Some NICs work only with a pool that their hardware manages. */
	if (rte_mbuf_platform_mempool_ops())
		return rte_mbuf_best_mempool_ops();
	registered = registered || rte_mempool_register_ops(&ops) >= 0;
	return registered ? STACK_OPS : rte_mbuf_best_mempool_ops();
}

static void share(struct rte_mempool *pool)
{
	struct stack *stack = pool->pool_data;

	if (rte_mempool_get_ops(pool->ops_index)->alloc == stack_alloc && !stack->shared)
		stack->shared = true;
}

static void free_idle_pools(void)
{
	struct retired *retired, *next;

	for (retired = LIST_FIRST(&retired_pools); retired; retired = next) {
		next = LIST_NEXT(retired, entry);
		if (!rte_eth_dev_is_valid_port(retired->port_id) &&
		    rte_mempool_full(retired->pool)) {
			LIST_REMOVE(retired, entry);
			rte_mempool_free(retired->pool);
			free(retired);
		}
	}
}

struct rte_mempool *pool_create(unsigned int count, int socket, bool shared)
{
	static unsigned int serial;
	const uint16_t room = RTE_PKTMBUF_HEADROOM + POOL_FRAME_ROOM;
	const char *ops = choose_ops();
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;

	free_idle_pools();
	snprintf(name, sizeof(name), "dpverbs_%u", serial++);
	pool = rte_pktmbuf_pool_create_by_ops(name, count, 0, 0, room, socket, ops);
	if (!pool && socket != SOCKET_ID_ANY)
		pool = rte_pktmbuf_pool_create_by_ops(name, count, 0, 0, room, SOCKET_ID_ANY, ops);
	if (!pool)
		return fail_null(ENOMEM,
				 "EAL has no room for %u MiB of frame buffers (%s); free "
				 "some hugepages, or raise -m in the EAL arguments",
				 (count * room >> 20) + 1, rte_strerror(rte_errno));
	if (shared)
		share(pool);
	return pool;
}

void pool_retire(struct rte_mempool *pool, uint16_t port_id)
{
	struct retired *retired = malloc(sizeof(*retired));

	/* The application may start its port again as it is, and use it from any lcore. */
	share(pool);
	if (retired) {
		*retired = (struct retired){ .pool = pool, .port_id = port_id };
		LIST_INSERT_HEAD(&retired_pools, retired, entry);
	}
	free_idle_pools();
}

void pool_detach_port(uint16_t port_id)
{
	struct retired *retired;

	LIST_FOREACH(retired, &retired_pools, entry)
		if (retired->port_id == port_id)
			retired->port_id = RTE_MAX_ETHPORTS;
	free_idle_pools();
}
