/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's mbufs. Callers hold the lock in open.c. */
#ifndef DPV_ETHDEV_POOL_H
#define DPV_ETHDEV_POOL_H

#include <stdbool.h>

#include <rte_mbuf.h>

/* Some NICs round a buffer down to whole KiB, and would then split a frame. */
enum { POOL_FRAME_ROOM = 5 * 1024 };

/* Shared: its mbufs may be freed outside the link's calls. Returns a pool or fail_null(). */
struct rte_mempool *pool_create(unsigned int count, int socket, bool shared);

/* Free the pool, now or later: once its mbufs are back and no queue of port_id refers to it. */
void pool_retire(struct rte_mempool *pool, uint16_t port_id);

/* The port's queues no longer refer to any retired pool. */
void pool_detach_port(uint16_t port_id);

#endif
