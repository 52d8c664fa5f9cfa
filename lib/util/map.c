/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/map.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_hash.h>
#include <rte_memory.h>

struct map {
	struct rte_hash *hash;
	void *tree;
	uint32_t key_len;
	uint32_t room;
};

struct node {
	uint8_t key[MAP_KEY_MAX];
	void *value;
};

static int compare_nodes(const void *a, const void *b)
{
	return memcmp(a, b, MAP_KEY_MAX);
}

static void free_node(void *node)
{
	free(((struct node *)node)->value);
	free(node);
}

static struct node *find_node(const struct map *map, const void *key)
{
	struct node wanted = { 0 };
	struct node **found;

	memcpy(wanted.key, key, map->key_len);
	found = tfind(&wanted, &map->tree, compare_nodes);
	return found ? *found : NULL;
}

static int add_node(struct map *map, const void *key, void *value)
{
	struct node *node = calloc(1, sizeof(*node));

	if (!node)
		return -ENOMEM;
	memcpy(node->key, key, map->key_len);
	node->value = value;
	if (tsearch(node, &map->tree, compare_nodes))
		return 0;
	free(node);
	return -ENOMEM;
}

static struct rte_hash *create_hash(const struct map *map)
{
	char name[RTE_HASH_NAMESIZE];
	const struct rte_hash_parameters parameters = {
		.name = name,
		.entries = map->room,
		.key_len = map->key_len,
		.socket_id = SOCKET_ID_ANY,
		/* Without this, adding fails a little before the table is full. */
		.extra_flag = RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
	};

	snprintf(name, sizeof(name), "dpv%p", (const void *)map);
	return rte_hash_create(&parameters);
}

struct map *map_create(uint32_t key_len, uint32_t capacity, bool use_eal)
{
	struct map *map = malloc(sizeof(*map));

	if (!map)
		return NULL;
	*map = (struct map){ .key_len = key_len, .room = capacity };
	if (!use_eal)
		return map;
	map->hash = create_hash(map);
	if (map->hash)
		return map;
	free(map);
	return NULL;
}

void map_destroy(struct map *map)
{
	uint32_t position = 0;
	const void *key;
	void *value;

	if (!map)
		return;
	if (map->hash) {
		while (rte_hash_iterate(map->hash, &key, &value, &position) >= 0)
			free(value);
		rte_hash_free(map->hash);
	}
	tdestroy(map->tree, free_node);
	free(map);
}

void *map_find(const struct map *map, const void *key)
{
	const struct node *node;
	void *value;

	if (map->hash)
		return rte_hash_lookup_data(map->hash, key, &value) >= 0 ? value : NULL;
	node = find_node(map, key);
	return node ? node->value : NULL;
}

int map_add(struct map *map, const void *key, void *value)
{
	int error;

	if (!map->room)
		return -ENOSPC;
	error = map->hash ? rte_hash_add_key_data(map->hash, key, value)
			  : add_node(map, key, value);
	if (!error)
		map->room--;
	return error;
}

void map_remove(struct map *map, const void *key)
{
	struct node *node;

	map->room++;
	if (map->hash) {
		rte_hash_del_key(map->hash, key);
		return;
	}
	node = find_node(map, key);
	tdelete(node, &map->tree, compare_nodes);
	free(node);
}
