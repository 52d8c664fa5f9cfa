/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP (RFC 826). */
#include <rte_arp.h>
#include <rte_common.h>

#include "ip/ip.h"
#include "util/clock.h"
#include "wire/inet.h"

enum { ARP_FRAME_LEN = ETHER_LEN + sizeof(struct rte_arp_hdr) };

/* Far sooner than a kernel asks again, because a QP's whole retry budget may be under a second. */
#define FIRST_INTERVAL (2 * MSEC)
enum { MAX_DOUBLINGS = 6, REQUESTS_IN_A_SECOND = 14 };

/* After a pause this long, earlier silence says nothing. */
#define FORGET_AFTER  (1000 * MSEC)
#define REFRESH_AFTER (10000 * MSEC)

static void build(const struct ip_host *host, struct frame *frame, uint16_t opcode,
		  const uint8_t *dest_mac, uint32_t dest_ip)
{
	struct rte_arp_hdr *arp = (struct rte_arp_hdr *)(frame->data + ETHER_LEN);

	ether_fill(frame->data, dest_mac, host->link->mac, RTE_ETHER_TYPE_ARP);
	*arp = (struct rte_arp_hdr){
		.arp_hardware = htobe16(RTE_ARP_HRD_ETHER),
		.arp_protocol = htobe16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = MAC_LEN,
		.arp_plen = sizeof(dest_ip),
		.arp_opcode = htobe16(opcode),
		.arp_data = { .arp_sip = host->config.addr, .arp_tip = dest_ip },
	};
	memcpy(&arp->arp_data.arp_sha, host->link->mac, MAC_LEN);
	if (opcode == RTE_ARP_OP_REPLY)
		memcpy(&arp->arp_data.arp_tha, dest_mac, MAC_LEN);
	frame->len = ARP_FRAME_LEN;
}

void arp_solicit(struct ip_host *host, struct neighbour *neighbour, struct frame_supply *supply,
		 uint64_t now)
{
	static const uint8_t broadcast[MAC_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

	if (neighbour->is_static || now < neighbour->next_request || !supply_left(supply))
		return;
	build(host, supply_take(supply), RTE_ARP_OP_REQUEST, broadcast, neighbour->addr);
	host->counters->value[COUNT_tx_arp_requests]++;
	if (now - neighbour->next_request > FORGET_AFTER)
		neighbour->unanswered = 0;
	neighbour->next_request =
		now + (FIRST_INTERVAL << RTE_MIN(neighbour->unanswered, MAX_DOUBLINGS));
	if (!arp_has_failed(neighbour))
		neighbour->unanswered++;
}

void arp_refresh(struct ip_host *host, struct neighbour *neighbour, struct frame_supply *supply,
		 uint64_t now)
{
	if (unlikely(now >= neighbour->next_request + REFRESH_AFTER))
		arp_solicit(host, neighbour, supply, now);
}

bool arp_has_failed(const struct neighbour *neighbour)
{
	return neighbour->unanswered == REQUESTS_IN_A_SECOND;
}

static bool is_well_formed(const struct frame *frame, const struct rte_arp_hdr *arp)
{
	return frame->len >= ARP_FRAME_LEN && arp->arp_hardware == htobe16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == htobe16(RTE_ETHER_TYPE_IPV4) && arp->arp_hlen == MAC_LEN &&
	       arp->arp_plen == sizeof(arp->arp_data.arp_sip) &&
	       !rte_is_multicast_ether_addr(&arp->arp_data.arp_sha);
}

void arp_receive(struct ip_host *host, const struct frame *frame, struct frame_supply *supply)
{
	const struct rte_arp_hdr *arp = (const struct rte_arp_hdr *)(frame->data + ETHER_LEN);
	const uint8_t *sender_mac = arp->arp_data.arp_sha.addr_bytes;
	uint64_t *counts = host->counters->value;

	if (!is_well_formed(frame, arp)) {
		counts[COUNT_rx_malformed]++;
		return;
	}
	neighbour_learn(host, arp->arp_data.arp_sip, sender_mac);
	if (arp->arp_data.arp_tip != host->config.addr) {
		counts[COUNT_rx_not_for_us]++;
		return;
	}
	if (arp->arp_opcode != htobe16(RTE_ARP_OP_REQUEST))
		return;
	if (!supply_left(supply)) {
		counts[COUNT_rx_no_room]++;
		return;
	}
	build(host, supply_take(supply), RTE_ARP_OP_REPLY, sender_mac, arp->arp_data.arp_sip);
	counts[COUNT_tx_arp_replies]++;
}
