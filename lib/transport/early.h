/* SPDX-License-Identifier: BSD-3-Clause */
/* Packets that came before their turn, kept unexecuted so that they need not be sent again. */
#ifndef DPV_TRANSPORT_EARLY_H
#define DPV_TRANSPORT_EARLY_H

#include "transport/held.h"

enum {
	/* How far beyond the missing PSN a packet may lie. */
	EARLY_REACH = 512,
	/* For all of a worker's QPs. */
	MAX_EARLY_PACKETS = 4096,
};

/* One direction's, by rising PSN, which each has in all 32 bits. Zeroed, it is empty. */
struct early {
	STAILQ_HEAD(, held_packet) packets;
	uint32_t last_psn;
	TAILQ_ENTRY(early) entry;
};

struct early_pool {
	struct packet_pool packets;
	TAILQ_HEAD(, early) holders; /* Whoever has waited longest is first. */
	uint64_t *evictions;         /* Counts the packets that are dropped to make room. */
};

void early_pool_init(struct early_pool *pool, uint64_t *evictions);
void early_pool_fini(struct early_pool *pool);

static inline const struct packet *early_first(const struct early *early)
{
	return STAILQ_EMPTY(&early->packets) ? NULL : &STAILQ_FIRST(&early->packets)->packet;
}

/* The first PSN from psn on that is not there. */
uint32_t early_run_end(const struct early *early, uint32_t psn);

/* Keep a packet that lies so far ahead of the missing PSN. False if it is dropped. */
bool early_add(struct early_pool *pool, struct early *early, const struct packet *packet,
	       uint32_t missing, uint32_t ahead);

/* Remove the first packet, if it has that PSN. held_free() must follow. */
struct held_packet *early_take(struct early_pool *pool, struct early *early, uint32_t psn);

/* These return how many packets they dropped. */
uint32_t early_drop_before(struct early_pool *pool, struct early *early, uint32_t psn);
uint32_t early_clear(struct early_pool *pool, struct early *early);

#endif
