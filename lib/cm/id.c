/* SPDX-License-Identifier: BSD-3-Clause */
/* Ids, and the tables that find them. */
#include <errno.h>
#include <stdlib.h>

#include "cm/internal.h"
#include "util/error.h"
#include "wire/slot.h"

/* A number is a slot, a random tag and an index. */
enum { TAG_MASK = ((1 << COMM_ID_SLOT_SHIFT) - 1) & ~(CM_ID_INDEXES - 1), MAX_LINGERING = 1024 };

/* Linux resends after 4.3 s. */
#define LINGER (10 * SEC)

void cm_init(struct cm *cm, struct ip_host *ip, const struct pkey_table *pkeys,
	     const struct cm_hooks *hooks)
{
	*cm = (struct cm){
		.hooks = hooks,
		.ip = ip,
		.pkeys = *pkeys,
		.slot = link_slot(ip->link),
	};
	TAILQ_INIT(&cm->lingering);
	entropy_init(&cm->entropy);
	cm->next_port = entropy_take(&cm->entropy, sizeof(cm->next_port));
}

static void free_tables(struct cm *cm)
{
	map_destroy(cm->keys);
	id_pool_fini(&cm->indexes);
	timers_fini(&cm->timers);
	free(cm->ids);
	cm->ids = NULL;
}

void cm_fini(struct cm *cm)
{
	if (!cm->ids)
		return;
	for (uint32_t index = 1; index < cm->indexes.fresh; index++)
		if (cm->ids[index])
			cm_id_free(cm->ids[index]);
	free_tables(cm);
}

static bool make_tables(struct cm *cm)
{
	int error = id_pool_init(&cm->indexes, 1, CM_ID_INDEXES);

	error |= timers_init(&cm->timers, CM_ID_INDEXES);
	cm->ids = calloc(CM_ID_INDEXES, sizeof(struct dpv_cm_id *));
	/* A listener has one key, and a connection two, or three if it is bound. */
	cm->keys = map_create(sizeof(struct cm_key), 2 * CM_ID_INDEXES, cm->ip->link->uses_eal);
	if (error || !cm->ids || !cm->keys)
		free_tables(cm);
	return cm->ids;
}

static uint32_t index_of(uint32_t local_id)
{
	return local_id % CM_ID_INDEXES;
}

void cm_id_renumber(struct dpv_cm_id *id)
{
	uint32_t change;

	do
		change = entropy_take(&id->cm->entropy, sizeof(change)) & TAG_MASK;
	while (!change);
	id->local_id ^= change;
}

struct dpv_cm_id *cm_id_create(struct cm *cm, enum dpv_cm_port_space port_space)
{
	struct dpv_cm_id *id = cm->ids || make_tables(cm) ? malloc(sizeof(*id)) : NULL;
	uint32_t index;

	if (!id)
		return fail_null(ENOMEM, "there is no memory for a connection id");
	while (!(index = id_pool_take(&cm->indexes)) && cm->lingering_count)
		cm_id_free(TAILQ_FIRST(&cm->lingering));
	if (!index) {
		free(id);
		return fail_null(ENOSPC,
				 "the device already has %d connection ids, which is its limit",
				 CM_ID_INDEXES - 1);
	}
	*id = (struct dpv_cm_id){
		.cm = cm,
		.local_id = cm->slot << COMM_ID_SLOT_SHIFT | index,
		.port_space = port_space,
		.timer.when = NEVER,
	};
	TAILQ_INIT(&id->requests);
	cm_id_renumber(id);
	cm->ids[index] = id;
	return id;
}

void cm_id_free(struct dpv_cm_id *id)
{
	struct cm *cm = id->cm;

	if (id->lingers) {
		TAILQ_REMOVE(&cm->lingering, id, entry);
		cm->lingering_count--;
	}
	for (int kind = 0; kind < CM_KEY_KINDS; kind++)
		cm_id_drop_key(id, kind);
	if (id->next_hop)
		neighbour_put(cm->ip, id->next_hop);
	timer_set(&cm->timers, &id->timer, NEVER);
	cm->ids[index_of(id->local_id)] = NULL;
	id_pool_return(&cm->indexes, index_of(id->local_id));
	free(id);
}

/* Only the end that listened can take a duplicate for something new. */
void cm_id_linger(struct dpv_cm_id *id, uint64_t now)
{
	struct cm *cm = id->cm;

	if (id->lingers || !(id->keys_held & 1U << KEY_PEER_ID)) {
		cm_id_free(id);
		return;
	}
	if (cm->lingering_count == MAX_LINGERING)
		cm_id_free(TAILQ_FIRST(&cm->lingering));
	id->lingers = true;
	TAILQ_INSERT_TAIL(&cm->lingering, id, entry);
	cm->lingering_count++;
	timer_set(&cm->timers, &id->timer, now + LINGER);
}

struct dpv_cm_id *cm_id_by_number(const struct cm *cm, uint32_t local_id)
{
	struct dpv_cm_id *id = cm->ids ? cm->ids[index_of(local_id)] : NULL;

	return id && id->local_id == local_id ? id : NULL;
}

struct dpv_cm_id *cm_id_by_key(const struct cm *cm, const struct cm_key *key)
{
	return cm->ids ? map_find(cm->keys, key) : NULL;
}

int cm_id_add_key(struct dpv_cm_id *id, const struct cm_key *key)
{
	struct dpv_cm_id *holder = cm_id_by_key(id->cm, key);
	int error;

	if (holder)
		cm_id_drop_key(holder, key->kind);
	error = map_add(id->cm->keys, key, id);
	if (error)
		return error;
	id->keys[key->kind] = *key;
	id->keys_held |= 1U << key->kind;
	return 0;
}

void cm_id_drop_key(struct dpv_cm_id *id, enum cm_key_kind kind)
{
	if (id->keys_held & 1U << kind)
		map_remove(id->cm->keys, &id->keys[kind]);
	id->keys_held &= ~(1U << kind);
}

uint64_t cm_new_transaction(struct cm *cm)
{
	uint64_t high = entropy_take(&cm->entropy, sizeof(uint32_t));

	return high << 32 | entropy_take(&cm->entropy, sizeof(uint32_t));
}

int cm_find_pkey(const struct cm *cm, uint16_t pkey)
{
	for (uint32_t i = 0; i < cm->pkeys.count; i++)
		if (pkeys_match(pkey, cm->pkeys.values[i]))
			return (int)i;
	return -1;
}
