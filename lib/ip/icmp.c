/* SPDX-License-Identifier: BSD-3-Clause */
/* ICMP echo (RFC 792), so that ping can tell whether a device is reachable. */
#include <rte_icmp.h>

#include "ip/ip.h"
#include "wire/inet.h"

enum { ICMP_OFFSET = IPV4_OFFSET + IPV4_LEN };

/* It goes back to the MAC that it came from, so it needs no route and no ARP. */
static void build_reply(const struct ip_host *host, const struct frame *request, uint32_t icmp_len,
			struct frame *reply)
{
	struct rte_ipv4_hdr *ip = ipv4_header(reply->data);
	struct rte_icmp_hdr *icmp = (struct rte_icmp_hdr *)(reply->data + ICMP_OFFSET);

	reply->len = ICMP_OFFSET + icmp_len;
	memcpy(reply->data, request->data, reply->len);
	ether_fill(reply->data, ether_header(request->data)->src_addr.addr_bytes, host->link->mac,
		   RTE_ETHER_TYPE_IPV4);
	ip->dst_addr = ip->src_addr;
	ip->src_addr = host->config.addr;
	ip->time_to_live = DEFAULT_TTL;
	ip->hdr_checksum = 0;
	ip->hdr_checksum = ~ipv4_sum(ip);
	icmp->icmp_type = RTE_IP_ICMP_ECHO_REPLY;
	icmp->icmp_cksum = 0;
	icmp->icmp_cksum = ~rte_raw_cksum(icmp, icmp_len);
}

static enum counter answer(const struct ip_host *host, const struct frame *frame,
			   struct frame_supply *supply)
{
	const struct rte_ipv4_hdr *ip = ipv4_header(frame->data);
	const struct rte_icmp_hdr *icmp = (const struct rte_icmp_hdr *)(frame->data + ICMP_OFFSET);
	uint32_t icmp_len = be16toh(ip->total_length) - IPV4_LEN;

	if (ip->dst_addr != host->config.addr)
		return COUNT_rx_not_for_us;
	if (icmp_len < sizeof(*icmp) || IPV4_LEN + icmp_len > host->link->mtu ||
	    rte_raw_cksum(icmp, icmp_len) != 0xffff ||
	    rte_is_multicast_ether_addr(&ether_header(frame->data)->src_addr))
		return COUNT_rx_malformed;
	if (icmp->icmp_type != RTE_IP_ICMP_ECHO_REQUEST || icmp->icmp_code)
		return COUNT_rx_not_for_us;
	if (!supply_left(supply))
		return COUNT_rx_no_room;
	build_reply(host, frame, icmp_len, supply_take(supply));
	return COUNT_tx_echo_replies;
}

void icmp_receive(struct ip_host *host, const struct frame *frame, struct frame_supply *supply)
{
	host->counters->value[answer(host, frame, supply)]++;
}
