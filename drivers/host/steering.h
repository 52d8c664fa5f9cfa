/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which processes a frame is for. QP and connection numbers name their slot. Who listens on a port,
 * and who is in any group, is told by the names of sockets.
 */
#ifndef DPV_HOST_STEERING_H
#define DPV_HOST_STEERING_H

#include "host/exchange.h"
#include "util/clock.h"

enum { NO_SLOT = SHARE_SLOT + 1, ANY_SLOT };

/* How long a sender goes by what it last found of groups and raw protocols. */
#define CACHED_FOR (2 * MSEC)

struct raw_holder {
	uint32_t protocol;
	unsigned int slot;
	uint64_t found_at;
};

struct steering {
	unsigned int last_listener; /* The first to try. */
	uint64_t with_groups;
	uint64_t groups_found_at;
	struct raw_holder raw_holders[61];
};

/* Held by whoever has a port, so that no other can. */
static inline struct name port_name(const struct realm *realm, uint32_t service_id)
{
	return name_in(realm, "port/%x", service_id);
}

/* Says who that is. */
static inline struct name listener_name(const struct realm *realm, uint32_t service_id,
					unsigned int slot)
{
	return name_in(realm, "port/%x/%u", service_id, slot);
}

static inline struct name groups_name(const struct realm *realm, unsigned int slot)
{
	return name_in(realm, "groups/%u", slot);
}

/*
 * For a frame to the link's own address. NO_SLOT for a request that nobody listens for, or what is
 * not RoCE; ANY_SLOT for a REJ that names no connection of the receiver's.
 */
unsigned int steer(struct steering *steering, const struct exchange *exchange,
		   const struct frame *frame);

/* The slot that has a raw QP for the frame, or NO_SLOT. */
unsigned int steer_raw(struct steering *steering, const struct exchange *exchange,
		       const struct frame *frame);

/* A bit for each slot that has a QP in a group. */
uint64_t steer_group(struct steering *steering, const struct exchange *exchange);

/* A bit for each slot that we are connected to. */
uint64_t steer_to_known(const struct exchange *exchange);

/* Put a frame in the ring of each of them. False, with none sent, as for exchange_put(). */
bool put_to_each(struct exchange *exchange, uint64_t slots, const struct frame *frame);

#endif
