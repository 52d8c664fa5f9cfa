/* SPDX-License-Identifier: BSD-3-Clause */
/* DPDK's Ethernet, IPv4 and UDP headers, found in a frame. */
#ifndef DPV_WIRE_INET_H
#define DPV_WIRE_INET_H

#include <netinet/in.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "wire/headers.h"

enum { DEFAULT_TTL = 64 };

static inline struct rte_ether_hdr *ether_header(uint8_t *frame)
{
	return (struct rte_ether_hdr *)frame;
}

static inline struct rte_ipv4_hdr *ipv4_header(uint8_t *frame)
{
	return (struct rte_ipv4_hdr *)(frame + IPV4_OFFSET);
}

static inline struct rte_udp_hdr *udp_header(uint8_t *frame)
{
	return (struct rte_udp_hdr *)(frame + UDP_OFFSET);
}

static inline void ether_fill(uint8_t *frame, const uint8_t *dest, const uint8_t *source,
			      uint16_t type)
{
	struct rte_ether_hdr *ether = ether_header(frame);

	memcpy(&ether->dst_addr, dest, MAC_LEN);
	memcpy(&ether->src_addr, source, MAC_LEN);
	ether->ether_type = htobe16(type);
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
