/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A bounded map for keys that come from the wire: an rte_hash where EAL is running, and the C
 * library's tree where it is not. It takes no lock.
 */
#ifndef DPV_UTIL_MAP_H
#define DPV_UTIL_MAP_H

#include <stdbool.h>
#include <stdint.h>

enum { MAP_KEY_MAX = 24 };

struct map;

/* Returns NULL for want of memory. */
struct map *map_create(uint32_t key_len, uint32_t capacity, bool use_eal);

/* Frees the map, which may be NULL, and passes each value to free(). */
void map_destroy(struct map *map);

void *map_find(const struct map *map, const void *key);

/* The key must be absent. Returns 0, -ENOSPC or -ENOMEM. */
int map_add(struct map *map, const void *key, void *value);

/* The key must be present. */
void map_remove(struct map *map, const void *key);

#endif
