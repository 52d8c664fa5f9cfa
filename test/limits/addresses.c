/* SPDX-License-Identifier: BSD-3-Clause */
/* What other hosts say of their addresses and groups fills no table. */
#include <netinet/igmp.h>

#include <rte_arp.h>
#include <rte_ip.h>

#include "flood.h"
#include "ip/ip.h"

enum { FLOOD = 2 * MAX_NEIGHBOURS };

static void mock_send_plain(uint32_t mock, uint16_t ethertype, const void *packet, size_t length)
{
	uint8_t bytes[FRAME_HEAD] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

	memcpy(bytes + MAC_LEN, mock_route(mock).source_mac, MAC_LEN);
	bytes[ETHER_LEN - 2] = ethertype >> 8;
	bytes[ETHER_LEN - 1] = ethertype;
	memcpy(bytes + ETHER_LEN, packet, length);
	mock_send_frame(&(struct frame){ .data = bytes, .len = ETHER_LEN + length });
}

static void mock_ask_arp(uint32_t mock)
{
	struct rte_arp_hdr arp = { .arp_hardware = htobe16(RTE_ARP_HRD_ETHER),
				   .arp_protocol = htobe16(RTE_ETHER_TYPE_IPV4),
				   .arp_hlen = MAC_LEN,
				   .arp_plen = sizeof(uint32_t),
				   .arp_opcode = htobe16(RTE_ARP_OP_REQUEST),
				   .arp_data.arp_sip = htobe32(RTE_IPV4(198U, 18, 0, 0) + mock),
				   .arp_data.arp_tip = htobe32(RTE_IPV4(192U, 0, 2, 2)) };

	memcpy(&arp.arp_data.arp_sha, mock_route(mock).source_mac, MAC_LEN);
	mock_send_plain(mock, RTE_ETHER_TYPE_ARP, &arp, sizeof(arp));
}

static void mock_say_igmp(uint32_t mock, uint8_t type, uint32_t group)
{
	struct {
		struct rte_ipv4_hdr ip;
		struct igmp igmp;
	} packet = {
		.ip = { .version_ihl = RTE_IPV4_VHL_DEF,
			.total_length = htobe16(sizeof(packet)),
			.time_to_live = 1,
			.next_proto_id = IPPROTO_IGMP,
			.src_addr = htobe32(RTE_IPV4(192U, 0, 2, 9)),
			.dst_addr = htobe32(group ? group : INADDR_ALLHOSTS_GROUP) },
		.igmp = { .igmp_type = type, .igmp_code = 1, .igmp_group.s_addr = htobe32(group) },
	};

	packet.ip.hdr_checksum = rte_ipv4_cksum(&packet.ip);
	packet.igmp.igmp_cksum = ~rte_raw_cksum(&packet.igmp, sizeof(packet.igmp));
	mock_send_plain(mock, RTE_ETHER_TYPE_IPV4, &packet, sizeof(packet));
}

TestSuite(addresses, .init = flood_open, .fini = flood_close);

Test(addresses, hosts_that_ask_for_ours_are_answered_and_not_remembered)
{
	uint64_t replies = server_count(tx_arp_replies);

	for (uint32_t mock = 0; mock < FLOOD; mock++)
		mock_ask_arp(mock);
	flood_settle();
	cr_assert_eq(server_count(tx_arp_replies) - replies, FLOOD);
	expect_growth_within(0);
	expect_service();
}

Test(addresses, other_groups_are_not_remembered_and_many_queries_draw_one_report)
{
	const struct dpv_qp_init_attr init = { .send_cq = server->cq, .qp_type = DPV_QPT_UD };
	struct dpv_qp *qp = dpv_create_qp(server->pd, &init);
	uint64_t reports, ignored;
	union dpv_gid ours;

	assert_ok(dpv_parse_gid("239.0.0.1", &ours));
	assert_ok(dpv_attach_mcast(qp, &ours));
	net_run(2000);
	reports = server_count(tx_group_messages);
	ignored = server_count(rx_not_for_us);
	for (uint32_t mock = 0; mock < FLOOD; mock++) {
		mock_say_igmp(mock, IGMP_V2_MEMBERSHIP_REPORT, RTE_IPV4(239U, 1, 0, 0) + mock);
		mock_say_igmp(mock, IGMP_MEMBERSHIP_QUERY, 0);
	}
	flood_settle();
	net_run(200);
	cr_assert_eq(server_count(rx_not_for_us) - ignored, FLOOD);
	cr_assert_eq(server_count(tx_group_messages) - reports, 1);
	expect_growth_within(0);
	assert_ok(dpv_detach_mcast(qp, &ours));
	assert_ok(dpv_destroy_qp(qp));
}

static bool follow(struct ip_host *host, unsigned int number)
{
	struct uplink uplink = { .mtu = 1500 };

	snprintf(uplink.ip, sizeof(uplink.ip), "198.18.%u.%u/15", number / 250, 1 + number % 250);
	return ip_host_follow(host, &uplink);
}

Test(addresses, a_shared_port_may_return_to_old_ones_for_ever_but_bring_only_so_many_new)
{
	enum { CHANGES = 255, CHANGE_BYTES = 2 * KIB };
	const struct link_info link = { .mtu = MAX_LINK_MTU };
	char text[DPV_GID_STRLEN];
	struct ip_host host;

	cr_assert_eq(ip_host_init(&host, &(struct ip_config){ 0 }, &link), 0);
	for (unsigned int i = 0; i < 4 * CHANGES; i++)
		cr_assert(follow(&host, i % 2));
	for (unsigned int i = 2; i < CHANGES + 2; i++)
		cr_assert_eq(follow(&host, i), i < CHANGES);
	cr_assert(follow(&host, 0));
	cr_assert_str_eq(dpv_format_gid(&ip_config(&host)->addresses[0].gid, text), "198.18.0.1");
	expect_growth_within(CHANGES * CHANGE_BYTES);
	ip_host_fini(&host);
}
