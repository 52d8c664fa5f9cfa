/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv6 neighbour solicitations and advertisements (RFC 4861). */
#include <netinet/icmp6.h>

#include "ip/internal.h"

enum {
	/* Proves that no router has passed the message on. */
	ND_HOP_LIMIT = 255,
	OPTION_UNIT = 8,
	ADVERT_SOLICITED = 0x40,
	ADVERT_OVERRIDE = 0x20,
};

struct nd_message {
	uint8_t type;
	uint8_t code;
	uint16_t checksum;
	uint8_t flags;
	uint8_t reserved[3];
	union dpv_gid target;
	/* We send this one option. A received message may have any. */
	uint8_t option_type;
	uint8_t option_units;
	uint8_t mac[MAC_LEN];
};

enum { OPTIONS_OFFSET = offsetof(struct nd_message, option_type) };

const union dpv_gid all_nodes = { .raw = { 0xff, 0x02, [15] = 0x01 } };

union dpv_gid solicited_node(const union dpv_gid *gid)
{
	return (union dpv_gid){ .raw = { 0xff, 0x02, [11] = 0x01, 0xff, gid->raw[13], gid->raw[14],
					 gid->raw[15] } };
}

static void build(const struct ip_host *host, struct frame *frame, struct envelope envelope,
		  struct nd_message message)
{
	envelope.protocol = IPPROTO_ICMPV6;
	envelope.hop_limit = ND_HOP_LIMIT;
	message.option_units = 1;
	memcpy(message.mac, host->link->mac, MAC_LEN);
	message_build(host, frame, &envelope, message.type, &message, sizeof(message));
}

void discovery_request(struct ip_host *host, struct frame *frame, const struct neighbour *neighbour)
{
	union dpv_gid group = solicited_node(&neighbour->gid);

	build(host, frame,
	      (struct envelope){ .source = &neighbour->via->gid,
				 .dest = &group,
				 .vlan = neighbour->via->vlan },
	      (struct nd_message){ .type = ND_NEIGHBOR_SOLICIT,
				   .target = neighbour->gid,
				   .option_type = ND_OPT_SOURCE_LINKADDR });
	ip_count(host, COUNT_tx_nd_solicitations);
}

void discovery_announce(struct ip_host *host, struct frame *frame, const struct ip_address *address)
{
	build(host, frame,
	      (struct envelope){
		      .source = &address->gid, .dest = &all_nodes, .vlan = address->vlan },
	      (struct nd_message){ .type = ND_NEIGHBOR_ADVERT,
				   .flags = ADVERT_OVERRIDE,
				   .target = address->gid,
				   .option_type = ND_OPT_TARGET_LINKADDR });
	ip_count(host, COUNT_tx_nd_advertisements);
}

/* False if the options are malformed. *mac is left alone if none is of that type. */
static bool find_mac(const struct packet *packet, uint8_t type, const uint8_t **mac)
{
	for (uint32_t offset = OPTIONS_OFFSET; offset < packet->length;) {
		const uint8_t *option = packet->payload + offset;

		if (packet->length - offset < OPTION_UNIT || !option[1] ||
		    option[1] * (uint32_t)OPTION_UNIT > packet->length - offset)
			return false;
		if (option[0] == type)
			*mac = option + 2;
		offset += option[1] * OPTION_UNIT;
	}
	return true;
}

static enum counter advertise(const struct ip_host *host, const struct inbound *in,
			      const union dpv_gid *target)
{
	/* A host without an address is testing whether ours is free. */
	bool is_probe = gid_is_zero(&in->packet->source_ip);

	if (!ip_find_on(ip_config(host), target, in->packet->vlan))
		return COUNT_rx_not_for_us;
	if (!supply_left(in->supply))
		return COUNT_rx_no_room;
	build(host, supply_take(in->supply),
	      (struct envelope){ .source = target,
				 .dest = is_probe ? &all_nodes : &in->packet->source_ip,
				 .dest_mac = is_probe ? NULL : sender_mac(in),
				 .vlan = in->packet->vlan },
	      (struct nd_message){ .type = ND_NEIGHBOR_ADVERT,
				   .flags = ADVERT_OVERRIDE | (is_probe ? 0 : ADVERT_SOLICITED),
				   .target = *target,
				   .option_type = ND_OPT_TARGET_LINKADDR });
	return COUNT_tx_nd_advertisements;
}

static bool is_well_addressed(const struct packet *packet, const struct nd_message *message,
			      bool has_mac)
{
	union dpv_gid group = solicited_node(&packet->dest_ip);

	if (gid_is_ipv4(&message->target) || gid_is_multicast(&message->target))
		return false;
	if (message->type == ND_NEIGHBOR_ADVERT)
		return !(message->flags & ADVERT_SOLICITED && gid_is_multicast(&packet->dest_ip));
	return !gid_is_zero(&packet->source_ip) ||
	       (!has_mac && gid_equal(&packet->dest_ip, &group));
}

void discovery_receive(struct ip_host *host, const struct inbound *in)
{
	const struct packet *packet = in->packet;
	const struct rte_ipv6_hdr *ip = (const void *)packet->ip_header;
	bool asks = packet->payload[0] == ND_NEIGHBOR_SOLICIT;
	struct nd_message message = { 0 };
	const uint8_t *mac = NULL;

	if (packet->length >= OPTIONS_OFFSET)
		memcpy(&message, packet->payload, OPTIONS_OFFSET);
	if (!message.type || message.code || ip->hop_limits != ND_HOP_LIMIT ||
	    !find_mac(packet, asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, &mac) ||
	    !is_well_addressed(packet, &message, mac)) {
		ip_count(host, COUNT_rx_malformed);
		return;
	}
	if (mac)
		neighbour_learn(host, asks ? &packet->source_ip : &message.target, packet->vlan,
				mac, asks || message.flags & ADVERT_OVERRIDE);
	if (asks)
		ip_count(host, advertise(host, in, &message.target));
}
