/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/keys.h"

#include <errno.h>
#include <stdlib.h>

#include "util/error.h"

int key_table_init(struct key_table *table)
{
	int error = id_pool_init(&table->indexes, 1, KEY_INDEXES);

	table->regions = calloc(KEY_INDEXES, sizeof(*table->regions));
	table->last_tags = calloc(KEY_INDEXES, sizeof(*table->last_tags));
	return table->regions && table->last_tags ? error : -ENOMEM;
}

void key_table_fini(struct key_table *table)
{
	id_pool_fini(&table->indexes);
	free(table->regions);
	free(table->last_tags);
}

int key_publish(struct key_table *table, struct region *region, struct entropy *entropy)
{
	uint32_t index = id_pool_take(&table->indexes);
	uint8_t tag;

	if (!index)
		return fail(ENOSPC, "the device already has %d regions, which is its limit",
			    KEY_INDEXES - 1);
	do
		tag = entropy_take(entropy, sizeof(tag));
	while (tag == table->last_tags[index]);
	table->last_tags[index] = tag;
	region->key = index << KEY_TAG_BITS | tag;
	atomic_store_explicit(&table->regions[index], region, memory_order_release);
	return 0;
}

void key_withdraw(struct key_table *table, const struct region *region)
{
	uint32_t index = region->key >> KEY_TAG_BITS;

	atomic_store(&table->regions[index], NULL);
	id_pool_return(&table->indexes, index);
}
