/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parser makes of IPv4 packets that are not RoCE. */
#include <netinet/in.h>

#include <rte_ether.h>
#include <rte_ip.h>

#include "fixture.h"
#include "wire/packet.h"

Test(sorting, only_igmp_may_have_options_and_it_needs_none)
{
	enum { BODY = 8, ROUTER_ALERT = 4 };
	static const struct {
		uint8_t protocol, options;
		enum frame_kind kind;
	} cases[] = {
		{ IPPROTO_IGMP, 0, FRAME_IGMP }, { IPPROTO_IGMP, ROUTER_ALERT, FRAME_IGMP },
		{ IPPROTO_ICMP, 0, FRAME_ICMP }, { IPPROTO_ICMP, ROUTER_ALERT, FRAME_OTHER },
		{ IPPROTO_TCP, 0, FRAME_OTHER }, { IPPROTO_UDP, ROUTER_ALERT, FRAME_MALFORMED },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		_Alignas(4) uint8_t bytes[RTE_ETHER_MIN_LEN] = { [ETHER_LEN - 2] = 0x08 };
		const struct frame frame = { .data = bytes, .len = sizeof(bytes) };
		uint32_t header_len = IPV4_LEN + cases[i].options;
		/* Options of zeros add nothing to the checksum. */
		struct rte_ipv4_hdr ip = { .version_ihl = 0x40 | header_len / 4,
					   .total_length = htobe16(header_len + BODY),
					   .next_proto_id = cases[i].protocol };
		struct packet packet;

		ip.hdr_checksum = ~rte_raw_cksum(&ip, sizeof(ip));
		memcpy(bytes + ETHER_LEN, &ip, sizeof(ip));
		cr_assert_eq(packet_parse(&frame, &packet), cases[i].kind, "case %zu", i);
		if (cases[i].kind == FRAME_IGMP || cases[i].kind == FRAME_ICMP)
			cr_assert(packet.payload == bytes + ETHER_LEN + header_len &&
				  packet.length == BODY);
	}
}
