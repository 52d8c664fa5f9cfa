/* SPDX-License-Identifier: BSD-3-Clause */
/* A RoCE packet's headers as plain values, and the way from and to a frame. */
#ifndef DPV_WIRE_PACKET_H
#define DPV_WIRE_PACKET_H

#include <stdbool.h>
#include <stdint.h>

#include "util/span.h"
#include "wire/frame.h"
#include "wire/gid.h"
#include "wire/headers.h"
#include "wire/lookahead.h"
#include "wire/opcode.h"

/* Host byte order, but for IP addresses and imm. Fields of absent headers are undefined. */
struct packet {
	uint8_t opcode;
	bool solicited;
	bool ack_req;
	uint8_t syndrome;
	uint32_t psn;    /* The builder uses the low 24 bits, as it does of msn. */
	uint32_t length; /* Of the payload, without its pad. */
	uint32_t imm;
	uint64_t va;
	uint32_t rkey;
	uint32_t dma_length;
	uint64_t swap_add;
	uint64_t compare;
	uint64_t original;
	uint32_t msn;
	uint32_t invalidate_rkey;
	uint32_t qkey;
	uint32_t source_qp;
	/* The builder takes these two from its template, but for a DETH, RDETH or relay header. */
	uint32_t dest_qp;
	uint16_t pkey;
	uint8_t placement;
	uint8_t selectivity;
	uint32_t context;     /* The RDETH's EE context, or the XRCETH's SRQ. */
	uint16_t source_port; /* UDP's, with an SRDETH. */
	const void *vendor;   /* The SRDETH or relay header, as it lies in the frame. */

	/* Set by the parser only: the builder has them from its template and the opcode. */
	uint32_t properties;
	union dpv_gid source_ip;
	union dpv_gid dest_ip;
	uint16_t vlan; /* 0 without a tag. */
	uint8_t pad;
	bool is_marked; /* A switch has found congestion. */
	const uint8_t *ether_header;
	const uint8_t *ip_header;
	const uint8_t *shared_ip; /* Where that lies in the frame's shared bytes, if it has any. */
	const uint8_t *payload;
	struct lookahead *ahead; /* Or NULL. It lasts only as long as the frame. */
};

enum frame_kind {
	FRAME_ROCE,
	FRAME_ARP,
	FRAME_ICMP, /* Unfragmented, with a sound IP header that has no options. */
	FRAME_OTHER,
	FRAME_MALFORMED,
	FRAME_BAD_ICRC,
	FRAME_IGMP,
	FRAME_ICMPV6,
};

/*
 * Sort a frame of any content. Only FRAME_ROCE fills in all of packet, and its ICRC has then
 * passed. ARP, ICMP, ICMPv6 and IGMP get vlan and ether_header, and their message as payload and
 * length; all but ARP get ip_header and the addresses as well.
 */
enum frame_kind packet_parse(const struct frame *frame, struct packet *packet);

/* The same, but ahead may hold a part of this frame's sum. It is passed on in packet. */
enum frame_kind packet_parse_ahead(const struct frame *frame, struct lookahead *ahead,
				   struct packet *packet);

/* The BTH of what looks like a RoCE frame, or NULL. For steering: it checks next to nothing. */
const struct bth *frame_bth(const struct frame *frame);

/* The number of the QP that it is for, or on RD of the EE context; or 0. */
uint32_t frame_dest_qp(const struct frame *frame);

/* The same, once it is parsed. */
static inline uint32_t packet_recipient(const struct packet *packet)
{
	return packet->properties & HAS_RDETH ? packet->context : packet->dest_qp;
}

/* Whether it may be answered: neither its source address nor its source MAC is a group's. */
static inline bool packet_has_one_sender(const struct packet *packet)
{
	return !gid_is_multicast(&packet->source_ip) && !(packet->ether_header[MAC_LEN] & 1);
}

/* What the headers of one connection's packets have in common. */
struct route {
	uint8_t source_mac[MAC_LEN];
	uint16_t tci; /* Of the VLAN tag. */
	union dpv_gid source_ip;
	union dpv_gid dest_ip;
	uint32_t source_qp;
	uint32_t dest_qp;
	uint32_t flow_label; /* 0 derives one from the QP numbers. */
	uint8_t traffic_class;
	uint8_t hop_limit;
	bool takes_marks; /* Its sender heeds CNPs, so a switch may mark in place of dropping. */
};

/* Those headers ready to copy, from the destination MAC through the BTH. */
struct header_template {
	uint8_t bytes[80];
	uint8_t ip_offset;
	uint8_t bth_offset;
	bool is_ipv6;
};

static inline uint32_t template_dest_qp(const struct header_template *headers)
{
	const struct bth *bth = (const void *)(headers->bytes + headers->bth_offset);

	return be32toh(bth->dest_qp) & MASK_24;
}

/* The destination MAC and the P_Key are left zero. */
void template_init(struct header_template *headers, const struct route *route);
void template_set_mac(struct header_template *headers, packed_mac dest_mac);
void template_set_pkey(struct header_template *headers, uint16_t pkey);

/* Headers for answering a packet, to the MAC that it came from. */
void template_init_reply(struct header_template *headers, const struct packet *packet);

/* Fill a frame. The spans add up to packet->length, and none is empty. */
void packet_build(struct frame *frame, const struct header_template *headers,
		  const struct packet *packet, const struct span *spans, unsigned int span_count);

void packet_build_cnp(struct frame *frame, const struct header_template *headers);

/*
 * Finish the ICRCs, from which packet_build() left out the headers and any short payload. Reading
 * fresh headers as vectors stalls until their stores are done, so it is much faster to sum a burst
 * after building it all.
 */
void frames_seal(struct frame *frames, unsigned int count);

#endif
