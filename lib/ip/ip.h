/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What RoCE needs of an IP host: neighbours, echo and multicast groups, for both versions.
 * Callers exclude each other. Only what is atomic or fixed may be read meanwhile.
 */
#ifndef DPV_IP_IP_H
#define DPV_IP_IP_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "ip/address.h"
#include "link/link.h"
#include "util/clock.h"
#include "util/counters.h"
#include "util/map.h"
#include "wire/packet.h"

enum { MAX_NEIGHBOURS = 16384, MAX_GROUPS = 1024 };

/* It exists only while a path or the user holds it, so no peer can fill the table. */
struct neighbour {
	union dpv_gid gid;
	const struct ip_address *via; /* Ours, on its link. */
	uint32_t users;
	_Atomic packed_mac mac; /* 0 until it is known. */
	bool is_static;
	bool is_group;      /* Its MAC follows from its address. */
	uint8_t unanswered; /* Requests since the last answer. */
	_Atomic uint64_t next_request;
};

struct member;

/* A multicast group that we have joined, on every VLAN that has an address of its version. */
struct group {
	union dpv_gid gid;
	uint32_t users;  /* At 0 it stays only until its leave is sent. */
	uint8_t repeats; /* Unasked reports still to come after the next. */
	bool reported;
	uint64_t report_at;
	LIST_ENTRY(group) entry;
	LIST_HEAD(, member) members; /* The worker's. */
};

/* Our addresses. It never changes, and stays until the host goes, so any thread may read it. */
struct identity {
	struct ip_config config;
	struct neighbour self[MAX_ADDRESSES];
	struct identity *older;
};

struct ip_host {
	_Atomic(struct identity *) identity;
	struct identity *identities; /* All that it has had, the newest first. */
	uint32_t identity_count;
	/* It has no addresses of its own, but the machine's and those of the link's uplink. */
	bool follows_uplink;
	const struct link_info *link;
	struct counters counters;
	struct map *neighbours;
	struct map *groups;
	LIST_HEAD(, group) group_list;
	uint32_t groups_used; /* By QPs. */
	uint64_t report_at;   /* No group's is earlier. */
	atomic_uint news;     /* Moves when a MAC becomes known, or a report due. */
};

/* A frame that is not RoCE, and the means to answer it. */
struct inbound {
	const struct frame *frame;
	const struct packet *packet;
	struct frame_supply *supply;
	uint64_t now;
};

static inline const struct ip_config *ip_config(const struct ip_host *host)
{
	return &atomic_load_explicit(&host->identity, memory_order_acquire)->config;
}

/* host.c */

/* With no addresses it follows the uplink. Returns 0 or -ENOMEM; ip_host_fini() may follow. */
int ip_host_init(struct ip_host *host, const struct ip_config *config,
		 const struct link_info *link);
void ip_host_fini(struct ip_host *host);

/* Take an uplink's addresses for our first. Returns whether anything changed. */
bool ip_host_follow(struct ip_host *host, const struct uplink *uplink);

/* 1 if it is ours or, behind an uplink, the machine's; 0 if not; or fail() from a system call. */
int ip_is_ours(const struct ip_host *host, const union dpv_gid *gid);

/* The address that all traffic within the machine bears, at both ends. Needs follows_uplink. */
const struct ip_address *ip_loopback(const struct ip_host *host);

/* The largest path MTU to a destination, or with NULL to other hosts. */
enum dpv_mtu ip_path_mtu(const struct ip_host *host, const union dpv_gid *dest);

/* Tell the link which MAC has our addresses, as far as the supply goes. */
void ip_announce(struct ip_host *host, struct frame_supply *supply);

/* neighbour.c */

struct map *neighbours_create(bool use_eal);

/* Hold the neighbour that leads to dest, which is of from's version. Returns it or fail_null(). */
struct neighbour *neighbour_get(struct ip_host *host, const struct ip_address *from,
				const union dpv_gid *dest);
void neighbour_put(struct ip_host *host, struct neighbour *neighbour);

/* Fix a MAC, or with NULL let it be asked for again. Returns 0 or fail(). */
int neighbour_set_static(struct ip_host *host, const union dpv_gid *gid, const uint8_t *mac);

/* Note what the wire says of an address, if anything holds it. A known MAC yields to overrides. */
void neighbour_learn(struct ip_host *host, const union dpv_gid *gid, uint16_t vlan,
		     const uint8_t *mac, bool overrides);

/* solicit.c */

/* Ask for a neighbour's MAC, if it is time to. Its next_request then says when it next is. */
void neighbour_solicit(struct ip_host *host, struct neighbour *neighbour,
		       struct frame_supply *supply, uint64_t now);

/* Senders that would never notice a change of MAC ask again now and then. For any thread. */
static inline bool neighbour_is_stale(const struct neighbour *neighbour, uint64_t now)
{
	return !neighbour->is_static && !neighbour->is_group &&
	       now >= neighbour->next_request + 10 * SEC;
}

/*
 * Whether a second of steady asking has brought no answer, so that later senders need not wait too.
 * It counts requests, and a device that is seldom polled sends few: so each sender also keeps time.
 */
bool neighbour_is_silent(const struct neighbour *neighbour);

/* group.c */

/* Hold a group, and join it if it is new. Returns it or fail_null(). */
struct group *group_get(struct ip_host *host, const union dpv_gid *gid);
void group_put(struct ip_host *host, struct group *group);

/* Report every group soon, as from a new address. */
void groups_rejoin(struct ip_host *host);

/* Send the reports and leaves that are due. host->report_at then says when more are. */
void groups_report(struct ip_host *host, struct frame_supply *supply, uint64_t now);

/* Each of these takes a frame of its kind: in arp.c, icmp.c and group.c. */

void arp_receive(struct ip_host *host, const struct inbound *in);
void icmp_receive(struct ip_host *host, const struct inbound *in);
void icmpv6_receive(struct ip_host *host, const struct inbound *in);
void igmp_receive(struct ip_host *host, const struct inbound *in);

#endif
