/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"
#include "wire/inet.h"
#include "wire/packet.h"

enum {
	ECN_MASK = 0x03,
	/* Below this, one pass over the finished packet beats copying and summing by pieces. */
	FUSED_COPY_MIN = 192,
};

/* Switches hash the port, so it spreads connections over paths and keeps each one in order. */
static uint16_t source_port(const struct route *route)
{
	uint64_t label = route->flow_label;

	if (!label)
		label = ((uint64_t)route->source_qp << 24 | route->dest_qp) * 0x9e3779b97f4a7c15 >>
			44;
	return 0xc000 | ((label ^ label >> 14) & 0x3fff);
}

void template_init(struct header_template *headers, const struct route *route)
{
	static const uint8_t unknown_mac[MAC_LEN];
	struct rte_ipv4_hdr *ip = ipv4_header(headers->bytes);

	memset(headers, 0, sizeof(*headers));
	ether_fill(headers->bytes, unknown_mac, route->source_mac, RTE_ETHER_TYPE_IPV4);
	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		/* We do not react to congestion marks, so we must not invite them. */
		.type_of_service = route->traffic_class & ~ECN_MASK,
		.fragment_offset = htobe16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = route->hop_limit ? route->hop_limit : DEFAULT_TTL,
		.next_proto_id = IPPROTO_UDP,
		.src_addr = route->source_ip,
		.dst_addr = route->dest_ip,
	};
	/* The sum so far, to which each packet adds its length. */
	ip->hdr_checksum = ipv4_sum(ip);
	*udp_header(headers->bytes) = (struct rte_udp_hdr){
		.src_port = htobe16(source_port(route)),
		.dst_port = htobe16(ROCE_UDP_PORT),
	};
	*(struct bth *)(headers->bytes + BTH_OFFSET) = (struct bth){
		.pkey = htobe16(DEFAULT_PKEY),
		.dest_qp = htobe32(route->dest_qp),
	};
}

void template_set_mac(struct header_template *headers, const uint8_t dest_mac[MAC_LEN])
{
	memcpy(headers->bytes, dest_mac, MAC_LEN);
}

static void build_base_headers(uint8_t *data, const struct header_template *headers,
			       const struct packet *packet, uint32_t ip_len, uint32_t pad)
{
	struct rte_ipv4_hdr *ip = ipv4_header(data);
	struct bth *bth = (struct bth *)(data + BTH_OFFSET);

	memcpy(data, headers->bytes, sizeof(headers->bytes));
	ip->total_length = htobe16(ip_len);
	ip->hdr_checksum = ~checksum_fold(ip->hdr_checksum + ip->total_length);
	udp_header(data)->dgram_len = htobe16(ip_len - IPV4_LEN);
	bth->opcode = packet->opcode;
	bth->flags = (packet->solicited ? BTH_SOLICITED : 0) | BTH_MIG_REQ | pad << BTH_PAD_SHIFT;
	bth->psn = htobe32((packet->ack_req ? BTH_ACK_REQ : 0) | (packet->psn & MASK_24));
}

static void build_extensions(uint8_t *next, const struct packet *packet, uint32_t properties)
{
	if (properties & HAS_DETH) {
		((struct bth *)next - 1)->dest_qp = htobe32(packet->dest_qp);
		*(struct deth *)next =
			(struct deth){ htobe32(packet->qkey), htobe32(packet->source_qp) };
		next += sizeof(struct deth);
	}
	if (properties & HAS_FETH) {
		((struct feth *)next)->selectivity_placement =
			htobe32(packet->selectivity << FETH_SELECTIVITY_SHIFT | packet->placement);
		next += sizeof(struct feth);
	}
	if (properties & HAS_RETH) {
		*(struct reth *)next = (struct reth){ htobe64(packet->va), htobe32(packet->rkey),
						      htobe32(packet->dma_length) };
		next += sizeof(struct reth);
	}
	if (properties & HAS_ATOMIC_ETH) {
		*(struct atomic_eth *)next =
			(struct atomic_eth){ htobe64(packet->va), htobe32(packet->rkey),
					     htobe64(packet->swap_add), htobe64(packet->compare) };
		next += sizeof(struct atomic_eth);
	}
	if (properties & HAS_AETH) {
		((struct aeth *)next)->syndrome_msn =
			htobe32((uint32_t)packet->syndrome << 24 | (packet->msn & MASK_24));
		next += sizeof(struct aeth);
	}
	if (properties & HAS_ATOMIC_ACK_ETH)
		((struct atomic_ack_eth *)next)->original = htobe64(packet->original);
	if (properties & HAS_IMMDT)
		((struct immdt *)next)->data = packet->imm;
	if (properties & HAS_IETH)
		((struct ieth *)next)->rkey = htobe32(packet->invalidate_rkey);
}

static void put_icrc(struct frame *frame, uint32_t crc)
{
	crc = htole32(crc);
	memcpy(frame->data + frame->len - ICRC_LEN, &crc, ICRC_LEN);
}

static void copy_short(uint8_t *next, const struct span *spans, unsigned int count)
{
	for (unsigned int i = 0; i < count; next += spans[i++].len)
		memcpy(next, spans[i].data, spans[i].len);
	/* The pad, and then part of the ICRC's room. */
	memset(next, 0, ICRC_LEN);
}

static uint32_t copy_and_sum(const uint8_t *ip, uint8_t *next, const struct span *spans,
			     unsigned int count, uint32_t pad)
{
	static const uint8_t zeros[3];
	uint32_t crc = icrc.begin(ip, (size_t)(next - ip));

	for (unsigned int i = 0; i < count; next += spans[i++].len)
		crc = icrc.copy(crc, next, spans[i].data, spans[i].len);
	return pad ? icrc.copy(crc, next, zeros, pad) : crc;
}

void packet_build(struct frame *frame, const struct header_template *headers,
		  const struct packet *packet, const struct span *spans, unsigned int span_count)
{
	const struct opcode_info info = opcode_table[packet->opcode];
	uint8_t *data = frame->data;
	uint8_t *extensions = data + BTH_OFFSET + sizeof(struct bth);
	uint8_t *payload = extensions + info.extension_len;
	uint32_t pad = -packet->length & 3;

	frame->len = (uint32_t)(payload - data) + packet->length + pad + ICRC_LEN;
	frame->unsealed = packet->length < FUSED_COPY_MIN;
	build_base_headers(data, headers, packet, frame->len - IPV4_OFFSET, pad);
	build_extensions(extensions, packet, info.properties);
	if (frame->unsealed)
		copy_short(payload, spans, span_count);
	else
		put_icrc(frame, copy_and_sum(data + IPV4_OFFSET, payload, spans, span_count, pad));
}

void frames_seal(struct frame *frames, unsigned int count)
{
	for (struct frame *frame = frames; frame < frames + count; frame++) {
		if (frame->unsealed)
			put_icrc(frame, icrc.begin(frame->data + IPV4_OFFSET,
						   frame->len - IPV4_OFFSET - ICRC_LEN));
		frame->unsealed = false;
	}
}
