/* SPDX-License-Identifier: BSD-3-Clause */
/* A target's requests that wait for their turn. Their memory is the domain's. */
#include "transport/xrc/xrc.h"

enum { MAX_HELD = 1024 };

bool hold_add(struct qp *target, const struct packet *packet)
{
	struct held_packet *held = held_copy(&target->group->packets, MAX_HELD, packet);

	if (!held)
		return false;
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
	held_free(&target->group->packets, held);
}
