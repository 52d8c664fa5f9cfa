/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies of requests that wait. Their memory is the domain's, and is made once and then reused. */
#include <stdlib.h>

#include <rte_common.h>

#include "transport/xrc/xrc.h"
#include "util/map.h"

enum { MAX_HELD = 1024 };

struct held_packet {
	STAILQ_ENTRY(held_packet) entry;
	struct packet packet;
	uint8_t payload[DPV_MTU_BYTES(DPV_MTU_4096)];
};

static struct held_packet *take_spare(struct qp_group *group)
{
	struct held_packet *held = group->spare_packets;

	if (held) {
		group->spare_packets = STAILQ_NEXT(held, entry);
	} else if (group->packets_made < MAX_HELD) {
		held = malloc(sizeof(*held));
		group->packets_made += held != NULL;
	}
	return held;
}

bool hold_add(struct qp *target, const struct packet *packet)
{
	struct held_packet *held = take_spare(target->group);

	if (!held)
		return false;
	held->packet = *packet;
	held->packet.payload = held->payload;
	/* A longer one is refused before its payload is read. */
	memcpy(held->payload, packet->payload, RTE_MIN(packet->length, sizeof(held->payload)));
	STAILQ_INSERT_TAIL(&target->relay.held, held, entry);
	qp_count(target, COUNT_xrc_held);
	return true;
}

const struct packet *hold_oldest(const struct qp *target)
{
	const struct held_packet *held = STAILQ_FIRST(&target->relay.held);

	return held ? &held->packet : NULL;
}

void hold_drop(struct qp *target)
{
	struct held_packet *held = STAILQ_FIRST(&target->relay.held);

	STAILQ_REMOVE_HEAD(&target->relay.held, entry);
	STAILQ_NEXT(held, entry) = target->group->spare_packets;
	target->group->spare_packets = held;
}

void qp_group_fini(struct qp_group *group)
{
	while (group->spare_packets)
		free(take_spare(group));
	map_destroy(group->stand_ins);
}
