/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast membership by IGMPv2 (RFC 2236) and MLDv1 (RFC 2710), which newer routers accept. */
#include <errno.h>
#include <netinet/icmp6.h>
#include <netinet/igmp.h>
#include <stdlib.h>

#include <rte_common.h>

#include "ip/internal.h"
#include "util/error.h"

#define REPEAT_AFTER  SEC
#define NO_ROOM_RETRY MSEC

enum { MLD_GROUP_OFFSET = 8, MLD_LEN = MLD_GROUP_OFFSET + sizeof(union dpv_gid) };

static void report_by(struct ip_host *host, struct group *group, uint64_t when)
{
	group->report_at = RTE_MIN(group->report_at, when);
	host->report_at = RTE_MIN(host->report_at, when);
	host->news++;
}

static struct group *add_group(struct ip_host *host, const union dpv_gid *gid)
{
	struct group *group = calloc(1, sizeof(*group));
	int error = group ? map_add(host->groups, gid, group) : -ENOMEM;

	if (error) {
		free(group);
		return fail_null(-error, "there is no room for another multicast group");
	}
	group->gid = *gid;
	LIST_INSERT_HEAD(&host->group_list, group, entry);
	return group;
}

static void remove_group(struct ip_host *host, struct group *group)
{
	LIST_REMOVE(group, entry);
	map_remove(host->groups, &group->gid);
	free(group);
}

struct group *group_get(struct ip_host *host, const union dpv_gid *gid)
{
	struct group *group = map_find(host->groups, gid);

	if (!group)
		group = add_group(host, gid);
	if (group && !group->users++) {
		group->repeats = 1;
		report_by(host, group, 0);
	}
	return group;
}

void group_put(struct ip_host *host, struct group *group)
{
	if (--group->users)
		return;
	if (group->reported)
		report_by(host, group, 0);
	else
		remove_group(host, group);
}

void groups_rejoin(struct ip_host *host)
{
	for (struct group *group = LIST_FIRST(&host->group_list); group;
	     group = LIST_NEXT(group, entry)) {
		group->repeats = 1;
		report_by(host, group, 0);
	}
}

static void build_igmp(const struct ip_host *host, struct frame *frame, const struct group *group,
		       const struct ip_address *from)
{
	const union dpv_gid all_routers = gid_from_ipv4(htobe32(INADDR_ALLRTRS_GROUP));
	const struct envelope envelope = {
		.source = &from->gid,
		.dest = group->users ? &group->gid : &all_routers,
		.vlan = from->vlan,
		.protocol = IPPROTO_IGMP,
		.hop_limit = 1,
		.router_alert = true,
	};
	const struct igmp message = { .igmp_group.s_addr = gid_ipv4(&group->gid) };

	message_build(host, frame, &envelope,
		      group->users ? IGMP_V2_MEMBERSHIP_REPORT : IGMP_V2_LEAVE_GROUP, &message,
		      sizeof(message));
}

static void build_mld(const struct ip_host *host, struct frame *frame, const struct group *group,
		      const struct ip_address *from)
{
	static const union dpv_gid all_routers = { .raw = { 0xff, 0x02, [15] = 0x02 } };
	const uint8_t *mac = host->link->mac;
	/* Routers take MLD only from a link-local address. */
	const union dpv_gid source = { .raw = { 0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2], 0xff,
						0xfe, mac[3], mac[4], mac[5] } };
	const struct envelope envelope = {
		.source = &source,
		.dest = group->users ? &group->gid : &all_routers,
		.vlan = from->vlan,
		.protocol = IPPROTO_ICMPV6,
		.hop_limit = 1,
		.router_alert = true,
	};
	uint8_t message[MLD_LEN] = { 0 };

	memcpy(message + MLD_GROUP_OFFSET, &group->gid, sizeof(group->gid));
	message_build(host, frame, &envelope,
		      group->users ? MLD_LISTENER_REPORT : MLD_LISTENER_REDUCTION, message,
		      sizeof(message));
}

/* Every host is in these two, and none says so. */
static bool is_all_hosts(const union dpv_gid *gid)
{
	return gid_is_ipv4(gid) ? gid_ipv4(gid) == htobe32(INADDR_ALLHOSTS_GROUP)
				: gid_equal(gid, &all_nodes);
}

static void report(struct ip_host *host, struct group *group, struct frame_supply *supply,
		   uint64_t now)
{
	FOR_EACH_ADDRESS(from, ip_config(host)) {
		if (from != ip_first_on(ip_config(host), &group->gid, from->vlan) ||
		    is_all_hosts(&group->gid))
			continue;
		(gid_is_ipv4(&group->gid) ? build_igmp : build_mld)(host, supply_take(supply),
								    group, from);
		ip_count(host, COUNT_tx_group_messages);
	}
	group->report_at = group->repeats ? now + REPEAT_AFTER : NEVER;
	group->repeats = 0;
	group->reported = true;
}

void groups_report(struct ip_host *host, struct frame_supply *supply, uint64_t now)
{
	struct group *next;

	if (now < host->report_at)
		return;
	host->report_at = NEVER;
	for (struct group *group = LIST_FIRST(&host->group_list); group; group = next) {
		next = LIST_NEXT(group, entry);
		if (group->report_at <= now && supply_left(supply) < ip_config(host)->count) {
			host->report_at = now + NO_ROOM_RETRY;
			return;
		}
		if (group->report_at <= now)
			report(host, group, supply, now);
		if (group->users)
			host->report_at = RTE_MIN(host->report_at, group->report_at);
		else
			remove_group(host, group);
	}
}

/* The delay differs among hosts and groups, so that answers do not all come at once. */
static void take_query(struct ip_host *host, const struct inbound *in, const union dpv_gid *gid,
		       bool is_general, uint64_t max_delay)
{
	if (!ip_first_on(ip_config(host), &in->packet->dest_ip, in->packet->vlan)) {
		ip_count(host, COUNT_rx_not_for_us);
		return;
	}
	for (struct group *group = LIST_FIRST(&host->group_list); group;
	     group = LIST_NEXT(group, entry)) {
		uint64_t hash =
			(in->now ^ group->gid.global.interface_id) * 0x9e3779b97f4a7c15 >> 24;

		if (is_general ? gid_same_version(&group->gid, &in->packet->dest_ip)
			       : gid_equal(&group->gid, gid))
			report_by(host, group, in->now + hash % (max_delay + 1));
	}
}

/* Later versions code long delays in floating point. Read plainly they are shorter, so safe. */
void igmp_receive(struct ip_host *host, const struct inbound *in)
{
	struct igmp query;
	union dpv_gid gid;

	if (!message_is_sound(in)) {
		ip_count(host, COUNT_rx_malformed);
		return;
	}
	memcpy(&query, in->packet->payload, sizeof(query));
	gid = gid_from_ipv4(query.igmp_group.s_addr);
	if (query.igmp_type == IGMP_MEMBERSHIP_QUERY)
		take_query(host, in, &gid, !query.igmp_group.s_addr,
			   query.igmp_code * (100 * MSEC));
	else
		ip_count(host, COUNT_rx_not_for_us);
}

void mld_receive(struct ip_host *host, const struct inbound *in)
{
	const uint8_t *query = in->packet->payload;
	union dpv_gid gid;

	if (in->packet->length < MLD_LEN || !gid_is_link_local(&in->packet->source_ip)) {
		ip_count(host, COUNT_rx_malformed);
		return;
	}
	memcpy(&gid, query + MLD_GROUP_OFFSET, sizeof(gid));
	take_query(host, in, &gid, gid_is_zero(&gid), (query[4] << 8 | query[5]) * MSEC);
}
