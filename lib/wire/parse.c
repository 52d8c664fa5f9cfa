/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"
#include "wire/inet.h"
#include "wire/packet.h"

enum { FRAGMENT_BITS = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK };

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
	parse_extensions(start + sizeof(bth), packet);
	return FRAME_ROCE;
}

static enum frame_kind parse_udp(uint8_t *data, uint32_t ip_len, struct packet *packet)
{
	const struct rte_ipv4_hdr *ip = ipv4_header(data);
	const struct rte_udp_hdr *udp = udp_header(data);
	uint32_t covered = ip_len - ICRC_LEN;
	uint32_t sent_icrc;

	if (unlikely(ip_len < IPV4_LEN + UDP_LEN))
		return FRAME_MALFORMED;
	if (unlikely(udp->dst_port != htobe16(ROCE_UDP_PORT)))
		return FRAME_OTHER;
	if (unlikely(covered < IPV4_LEN + UDP_LEN + sizeof(struct bth) || ip_len % 4 ||
		     be16toh(udp->dgram_len) != ip_len - IPV4_LEN ||
		     ip->fragment_offset != htobe16(RTE_IPV4_HDR_DF_FLAG)))
		return FRAME_MALFORMED;
	memcpy(&sent_icrc, data + IPV4_OFFSET + covered, ICRC_LEN);
	if (unlikely(icrc.begin(data + IPV4_OFFSET, covered) != le32toh(sent_icrc)))
		return FRAME_BAD_ICRC;
	packet->ip_header = data + IPV4_OFFSET;
	packet->source_ip = ip->src_addr;
	packet->dest_ip = ip->dst_addr;
	return parse_transport(data + BTH_OFFSET, covered - IPV4_LEN - UDP_LEN, packet);
}

static enum frame_kind parse_ipv4(const struct frame *frame, struct packet *packet)
{
	const struct rte_ipv4_hdr *ip = ipv4_header(frame->data);
	uint32_t ip_len;

	if (unlikely(frame->len < IPV4_OFFSET + IPV4_LEN))
		return FRAME_MALFORMED;
	if (unlikely(ip->version_ihl != RTE_IPV4_VHL_DEF)) {
		bool has_options = ip->version_ihl > RTE_IPV4_VHL_DEF && ip->version_ihl >> 4 == 4;

		/* IGMP always has one. */
		return has_options && ip->next_proto_id != IPPROTO_UDP ? FRAME_OTHER
								       : FRAME_MALFORMED;
	}
	/* Ethernet pads short frames, so only IP knows where the packet ends. */
	ip_len = be16toh(ip->total_length);
	if (unlikely(ip_len < IPV4_LEN || ip_len > frame->len - IPV4_OFFSET ||
		     ipv4_sum(ip) != 0xffff))
		return FRAME_MALFORMED;
	if (unlikely(ip->fragment_offset & htobe16(FRAGMENT_BITS)))
		return FRAME_MALFORMED;
	if (likely(ip->next_proto_id == IPPROTO_UDP))
		return parse_udp(frame->data, ip_len, packet);
	return ip->next_proto_id == IPPROTO_ICMP ? FRAME_ICMP : FRAME_OTHER;
}

enum frame_kind packet_parse(const struct frame *frame, struct packet *packet)
{
	uint16_t type;

	if (unlikely(frame->len < ETHER_LEN))
		return FRAME_MALFORMED;
	type = ether_header(frame->data)->ether_type;
	if (likely(type == htobe16(RTE_ETHER_TYPE_IPV4)))
		return parse_ipv4(frame, packet);
	return type == htobe16(RTE_ETHER_TYPE_ARP) ? FRAME_ARP : FRAME_OTHER;
}
