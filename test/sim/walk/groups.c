/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast: which QPs are attached to which groups, and so get a copy. */
#include <errno.h>

#include "walk.h"

/* Members are served in no promised order, so the model could not share out an SRQ's receives. */
static bool would_share_srq(struct walk *walk, const struct station *station, uint32_t group)
{
	FOR_STATIONS(walk, other)
		if (other != station && other->pool == station->pool && other->attached[group])
			return true;
	return false;
}

static void attach(const struct walk *walk, struct station *station, uint32_t group)
{
	const union dpv_gid gid = group_gid(&walk->scenario, group);
	bool is_datagram = station->type == DPV_QPT_UD;

	trace("q%u attaches to group %u", station->index, group);
	MUST(dpv_attach_mcast(station->qp, &gid) == (is_datagram ? 0 : -EINVAL));
	if (is_datagram)
		tally(station->attached[group] ? "attach again" : "attach");
	station->attached[group] = is_datagram;
}

static void detach(const struct walk *walk, struct station *station, uint32_t group)
{
	const union dpv_gid gid = group_gid(&walk->scenario, group);

	trace("q%u detaches from group %u", station->index, group);
	MUST(dpv_detach_mcast(station->qp, &gid) == (station->attached[group] ? 0 : -EINVAL));
	tally(station->attached[group] ? "detach" : "detach refused");
	station->attached[group] = false;
}

void groups_change(struct walk *walk, struct station *station)
{
	uint32_t group = draw(0, GROUPS - 1);

	if (chance(0.3))
		detach(walk, station, group);
	else if (!would_share_srq(walk, station, group))
		attach(walk, station, group);
}

void groups_leave_all(const struct walk *walk, struct station *station)
{
	for (uint32_t group = 0; group < GROUPS; group++) {
		if (!station->attached[group])
			continue;
		MUST(dpv_destroy_qp(station->qp) == -EBUSY);
		detach(walk, station, group);
	}
}

/* A copy for any other QP shows as a completion that was not due. */
void groups_deliver(struct walk *walk, uint32_t host, struct message *message,
		    const struct packet *packet, const uint8_t *frame)
{
	uint32_t members = 0;

	FOR_STATIONS(walk, station) {
		if (station->node->index != host ||
		    !station->attached[message->destination - FIRST_GROUP])
			continue;
		respond(walk, station, message, packet, frame);
		members++;
	}
	if (members != 1)
		tally(members ? "several members on a host" : "no member on a host");
}
