/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs that are attached to multicast groups. */
#include <errno.h>
#include <stdlib.h>

#include "util/error.h"
#include "worker/internal.h"
#include "worker/schedule.h"

struct member {
	struct worker_qp *wqp;
	LIST_ENTRY(member) entry;
};

static struct member *first_member(const struct group *group)
{
	return group ? LIST_FIRST(&group->members) : NULL;
}

static struct member *find_member(const struct group *group, const struct worker_qp *wqp)
{
	struct member *member = first_member(group);

	while (member && member->wqp != wqp)
		member = LIST_NEXT(member, entry);
	return member;
}

static int want_groups(const struct ip_host *host, bool wanted)
{
	struct fabric *fabric = host->link->fabric;

	return fabric ? fabric->ops->want_groups(fabric, wanted) : 0;
}

static int add_member(struct ip_host *host, const union dpv_gid *gid, struct worker_qp *wqp)
{
	struct member *member = malloc(sizeof(*member));
	struct group *group;

	if (!member)
		return fail(ENOMEM, "there is no memory to attach another QP");
	group = group_get(host, gid);
	if (!group) {
		free(member);
		return -errno;
	}
	host->groups_used += !first_member(group);
	member->wqp = wqp;
	LIST_INSERT_HEAD(&group->members, member, entry);
	wqp->groups++;
	return 0;
}

int worker_join(struct worker_qp *wqp, const union dpv_gid *gid)
{
	struct ip_host *host = &worker_of(wqp)->crew->ip;
	struct group *group = map_find(host->groups, gid);
	int error;

	if (find_member(group, wqp))
		return 0;
	if (!first_member(group) && host->groups_used == MAX_GROUPS)
		return fail(ENOSPC,
			    "the device is already in %d multicast groups, which is its limit",
			    MAX_GROUPS);
	if (want_groups(host, true))
		return -errno;
	error = add_member(host, gid, wqp);
	if (error)
		want_groups(host, host->groups_used);
	return error;
}

int worker_leave(struct worker_qp *wqp, const union dpv_gid *gid)
{
	struct ip_host *host = &worker_of(wqp)->crew->ip;
	struct group *group = map_find(host->groups, gid);
	struct member *member = find_member(group, wqp);

	if (!member)
		return fail(EINVAL, "the QP is not attached to %s", GID_TEXT(gid));
	LIST_REMOVE(member, entry);
	host->groups_used -= !first_member(group);
	free(member);
	wqp->groups--;
	group_put(host, group);
	return want_groups(host, host->groups_used);
}

bool worker_deliver_to_group(struct worker *worker, const struct frame *frame,
			     const struct packet *packet, enum origin origin)
{
	struct member *first = first_member(map_find(worker_ip(worker)->groups, &packet->dest_ip));
	uint32_t have_it = origin == FROM_WORKER ? UINT32_MAX : 0;

	for (struct member *member = first; member; member = LIST_NEXT(member, entry)) {
		struct worker *owner = worker_of(member->wqp);

		if (owner == worker)
			worker_deliver(worker, member->wqp, frame, packet, NULL);
		else if (!(have_it & 1U << owner->index))
			handover_copy(worker, owner, frame);
		have_it |= 1U << owner->index;
	}
	return first;
}

void worker_loop_to_group(struct worker *worker, struct frame *frames, unsigned int count)
{
	struct packet packet;

	frames_seal(frames, count);
	for (unsigned int i = 0; i < count; i++)
		if (packet_parse(&frames[i], &packet) == FRAME_ROCE)
			worker_deliver_to_group(worker, &frames[i], &packet, FROM_LINK);
}
