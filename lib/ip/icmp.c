/* SPDX-License-Identifier: BSD-3-Clause */
/* ICMP and ICMPv6: echo, so that a device answers ping, and the way to the other messages. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "ip/internal.h"

/* The reply goes back to the MAC that the request came from, so it needs no route or neighbour. */
static enum counter echo(const struct ip_host *host, const struct inbound *in, uint8_t protocol,
			 uint8_t reply_type)
{
	const struct packet *request = in->packet;
	const struct envelope envelope = {
		.source = &request->dest_ip,
		.dest = &request->source_ip,
		.dest_mac = sender_mac(in),
		.vlan = request->vlan,
		.protocol = protocol,
		.hop_limit = DEFAULT_TTL,
	};

	if (!ip_find_on(ip_config(host), &request->dest_ip, request->vlan) || request->payload[1])
		return COUNT_rx_not_for_us;
	if ((size_t)(request->payload - request->ip_header) + request->length > host->link->mtu ||
	    (size_t)(request->payload - in->frame->data) + request->length > FRAME_ROOM)
		return COUNT_rx_malformed;
	if (!supply_left(in->supply))
		return COUNT_rx_no_room;
	message_build(host, supply_take(in->supply), &envelope, reply_type, request->payload,
		      request->length);
	return COUNT_tx_echo_replies;
}

void icmp_receive(struct ip_host *host, const struct inbound *in)
{
	if (!message_is_sound(in))
		ip_count(host, COUNT_rx_malformed);
	else if (in->packet->payload[0] == ICMP_ECHO)
		ip_count(host, echo(host, in, IPPROTO_ICMP, ICMP_ECHOREPLY));
	else
		ip_count(host, COUNT_rx_not_for_us);
}

void icmpv6_receive(struct ip_host *host, const struct inbound *in)
{
	if (!message_is_sound(in)) {
		ip_count(host, COUNT_rx_malformed);
		return;
	}
	switch (in->packet->payload[0]) {
	case ICMP6_ECHO_REQUEST:
		ip_count(host, echo(host, in, IPPROTO_ICMPV6, ICMP6_ECHO_REPLY));
		break;
	case ND_NEIGHBOR_SOLICIT:
	case ND_NEIGHBOR_ADVERT:
		discovery_receive(host, in);
		break;
	case MLD_LISTENER_QUERY:
		mld_receive(host, in);
		break;
	default:
		ip_count(host, COUNT_rx_not_for_us);
	}
}
