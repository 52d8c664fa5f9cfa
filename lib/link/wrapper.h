/* SPDX-License-Identifier: BSD-3-Clause */
/* What every wrapper is built on: an inner link, and operations that pass straight to it. */
#ifndef DPV_LINK_WRAPPER_H
#define DPV_LINK_WRAPPER_H

#include <stddef.h>
#include <string.h>

#include "link/link.h"

/* The first member of each wrapper's own structure. */
struct wrapper {
	struct link link;
	struct link *inner;
};

/* A zeroed structure of size bytes that has inner's info, or fail_null(). */
void *wrapper_new(size_t size, const struct link_ops *ops, struct link *inner);

unsigned int wrapper_reserve(struct link *link, struct frame *frames, unsigned int count);
void wrapper_release(struct link *link, const struct frame *frames, unsigned int count);
bool wrapper_doze(struct link *link);
bool wrapper_is_up(struct link *link);
/* Close the inner link and free the wrapper. */
int wrapper_close(struct link *link);

/* The inner link's maintain(), but due again by the deadline at the latest. */
uint64_t wrapper_maintain(struct wrapper *wrapper, uint64_t now, uint64_t deadline);

static inline bool wrapper_owns_mac(const struct wrapper *wrapper, const uint8_t *mac)
{
	return memcmp(mac, wrapper->link.info.mac, MAC_LEN) == 0;
}

#endif
