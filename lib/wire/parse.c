/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"
#include "wire/inet.h"
#include "wire/packet.h"

enum { FRAGMENT_BITS = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK };

enum {
	BEFORE_EXTENSIONS = ETHER_LEN + VLAN_LEN + UDP_LEN + sizeof(struct bth),
	RD_ATOMIC_LEN = sizeof(struct rdeth) + sizeof(struct deth) + sizeof(struct atomic_eth),
	RELAYED_ATOMIC_LEN = sizeof(struct relayeth) + sizeof(struct atomic_eth),
};

_Static_assert(BEFORE_EXTENSIONS + IPV6_LEN + RD_ATOMIC_LEN <= FRAME_HEAD &&
		       BEFORE_EXTENSIONS + IPV4_LEN + RELAYED_ATOMIC_LEN <= FRAME_HEAD,
	       "the longest headers lie within the head of a shared frame");

/* NULL for a relay header under IPv6, which is never sent and would push others out of the head. */
static const uint8_t *parse_service_header(const uint8_t *header, struct packet *packet)
{
	const struct rte_udp_hdr *udp = (const void *)(header - sizeof(struct bth) - UDP_LEN);

	if (packet->properties & (HAS_RDETH | HAS_XRCETH)) {
		packet->context = be32toh(((const struct rdeth *)header)->number) & MASK_24;
		return header + sizeof(struct rdeth);
	}
	if (unlikely(packet->properties & HAS_RELAYETH) && !gid_is_ipv4(&packet->dest_ip))
		return NULL;
	packet->vendor = header;
	packet->source_port = be16toh(udp->src_port);
	return header +
	       (packet->properties & HAS_SRDETH ? sizeof(struct srdeth) : sizeof(struct relayeth));
}

static void parse_extensions(const uint8_t *next, struct packet *packet)
{
	if (packet->properties & HAS_DETH) {
		const struct deth *deth = (const void *)next;

		packet->qkey = be32toh(deth->qkey);
		packet->source_qp = be32toh(deth->source_qp) & MASK_24;
		next += sizeof(*deth);
	}
	if (packet->properties & HAS_FETH) {
		uint32_t word = be32toh(((const struct feth *)next)->selectivity_placement);

		packet->placement = word & FETH_PLACEMENT_MASK;
		packet->selectivity = word >> FETH_SELECTIVITY_SHIFT & FETH_SELECTIVITY_MASK;
		next += sizeof(struct feth);
	}
	if (packet->properties & HAS_RETH) {
		const struct reth *reth = (const void *)next;

		packet->va = be64toh(reth->va);
		packet->rkey = be32toh(reth->rkey);
		packet->dma_length = be32toh(reth->dma_length);
		next += sizeof(*reth);
	}
	if (packet->properties & HAS_ATOMIC_ETH) {
		const struct atomic_eth *atomic = (const void *)next;

		packet->va = be64toh(atomic->va);
		packet->rkey = be32toh(atomic->rkey);
		packet->swap_add = be64toh(atomic->swap_add);
		packet->compare = be64toh(atomic->compare);
		next += sizeof(*atomic);
	}
	if (packet->properties & HAS_AETH) {
		uint32_t word = be32toh(((const struct aeth *)next)->syndrome_msn);

		packet->syndrome = word >> 24;
		packet->msn = word & MASK_24;
		next += sizeof(struct aeth);
	}
	if (packet->properties & HAS_ATOMIC_ACK_ETH)
		packet->original = be64toh(((const struct atomic_ack_eth *)next)->original);
	if (packet->properties & HAS_IMMDT)
		packet->imm = ((const struct immdt *)next)->data;
	if (packet->properties & HAS_IETH)
		packet->invalidate_rkey = be32toh(((const struct ieth *)next)->rkey);
}

/* len counts from the BTH up to the ICRC, and covers at least the BTH. */
static enum frame_kind parse_transport(const uint8_t *start, uint32_t len, struct packet *packet)
{
	const struct bth bth = *(const struct bth *)start;
	const struct opcode_info info = opcode_table[bth.opcode];
	uint32_t headers_len = sizeof(bth) + info.extension_len;

	packet->pad = (bth.flags >> BTH_PAD_SHIFT) & 3;
	if (unlikely(bth.flags & BTH_VERSION_MASK || len < headers_len + packet->pad))
		return FRAME_MALFORMED;
	packet->opcode = bth.opcode;
	packet->properties = info.properties;
	packet->solicited = bth.flags & BTH_SOLICITED;
	packet->pkey = be16toh(bth.pkey);
	packet->dest_qp = be32toh(bth.dest_qp) & MASK_24;
	packet->ack_req = be32toh(bth.psn) & BTH_ACK_REQ;
	packet->psn = be32toh(bth.psn) & MASK_24;
	packet->payload = start + headers_len;
	packet->length = len - headers_len - packet->pad;
	start += sizeof(bth);
	if (unlikely(info.properties & HAS_SERVICE_HEADER) &&
	    !(start = parse_service_header(start, packet)))
		return FRAME_MALFORMED;
	parse_extensions(start, packet);
	return FRAME_ROCE;
}

static uint32_t begin_icrc(const uint8_t *ip, uint32_t headers_len, uint32_t len)
{
	return headers_len == IPV6_LEN ? icrc.begin_ipv6(ip, len) : icrc.begin(ip, len);
}

static bool icrc_is_right(const uint8_t *ip, uint32_t headers_len, uint32_t covered,
			  const struct packet *packet)
{
	enum { IP_HEAD = (FRAME_HEAD - ETHER_LEN - VLAN_LEN) & ~3 };
	const uint8_t *whole = packet->shared_ip ? packet->shared_ip : ip;
	uint32_t left = covered - lookahead_summed(packet->ahead, whole + covered);
	uint32_t head = packet->shared_ip && left > IP_HEAD ? IP_HEAD : left;
	uint32_t crc = begin_icrc(ip, headers_len, head), sent;

	if (head < left)
		crc = icrc.extend(crc, whole + head, left - head);
	if (left < covered)
		crc = icrc.join(crc, packet->ahead->crc, covered - left);
	memcpy(&sent, whole + covered, ICRC_LEN);
	return crc == le32toh(sent);
}

/* The IP packet has headers_len bytes of headers, and len in all. */
static inline enum frame_kind parse_udp(const uint8_t *ip, uint32_t headers_len, uint32_t len,
					bool sound_ip, struct packet *packet)
{
	const struct rte_udp_hdr *udp = (const void *)(ip + headers_len);
	uint32_t covered = len - ICRC_LEN;
	enum frame_kind kind;

	if (unlikely(len < headers_len + UDP_LEN))
		return FRAME_MALFORMED;
	if (unlikely(udp->dst_port != htobe16(ROCE_UDP_PORT)))
		return FRAME_OTHER;
	if (unlikely(covered < headers_len + UDP_LEN + sizeof(struct bth) || len % 4 ||
		     be16toh(udp->dgram_len) != len - headers_len || !sound_ip))
		return FRAME_MALFORMED;
	if (unlikely(!icrc_is_right(ip, headers_len, covered, packet)))
		return FRAME_BAD_ICRC;
	kind = parse_transport((const uint8_t *)(udp + 1), covered - headers_len - UDP_LEN, packet);
	if (packet->shared_ip && likely(kind == FRAME_ROCE))
		packet->payload = packet->shared_ip + (packet->payload - ip);
	return kind;
}

static enum frame_kind message(enum frame_kind kind, const uint8_t *start, uint32_t offset,
			       uint32_t len, struct packet *packet)
{
	if (len < offset || packet->shared_ip)
		return FRAME_MALFORMED;
	packet->payload = start + offset;
	packet->length = len - offset;
	return kind;
}

/* Only IGMP has any use for options. */
static enum frame_kind parse_ipv4_options(const uint8_t *start, uint32_t room,
					  struct packet *packet)
{
	const struct rte_ipv4_hdr *ip = (const void *)start;
	uint32_t header_len = rte_ipv4_hdr_len(ip), len = be16toh(ip->total_length);

	if (ip->version_ihl >> 4 != 4 || header_len < IPV4_LEN || ip->next_proto_id == IPPROTO_UDP)
		return FRAME_MALFORMED;
	if (ip->next_proto_id != IPPROTO_IGMP)
		return FRAME_OTHER;
	if (len > room || len < header_len || rte_raw_cksum(ip, header_len) != 0xffff ||
	    ip->fragment_offset & htobe16(FRAGMENT_BITS))
		return FRAME_MALFORMED;
	return message(FRAME_IGMP, start, header_len, len, packet);
}

/* Ethernet pads short frames, so only IP knows how much of the room is the packet. */
static enum frame_kind parse_ipv4(const uint8_t *start, uint32_t room, struct packet *packet)
{
	const struct rte_ipv4_hdr *ip = (const void *)start;
	uint32_t len;

	if (unlikely(room < IPV4_LEN))
		return FRAME_MALFORMED;
	packet->source_ip = gid_from_ipv4(ip->src_addr);
	packet->dest_ip = gid_from_ipv4(ip->dst_addr);
	if (unlikely(ip->version_ihl != RTE_IPV4_VHL_DEF))
		return parse_ipv4_options(start, room, packet);
	len = be16toh(ip->total_length);
	packet->is_marked = (ip->type_of_service & ECN_MASK) == ECN_MARKED;
	if (unlikely(len < IPV4_LEN || len > room || ipv4_sum(ip) != 0xffff ||
		     ip->fragment_offset & htobe16(FRAGMENT_BITS)))
		return FRAME_MALFORMED;
	if (likely(ip->next_proto_id == IPPROTO_UDP))
		return parse_udp(start, IPV4_LEN, len,
				 ip->fragment_offset == htobe16(RTE_IPV4_HDR_DF_FLAG), packet);
	if (ip->next_proto_id == IPPROTO_ICMP)
		return message(FRAME_ICMP, start, IPV4_LEN, len, packet);
	return ip->next_proto_id == IPPROTO_IGMP ? message(FRAME_IGMP, start, IPV4_LEN, len, packet)
						 : FRAME_OTHER;
}

static enum frame_kind parse_ipv6(const uint8_t *start, uint32_t room, struct packet *packet)
{
	enum { OPTIONS_UNIT = 8 };
	const struct rte_ipv6_hdr *ip = (const void *)start;
	const uint8_t *options = start + IPV6_LEN;
	uint32_t len;

	if (unlikely(room < IPV6_LEN || start[0] >> 4 != IPV6_VERSION))
		return FRAME_MALFORMED;
	len = IPV6_LEN + be16toh(ip->payload_len);
	packet->is_marked = (be32toh(ip->vtc_flow) >> IPV6_CLASS_SHIFT & ECN_MASK) == ECN_MARKED;
	memcpy(&packet->source_ip, &ip->src_addr, sizeof(packet->source_ip));
	memcpy(&packet->dest_ip, &ip->dst_addr, sizeof(packet->dest_ip));
	/* Such addresses would pass for IPv4 ones. */
	if (unlikely(len > room || gid_is_ipv4(&packet->source_ip) ||
		     gid_is_ipv4(&packet->dest_ip)))
		return FRAME_MALFORMED;
	if (likely(ip->proto == IPPROTO_UDP))
		return parse_udp(start, IPV6_LEN, len, true, packet);
	if (ip->proto == IPPROTO_ICMPV6)
		return message(FRAME_ICMPV6, start, IPV6_LEN, len, packet);
	/* MLD comes behind a router alert. */
	if (ip->proto == IPPROTO_HOPOPTS && len >= IPV6_LEN + OPTIONS_UNIT &&
	    options[0] == IPPROTO_ICMPV6)
		return message(FRAME_ICMPV6, start, IPV6_LEN + OPTIONS_UNIT * (options[1] + 1), len,
			       packet);
	return FRAME_OTHER;
}

enum frame_kind packet_parse_ahead(const struct frame *frame, struct lookahead *ahead,
				   struct packet *packet)
{
	const uint8_t *next = frame->data + ETHER_LEN;
	uint32_t room = frame->len - ETHER_LEN;
	uint16_t type;

	if (unlikely(frame->len < ETHER_LEN))
		return FRAME_MALFORMED;
	type = ether_header(frame->data)->ether_type;
	packet->vlan = 0;
	if (type == htobe16(RTE_ETHER_TYPE_VLAN)) {
		const struct rte_vlan_hdr *tag = (const void *)next;

		if (unlikely(room < VLAN_LEN))
			return FRAME_MALFORMED;
		packet->vlan = be16toh(tag->vlan_tci) & VLAN_ID_MASK;
		type = tag->eth_proto;
		next += VLAN_LEN;
		room -= VLAN_LEN;
	}
	packet->ahead = ahead;
	packet->ether_header = frame->data;
	packet->ip_header = next;
	packet->shared_ip = frame->shared ? frame->shared + (next - frame->data) : NULL;
	if (likely(type == htobe16(RTE_ETHER_TYPE_IPV4)))
		return parse_ipv4(next, room, packet);
	if (type == htobe16(RTE_ETHER_TYPE_IPV6))
		return parse_ipv6(next, room, packet);
	return type == htobe16(RTE_ETHER_TYPE_ARP) ? message(FRAME_ARP, next, 0, room, packet)
						   : FRAME_OTHER;
}

enum frame_kind packet_parse(const struct frame *frame, struct packet *packet)
{
	return packet_parse_ahead(frame, NULL, packet);
}

const struct bth *frame_bth(const struct frame *frame)
{
	const struct rte_udp_hdr *udp;
	uint32_t ip_offset, udp_offset;
	const uint8_t *ip;
	bool is_ipv6;

	if (frame->len < ETHER_LEN + IPV4_LEN + UDP_LEN + sizeof(struct bth))
		return NULL;
	ip_offset = ether_header_len(frame->data);
	ip = frame->data + ip_offset;
	is_ipv6 = ether_type(frame->data) == RTE_ETHER_TYPE_IPV6;
	if (!is_ipv6 && ether_type(frame->data) != RTE_ETHER_TYPE_IPV4)
		return NULL;
	udp_offset = ip_offset + (is_ipv6 ? IPV6_LEN : IPV4_LEN);
	if (frame->len < udp_offset + UDP_LEN + sizeof(struct bth) ||
	    (is_ipv6 ? ((const struct rte_ipv6_hdr *)ip)->proto
		     : ((const struct rte_ipv4_hdr *)ip)->next_proto_id) != IPPROTO_UDP)
		return NULL;
	udp = (const void *)(frame->data + udp_offset);
	return udp->dst_port == htobe16(ROCE_UDP_PORT) ? (const void *)(udp + 1) : NULL;
}

uint32_t frame_dest_qp(const struct frame *frame)
{
	const struct bth *bth = frame_bth(frame);
	const struct rdeth *rdeth;

	if (!bth)
		return 0;
	rdeth = (const void *)(bth + 1);
	if (unlikely(opcode_table[bth->opcode].properties & HAS_RDETH) &&
	    (const uint8_t *)(rdeth + 1) <= frame->data + frame->len)
		return be32toh(rdeth->number) & MASK_24;
	return be32toh(bth->dest_qp) & MASK_24;
}
