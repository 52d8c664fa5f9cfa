/* SPDX-License-Identifier: BSD-3-Clause */
/* The IP headers and checksum around a control message. */
#include "ip/internal.h"

enum { CHECKSUM_OFFSET = 2, MIN_MESSAGE = 8 };

/* The ones' complement sum, which under IPv6 covers a pseudo-header too. */
static uint16_t sum_of(const union dpv_gid *source, const union dpv_gid *dest, const void *message,
		       uint32_t len)
{
	uint32_t sum = rte_raw_cksum(message, len);

	if (!gid_is_ipv4(dest))
		sum += rte_raw_cksum(source, sizeof(*source)) + rte_raw_cksum(dest, sizeof(*dest)) +
		       htobe16(len) + htobe16(IPPROTO_ICMPV6);
	return checksum_fold(sum);
}

static uint8_t *build_ipv4(uint8_t *start, const struct envelope *envelope, uint32_t len)
{
	static const uint8_t router_alert[] = { 0x94, 4, 0, 0 };
	uint32_t header_len = IPV4_LEN + (envelope->router_alert ? sizeof(router_alert) : 0);
	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)start;

	*ip = (struct rte_ipv4_hdr){
		.version_ihl = 4 << 4 | header_len / 4,
		.total_length = htobe16(header_len + len),
		.fragment_offset = htobe16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = envelope->hop_limit,
		.next_proto_id = envelope->protocol,
		.src_addr = gid_ipv4(envelope->source),
		.dst_addr = gid_ipv4(envelope->dest),
	};
	memcpy(start + IPV4_LEN, router_alert, header_len - IPV4_LEN);
	ip->hdr_checksum = ~rte_raw_cksum(start, header_len);
	return start + header_len;
}

static uint8_t *build_ipv6(uint8_t *start, const struct envelope *envelope, uint32_t len)
{
	static const uint8_t router_alert[] = { IPPROTO_ICMPV6, 0, 5, 2, 0, 0, 1, 0 };
	uint32_t options_len = envelope->router_alert ? sizeof(router_alert) : 0;
	struct rte_ipv6_hdr *ip = (struct rte_ipv6_hdr *)start;

	ipv6_fill(ip, envelope->source, envelope->dest,
		  options_len ? IPPROTO_HOPOPTS : envelope->protocol, envelope->hop_limit, 0);
	ip->payload_len = htobe16(options_len + len);
	memcpy(start + IPV6_LEN, router_alert, options_len);
	return start + IPV6_LEN + options_len;
}

void message_build(const struct ip_host *host, struct frame *frame, const struct envelope *envelope,
		   uint8_t type, const void *message, uint32_t len)
{
	bool is_ipv4 = gid_is_ipv4(envelope->dest);
	uint8_t group_mac[MAC_LEN], *next;
	uint16_t checksum = 0;

	gid_group_mac(envelope->dest, group_mac);
	next = ether_fill(frame->data, envelope->dest_mac ? envelope->dest_mac : group_mac,
			  host->link->mac, envelope->vlan,
			  is_ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
	next = is_ipv4 ? build_ipv4(next, envelope, len) : build_ipv6(next, envelope, len);
	memcpy(next, message, len);
	next[0] = type;
	memcpy(next + CHECKSUM_OFFSET, &checksum, sizeof(checksum));
	checksum = ~sum_of(envelope->source, envelope->dest, next, len);
	memcpy(next + CHECKSUM_OFFSET, &checksum, sizeof(checksum));
	frame->len = (uint32_t)(next - frame->data) + len;
}

bool message_is_sound(const struct inbound *in)
{
	const struct packet *packet = in->packet;

	return packet->length >= MIN_MESSAGE && packet_has_one_sender(packet) &&
	       sum_of(&packet->source_ip, &packet->dest_ip, packet->payload, packet->length) ==
		       0xffff;
}
