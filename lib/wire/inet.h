/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet, IP and UDP headers. */
#ifndef DPV_WIRE_INET_H
#define DPV_WIRE_INET_H

#include <netinet/in.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "wire/gid.h"
#include "wire/headers.h"

enum { DEFAULT_TTL = 64 };

static inline struct rte_ether_hdr *ether_header(uint8_t *frame)
{
	return (struct rte_ether_hdr *)frame;
}

/* Where the IP header lies in a frame that is at least ETHER_LEN long. */
static inline uint32_t ether_header_len(uint8_t *frame)
{
	return ether_header(frame)->ether_type == htobe16(RTE_ETHER_TYPE_VLAN)
		       ? ETHER_LEN + VLAN_LEN
		       : ETHER_LEN;
}

/* In host order, from behind any tag. The frame holds that whole header. */
static inline uint16_t ether_type(uint8_t *frame)
{
	const uint8_t *end = frame + ether_header_len(frame);

	return end[-2] << 8 | end[-1];
}

/* A tci whose VLAN is 0 gives no tag. Returns what follows the header. */
static inline uint8_t *ether_fill(uint8_t *frame, const uint8_t *dest, const uint8_t *source,
				  uint16_t tci, uint16_t type)
{
	struct rte_ether_hdr *ether = ether_header(frame);

	memcpy(&ether->dst_addr, dest, MAC_LEN);
	memcpy(&ether->src_addr, source, MAC_LEN);
	if (!(tci & VLAN_ID_MASK)) {
		ether->ether_type = htobe16(type);
		return frame + ETHER_LEN;
	}
	ether->ether_type = htobe16(RTE_ETHER_TYPE_VLAN);
	*(struct rte_vlan_hdr *)(ether + 1) = (struct rte_vlan_hdr){ htobe16(tci), htobe16(type) };
	return frame + ETHER_LEN + VLAN_LEN;
}

/* Newer C libraries have one in <netinet/ip6.h>, which DPDK includes. Theirs is shifted. */
#undef IPV6_VERSION

enum { IPV6_VERSION = 6, IPV6_VERSION_SHIFT = 28, IPV6_CLASS_SHIFT = 20 };

/* All but the length. class_and_label are the low 28 bits of the first word. */
static inline void ipv6_fill(struct rte_ipv6_hdr *ip, const union dpv_gid *source,
			     const union dpv_gid *dest, uint8_t protocol, uint8_t hop_limit,
			     uint32_t class_and_label)
{
	ip->vtc_flow = htobe32((uint32_t)IPV6_VERSION << IPV6_VERSION_SHIFT | class_and_label);
	ip->proto = protocol;
	ip->hop_limits = hop_limit;
	memcpy(&ip->src_addr, source, sizeof(*source));
	memcpy(&ip->dst_addr, dest, sizeof(*dest));
}

static inline uint16_t checksum_fold(uint32_t sum)
{
	sum = (sum >> 16) + (sum & 0xffff);
	return (uint16_t)(sum + (sum >> 16));
}

/* The ones' complement sum of a header without options: 0xffff if its checksum is right. */
static inline uint16_t ipv4_sum(const struct rte_ipv4_hdr *ip)
{
	uint64_t sum = 0;

	for (size_t offset = 0; offset < IPV4_LEN; offset += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, (const uint8_t *)ip + offset, sizeof(word));
		sum += word;
	}
	return checksum_fold((uint32_t)(sum >> 16) + (sum & 0xffff));
}

#endif
