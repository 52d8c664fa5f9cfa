/* SPDX-License-Identifier: BSD-3-Clause */
/* What the IP host's files share among themselves. */
#ifndef DPV_IP_INTERNAL_H
#define DPV_IP_INTERNAL_H

#include "ip/ip.h"
#include "util/clock.h"
#include "wire/inet.h"

static inline void ip_count(struct ip_host *host, enum counter counter)
{
	host->counters.value[counter]++;
}

static inline const uint8_t *sender_mac(const struct inbound *in)
{
	return ether_header(in->frame->data)->src_addr.addr_bytes;
}

/* message.c: ICMP, ICMPv6 and IGMP, all of which have their checksum in bytes 2 and 3. */

struct envelope {
	const union dpv_gid *source;
	const union dpv_gid *dest;
	const uint8_t *dest_mac; /* NULL if dest is a group. */
	uint16_t vlan;
	uint8_t protocol;
	uint8_t hop_limit;
	bool router_alert;
};

/* Fill a frame with a message whose first byte is replaced by type, and give it its checksum. */
void message_build(const struct ip_host *host, struct frame *frame, const struct envelope *envelope,
		   uint8_t type, const void *message, uint32_t len);

/* Whether a message has its eight fixed bytes, a right checksum and a single sender. */
bool message_is_sound(const struct inbound *in);

/* arp.c */

void arp_request(struct ip_host *host, struct frame *frame, const struct neighbour *neighbour);

/* discovery.c */

extern const union dpv_gid all_nodes;

union dpv_gid solicited_node(const union dpv_gid *gid);
void discovery_request(struct ip_host *host, struct frame *frame,
		       const struct neighbour *neighbour);

void discovery_announce(struct ip_host *host, struct frame *frame,
			const struct ip_address *address);

/* For a sound solicitation or advertisement. */
void discovery_receive(struct ip_host *host, const struct inbound *in);

/* group.c */

/* For a sound query. */
void mld_receive(struct ip_host *host, const struct inbound *in);

#endif
