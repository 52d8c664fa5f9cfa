/* SPDX-License-Identifier: BSD-3-Clause */
/* What RoCE needs of an IPv4 host: a next hop, ARP and ICMP echo. Addresses are big-endian. */
#ifndef DPV_IP_IP_H
#define DPV_IP_IP_H

#include <stdbool.h>
#include <stdint.h>

#include "link/link.h"
#include "util/counters.h"
#include "util/map.h"

enum { MAX_NEIGHBOURS = 16384 };

struct ip_config {
	uint32_t addr;
	uint32_t gateway; /* 0 if there is none. */
	uint8_t prefix_len;
};

/* It exists only while a QP or the user holds it, so no peer can fill the table. */
struct neighbour {
	uint32_t addr;
	uint32_t users;
	uint32_t version; /* 0 until the MAC is known; then it changes whenever the MAC does. */
	uint8_t mac[MAC_LEN];
	bool is_static;
	uint8_t unanswered; /* ARP requests since the last answer. */
	uint64_t next_request;
};

struct ip_host {
	struct ip_config config;
	const struct link_info *link;
	struct counters *counters;
	struct map *neighbours;
	struct neighbour self;
	bool learned; /* A MAC has become known. The worker clears this. */
};

/* route.c */

/* Read "192.0.2.2/24" and a gateway, either of which may be NULL. Returns 0 or fail(). */
int ip_config_parse(struct ip_config *config, const char *addr, const char *gateway);

/* Whether addr is another host's on our subnet. */
bool ip_is_on_link(const struct ip_config *config, uint32_t addr);

/* Returns 0 or fail(). */
int ip_next_hop(const struct ip_config *config, uint32_t dest, uint32_t *hop);

/* neighbour.c */

/* Returns 0 or -ENOMEM. Either way ip_host_fini() may follow. */
int ip_host_init(struct ip_host *host, const struct ip_config *config, const struct link_info *link,
		 struct counters *counters);
void ip_host_fini(struct ip_host *host);

/* Hold the neighbour that leads to dest. Returns it or fail_null(). */
struct neighbour *neighbour_get(struct ip_host *host, uint32_t dest);
void neighbour_put(struct ip_host *host, struct neighbour *neighbour);

/* Fix a MAC, or with NULL hand the address back to ARP. Returns 0 or fail(). */
int neighbour_set_static(struct ip_host *host, uint32_t addr, const uint8_t *mac);

/* Note what ARP says of an address, if anything holds it. */
void neighbour_learn(struct ip_host *host, uint32_t addr, const uint8_t *mac);

/* arp.c */

/* Ask for a neighbour's MAC, if it is time to. Its next_request then says when it next is. */
void arp_solicit(struct ip_host *host, struct neighbour *neighbour, struct frame_supply *supply,
		 uint64_t now);

/* Ask again now and then for a MAC that is known, for senders that would never notice a change. */
void arp_refresh(struct ip_host *host, struct neighbour *neighbour, struct frame_supply *supply,
		 uint64_t now);

/* Whether a second of steady asking has brought no answer. */
bool arp_has_failed(const struct neighbour *neighbour);

void arp_receive(struct ip_host *host, const struct frame *frame, struct frame_supply *supply);

/* icmp.c */

/* The frame must have parsed as FRAME_ICMP. */
void icmp_receive(struct ip_host *host, const struct frame *frame, struct frame_supply *supply);

#endif
