/* SPDX-License-Identifier: BSD-3-Clause */
/* Sound frames for tampering to start from, where the device sends none like them. */
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/igmp.h>
#include <netinet/ip_icmp.h>

#include "parcel.h"
#include "script.h"
#include "wire/inet.h"

const uint8_t own_mac[MAC_LEN] = { 0x02, 0, 0, 0, 0, 1 };

struct sender {
	unsigned int index;
	union dpv_gid gid, dest;
	uint8_t mac[MAC_LEN];
};

static uint16_t vlan_of(unsigned int index)
{
	return index < 2 ? 0 : SPECIMEN_VLAN;
}

union dpv_gid subnet_gid(unsigned int index, uint8_t host)
{
	if (index % 2)
		return (union dpv_gid){ .raw = { 0x20, 0x01, 0x0d, 0xb8, 0,
						 vlan_of(index), [15] = host } };
	return gid_from_ipv4(htobe32((index ? 0xc6336400 : 0xc0000200) | host));
}

union dpv_gid group_gid(unsigned int index, uint8_t group)
{
	if (index % 2)
		return (union dpv_gid){ .raw = { 0xff, 0x02, [15] = group } };
	return gid_from_ipv4(htobe32(INADDR_UNSPEC_GROUP | group));
}

void specimen_headers(struct header_template *headers, unsigned int index, uint8_t host,
		      uint32_t dest_qp)
{
	const struct route route = { .source_mac = { 0x02, [5] = host },
				     .tci = vlan_of(index),
				     .source_ip = subnet_gid(index, host),
				     .dest_ip = subnet_gid(index, 1),
				     .dest_qp = dest_qp };

	template_init(headers, &route);
	template_set_mac(headers, mac_pack(own_mac));
	template_set_pkey(headers, 0xffff);
}

static uint8_t *put_ether(struct parcel *parcel, const struct sender *from, uint16_t type)
{
	return ether_fill(parcel->bytes, own_mac, from->mac, vlan_of(from->index), type);
}

static uint8_t *put_arp(struct parcel *parcel, const struct sender *from, uint8_t opcode)
{
	const uint8_t head[] = { 0, ARPHRD_ETHER, 0x08, 0, MAC_LEN, 4, 0, opcode };
	uint8_t *next = mempcpy(put_ether(parcel, from, RTE_ETHER_TYPE_ARP), head, sizeof(head));

	next = mempcpy(mempcpy(next, from->mac, MAC_LEN), from->gid.raw + GID_IPV4_OFFSET, 4);
	return mempcpy(next + MAC_LEN, from->dest.raw + GID_IPV4_OFFSET, 4);
}

static uint8_t *put_ipv4(struct parcel *parcel, const struct sender *from, uint8_t protocol)
{
	static const uint8_t alert[] = { 0x94, 4, 0, 0 };
	struct rte_ipv4_hdr *ip = (void *)put_ether(parcel, from, RTE_ETHER_TYPE_IPV4);
	bool has_alert = protocol == IPPROTO_IGMP && pick(2);

	*ip = (struct rte_ipv4_hdr){ .version_ihl = RTE_IPV4_VHL_DEF + has_alert,
				     .time_to_live = 1,
				     .next_proto_id = protocol,
				     .src_addr = gid_ipv4(&from->gid),
				     .dst_addr = gid_ipv4(&from->dest) };
	return mempcpy(ip + 1, alert, has_alert ? sizeof(alert) : 0);
}

static uint8_t *put_icmpv6(struct parcel *parcel, const struct sender *from, uint8_t type)
{
	static const uint8_t alert[] = { IPPROTO_ICMPV6, 0, 5, 2, 0, 0, 1, 0 };
	struct rte_ipv6_hdr *ip = (void *)put_ether(parcel, from, RTE_ETHER_TYPE_IPV6);
	bool has_alert = type == MLD_LISTENER_QUERY;
	uint8_t *message = mempcpy(ip + 1, alert, has_alert ? sizeof(alert) : 0);

	ipv6_fill(ip, &from->gid, &from->dest, has_alert ? IPPROTO_HOPOPTS : IPPROTO_ICMPV6, 255,
		  0);
	message[0] = type;
	message[4] = take(1); /* Flags, or a delay. */
	return message + 8;
}

static uint8_t *put_ipv4_message(struct parcel *parcel, struct sender *from, uint32_t kind)
{
	union dpv_gid group = group_gid(from->index, pick(4));
	uint8_t *message;

	if (kind < 2)
		return put_arp(parcel, from, kind ? ARPOP_REQUEST : ARPOP_REPLY);
	if (kind == 2) {
		message = put_ipv4(parcel, from, IPPROTO_ICMP);
		message[0] = ICMP_ECHO;
		return message + 8 + pick(64);
	}
	from->dest = group_gid(from->index, 1);
	message = put_ipv4(parcel, from, IPPROTO_IGMP);
	message[0] = IGMP_MEMBERSHIP_QUERY;
	message[1] = take(1);
	memcpy(message + 4, group.raw + GID_IPV4_OFFSET, group.raw[15] ? 4 : 0);
	return message + 8;
}

static uint8_t *put_discovery(struct parcel *parcel, struct sender *from, bool asks)
{
	const union dpv_gid target = asks ? from->dest : from->gid;
	const uint8_t option[] = { asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, 1 };
	uint8_t *next;

	if (rarely()) {
		from->gid = (union dpv_gid){ 0 };
		from->dest = (union dpv_gid){ .raw = { 0xff, 0x02, [11] = 1, 0xff, [15] = 1 } };
	}
	next = put_icmpv6(parcel, from, asks ? ND_NEIGHBOR_SOLICIT : ND_NEIGHBOR_ADVERT);
	next = mempcpy(next, &target, sizeof(target));
	for (uint32_t count = (pick(3) + 1) % 3; count; count--)
		next = mempcpy(mempcpy(next, option, sizeof(option)), from->mac, MAC_LEN);
	return next;
}

static uint8_t *put_ipv6_message(struct parcel *parcel, struct sender *from, uint32_t kind)
{
	union dpv_gid group = group_gid(from->index, pick(4));
	uint8_t *next;

	if (kind < 2)
		return put_discovery(parcel, from, kind);
	if (kind == 2) {
		next = put_icmpv6(parcel, from, ICMP6_ECHO_REQUEST);
		return next + pick(64);
	}
	from->gid = (union dpv_gid){ .raw = { 0xfe, 0x80, [15] = 2 } };
	from->dest = group_gid(from->index, 1);
	next = put_icmpv6(parcel, from, MLD_LISTENER_QUERY);
	memcpy(next, &group, group.raw[15] ? sizeof(group) : 0);
	return next + sizeof(group);
}

void specimen_of_signalling(struct parcel *parcel)
{
	struct sender from = { .index = pick(OWN_GIDS), .mac = { 0x02 } };
	uint8_t *end;

	from.gid = subnet_gid(from.index, 2 + pick(4));
	from.dest = subnet_gid(from.index, 1);
	from.mac[5] = mostly(from.gid.raw[15]);
	memset(parcel->bytes, 0, 2 * FRAME_HEAD);
	end = (from.index % 2 ? put_ipv6_message : put_ipv4_message)(parcel, &from, pick(4));
	parcel->length = end - parcel->bytes;
	mend_lengths(parcel);
	mend_sums(parcel);
}
