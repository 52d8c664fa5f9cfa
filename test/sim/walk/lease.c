/* SPDX-License-Identifier: BSD-3-Clause */
/* Type 1 windows: bound again and again, open to the whole PD, and outliving their QP. */
#include "walk.h"

void lease_renew(struct station *station)
{
	struct lease *lease = &station->lease;
	const struct lease old = *lease;

	*lease = (struct lease){
		.mw = dpv_alloc_mw(station->node->pd, DPV_MW_TYPE_1),
		.former_key = old.key,
	};
	MUST(lease->mw && (!old.mw || !dpv_dealloc_mw(old.mw)));
	lease->key = dpv_mw_rkey(lease->mw);
}

/* No WRITE's fate may hang on when the bind runs. On UC, a duplicate can run at any later time. */
bool lease_can_change(const struct walk *walk, const struct station *station)
{
	for (uint32_t i = 0; i < walk->message_count; i++) {
		const struct message *message = &walk->messages[i];

		if (message->kind == KIND_WRITE && message->rkey == station->lease.key &&
		    message->to->node == station->node &&
		    !(is_reliable(message->from) && (message->delivered || message->refused)))
			return false;
	}
	return !station->lease.changing;
}

static struct dpv_mw_bind_info draw_grant(const struct node *node)
{
	uint32_t size = node->arena.size, offset = chance(0.8) ? 0 : draw_scale(0, size - 1);

	if (chance(0.15))
		return (struct dpv_mw_bind_info){ 0 };
	return (struct dpv_mw_bind_info){
		.mr = node->mr,
		.addr = (uintptr_t)node->arena.bytes + offset,
		.length = chance(0.8) ? size - offset : draw_scale(1, size - offset),
		.mw_access_flags = chance(0.9) ? DPV_ACCESS_REMOTE_WRITE : DPV_ACCESS_REMOTE_READ,
	};
}

void lease_bind(struct station *station, uint64_t wr_id)
{
	struct lease *lease = &station->lease;
	const struct dpv_mw_bind bind = {
		.wr_id = wr_id,
		.bind_info = draw_grant(station->node),
		.send_flags = DPV_SEND_SIGNALED,
	};

	if (lease->start != lease->end)
		note(station, bind.bind_info.length ? "type 1 rebind" : "type 1 unbind");
	lease->changing = true;
	lease->former_key = lease->key;
	lease->start = bind.bind_info.addr;
	lease->end = lease->start + bind.bind_info.length;
	lease->writable = bind.bind_info.mw_access_flags & DPV_ACCESS_REMOTE_WRITE;
	MUST(!dpv_bind_mw(station->qp, lease->mw, &bind));
	lease->key = dpv_mw_rkey(lease->mw);
	EXPECT_AT(station, lease->key != lease->former_key, "a bind kept the window's key");
}

/* A key, live or dead, of a window at the target's node. 0 if the dice find none. */
uint32_t lease_draw_key(struct walk *walk, const struct station *target)
{
	const struct station *owner = &walk->stations[draw(0, walk->station_count - 1)];
	const struct lease *lease = &(owner->node == target->node ? owner : target)->lease;

	if (lease->changing)
		return 0;
	if (lease->start == lease->end)
		return chance(0.3) ? lease->former_key : chance(0.1) ? lease->key : 0;
	return chance(0.1) ? lease->former_key : lease->key;
}

bool leases_allow(struct walk *walk, const struct station *station, const struct message *message)
{
	uintptr_t start = (uintptr_t)message->remote.pieces[0].bytes;

	FOR_STATIONS(walk, owner) {
		const struct lease *lease = &owner->lease;

		if (owner->node != station->node)
			continue;
		if (message->rkey == lease->former_key)
			tally("former type 1 key");
		if (message->rkey != lease->key)
			continue;
		if (!lease->writable || start < lease->start ||
		    start + message->length > lease->end) {
			tally("beyond a type 1 grant");
			return false;
		}
		tally(owner == station ? "type 1 WRITE" : "type 1 WRITE through another QP");
		return true;
	}
	return false;
}
