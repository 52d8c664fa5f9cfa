/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP (RFC 826). */
#include <rte_arp.h>

#include "ip/internal.h"

static void build(const struct ip_host *host, struct frame *frame, const struct ip_address *from,
		  uint16_t opcode, const uint8_t *dest_mac, uint32_t dest_ip)
{
	uint8_t *start =
		ether_fill(frame->data, dest_mac, host->link->mac, from->vlan, RTE_ETHER_TYPE_ARP);
	struct rte_arp_hdr *arp = (struct rte_arp_hdr *)start;

	*arp = (struct rte_arp_hdr){
		.arp_hardware = htobe16(RTE_ARP_HRD_ETHER),
		.arp_protocol = htobe16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = MAC_LEN,
		.arp_plen = sizeof(dest_ip),
		.arp_opcode = htobe16(opcode),
		.arp_data = { .arp_sip = gid_ipv4(&from->gid), .arp_tip = dest_ip },
	};
	memcpy(&arp->arp_data.arp_sha, host->link->mac, MAC_LEN);
	if (opcode == RTE_ARP_OP_REPLY)
		memcpy(&arp->arp_data.arp_tha, dest_mac, MAC_LEN);
	frame->len = (uint32_t)(start - frame->data) + sizeof(*arp);
}

void arp_request(struct ip_host *host, struct frame *frame, const struct neighbour *neighbour)
{
	static const uint8_t broadcast[MAC_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

	build(host, frame, neighbour->via, RTE_ARP_OP_REQUEST, broadcast,
	      gid_ipv4(&neighbour->gid));
	ip_count(host, COUNT_tx_arp_requests);
}

static bool is_well_formed(const struct rte_arp_hdr *arp, uint32_t len)
{
	return len >= sizeof(*arp) && arp->arp_hardware == htobe16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == htobe16(RTE_ETHER_TYPE_IPV4) && arp->arp_hlen == MAC_LEN &&
	       arp->arp_plen == sizeof(arp->arp_data.arp_sip) &&
	       !rte_is_multicast_ether_addr(&arp->arp_data.arp_sha);
}

void arp_receive(struct ip_host *host, const struct inbound *in)
{
	const struct rte_arp_hdr *arp = (const void *)in->packet->payload;
	const struct ip_address *ours;
	union dpv_gid sender, target;

	if (!is_well_formed(arp, in->packet->length)) {
		ip_count(host, COUNT_rx_malformed);
		return;
	}
	sender = gid_from_ipv4(arp->arp_data.arp_sip);
	target = gid_from_ipv4(arp->arp_data.arp_tip);
	neighbour_learn(host, &sender, in->packet->vlan, arp->arp_data.arp_sha.addr_bytes, true);
	ours = ip_find_on(ip_config(host), &target, in->packet->vlan);
	if (!ours) {
		ip_count(host, COUNT_rx_not_for_us);
		return;
	}
	if (arp->arp_opcode != htobe16(RTE_ARP_OP_REQUEST))
		return;
	if (!supply_left(in->supply)) {
		ip_count(host, COUNT_rx_no_room);
		return;
	}
	build(host, supply_take(in->supply), ours, RTE_ARP_OP_REPLY,
	      arp->arp_data.arp_sha.addr_bytes, arp->arp_data.arp_sip);
	ip_count(host, COUNT_tx_arp_replies);
}
