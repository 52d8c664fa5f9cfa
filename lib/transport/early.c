/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/early.h"

#include "transport/connection.h"

void early_pool_init(struct early_pool *pool, uint64_t *evictions)
{
	*pool = (struct early_pool){ .holders = TAILQ_HEAD_INITIALIZER(pool->holders),
				     .evictions = evictions };
}

void early_pool_fini(struct early_pool *pool)
{
	packet_pool_fini(&pool->packets);
}

/* A peer that has gone never fills its gap, and must not keep the room from those that do. */
static struct held_packet *copy(struct early_pool *pool, const struct early *early,
				const struct packet *packet)
{
	struct held_packet *held = held_copy(&pool->packets, MAX_EARLY_PACKETS, packet);
	struct early *oldest = TAILQ_FIRST(&pool->holders);

	if (held || !oldest || oldest == early)
		return held;
	*pool->evictions += early_clear(pool, oldest);
	return held_copy(&pool->packets, MAX_EARLY_PACKETS, packet);
}

static void append(struct early_pool *pool, struct early *early, struct held_packet *held)
{
	if (!early_first(early)) {
		STAILQ_INIT(&early->packets);
		TAILQ_INSERT_TAIL(&pool->holders, early, entry);
	}
	STAILQ_INSERT_TAIL(&early->packets, held, entry);
	early->last_psn = held->packet.psn;
}

bool early_add(struct early_pool *pool, struct early *early, const struct packet *packet,
	       uint32_t missing, uint32_t ahead)
{
	struct held_packet **next = NULL, *held;
	uint32_t psn = missing + ahead;

	if (ahead > EARLY_REACH)
		return false;
	if (early_first(early) && !serial_before(early->last_psn, psn)) {
		next = &STAILQ_FIRST(&early->packets);
		while (serial_before((*next)->packet.psn, psn))
			next = &STAILQ_NEXT(*next, entry);
		if ((*next)->packet.psn == psn)
			return false;
	}
	held = copy(pool, early, packet);
	if (!held)
		return false;
	held->packet.psn = psn;
	if (next) {
		STAILQ_NEXT(held, entry) = *next;
		*next = held;
	} else {
		append(pool, early, held);
	}
	return true;
}

uint32_t early_run_end(const struct early *early, uint32_t psn)
{
	const struct held_packet *held;

	STAILQ_FOREACH(held, &early->packets, entry)
		psn += held->packet.psn == psn;
	return psn;
}

static struct held_packet *take_first(struct early_pool *pool, struct early *early)
{
	struct held_packet *held = STAILQ_FIRST(&early->packets);

	STAILQ_REMOVE_HEAD(&early->packets, entry);
	if (!early_first(early))
		TAILQ_REMOVE(&pool->holders, early, entry);
	return held;
}

uint32_t early_drop_before(struct early_pool *pool, struct early *early, uint32_t psn)
{
	uint32_t count = 0;

	for (; early_first(early) && serial_before(early_first(early)->psn, psn); count++)
		held_free(&pool->packets, take_first(pool, early));
	return count;
}

struct held_packet *early_take(struct early_pool *pool, struct early *early, uint32_t psn)
{
	if (!early_first(early) || early_first(early)->psn != psn)
		return NULL;
	return take_first(pool, early);
}

uint32_t early_clear(struct early_pool *pool, struct early *early)
{
	uint32_t count = 0;

	for (; early_first(early); count++)
		held_free(&pool->packets, take_first(pool, early));
	return count;
}
