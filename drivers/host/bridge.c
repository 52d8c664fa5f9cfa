/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port that a host link shares. Its processes do their own ARP and IGMP, under our MAC. We pass
 * on only what they have reason to send, as they may be a user's and this process root's.
 */
#include <netinet/icmp6.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_arp.h>

#include "drivers.h"
#include "host/steering.h"
#include "link/backlog.h"
#include "link/wrapper.h"
#include "wire/inet.h"
#include "wire/packet.h"

enum {
	MAX_SHARED_ADDRESSES = 16,
	SOLICITATION_LEN = sizeof(struct nd_neighbor_solicit) + 2 + MAC_LEN
};

struct bridge {
	struct wrapper wrapper;
	struct exchange exchange;
	struct steering steering;
	struct fabric news; /* Of no use here. */
	struct shared_address addresses[MAX_SHARED_ADDRESSES];
	unsigned int address_count;
	struct fifo inward; /* From the port, behind one whose ring is full. */
	struct backlog outward;
	bool has_worked; /* Since it was last asked to doze. */
	bool passes_raw; /* Its processes could open the port themselves. */
};

enum fate { KEPT, FORWARDED, HELD };

static struct bridge *bridge_of(struct link *link)
{
	return (struct bridge *)link;
}

static void count_frames(struct bridge *bridge, enum counter counter, unsigned int frames)
{
	bridge->outward.counts.counters.value[counter] += frames;
}

static bool is_ours(const struct bridge *bridge, const union dpv_gid *gid)
{
	for (unsigned int i = 0; i < bridge->address_count; i++)
		if (gid_equal(&bridge->addresses[i].gid, gid))
			return true;
	return false;
}

/* Whether we have an address on that VLAN: gid, or with NULL any. */
static bool is_on(const struct bridge *bridge, uint16_t vlan, const union dpv_gid *gid)
{
	for (unsigned int i = 0; i < bridge->address_count; i++)
		if (bridge->addresses[i].vlan == vlan &&
		    (!gid || gid_equal(&bridge->addresses[i].gid, gid)))
			return true;
	return false;
}

/* From the wire, such an address would pass for traffic within the host. */
static bool is_within(const struct bridge *bridge, const union dpv_gid *gid)
{
	return is_ours(bridge, gid) || gid_is_loopback(gid);
}

/* The frame has a BTH, so it is long enough. */
static uint16_t vlan_of(const struct frame *frame)
{
	const struct rte_vlan_hdr *tag = (const void *)(frame->data + ETHER_LEN);

	return ether_header_len(frame->data) > ETHER_LEN ? be16toh(tag->vlan_tci) & VLAN_ID_MASK
							 : 0;
}

/* False if it is not plain IP. The frame has a BTH, so it is long enough. */
static bool read_addresses(const struct frame *frame, union dpv_gid *source, union dpv_gid *dest)
{
	const uint8_t *ip = frame->data + ether_header_len(frame->data);
	const struct rte_ipv4_hdr *ipv4 = (const void *)ip;
	const struct rte_ipv6_hdr *ipv6 = (const void *)ip;
	uint16_t type = ether_type(frame->data);

	if (type == RTE_ETHER_TYPE_IPV6 && ip[0] >> 4 == IPV6_VERSION) {
		memcpy(source, &ipv6->src_addr, sizeof(*source));
		memcpy(dest, &ipv6->dst_addr, sizeof(*dest));
		return !gid_is_ipv4(source) && !gid_is_ipv4(dest);
	}
	*source = gid_from_ipv4(ipv4->src_addr);
	*dest = gid_from_ipv4(ipv4->dst_addr);
	return type == RTE_ETHER_TYPE_IPV4 && ipv4->version_ihl == RTE_IPV4_VHL_DEF &&
	       !(ipv4->fragment_offset & ~htobe16(RTE_IPV4_HDR_DF_FLAG));
}

static enum fate to_each(struct bridge *bridge, uint64_t slots, const struct frame *frame)
{
	return put_to_each(&bridge->exchange, slots, frame) ? FORWARDED : HELD;
}

/* The ICRC is left to the process that the frame is for. */
static enum fate roce_inward(struct bridge *bridge, const struct frame *frame)
{
	struct exchange *exchange = &bridge->exchange;
	union dpv_gid source, dest;
	unsigned int slot;

	if (!read_addresses(frame, &source, &dest) || is_within(bridge, &source))
		return KEPT;
	if (gid_is_multicast(&dest))
		return to_each(bridge, steer_group(&bridge->steering, exchange), frame);
	if (!is_on(bridge, vlan_of(frame), &dest) ||
	    !wrapper_owns_mac(&bridge->wrapper, frame->data))
		return KEPT;
	slot = steer(&bridge->steering, exchange, frame);
	if (slot == ANY_SLOT)
		return to_each(bridge, steer_to_known(exchange), frame);
	/* Every process has called on us, so a slot that we do not know is empty. */
	if (slot == NO_SLOT || !exchange->out[slot].ring)
		return KEPT;
	return exchange_put(exchange, slot, frame) ? FORWARDED : HELD;
}

static bool tells_a_mac(const struct bridge *bridge, enum frame_kind kind,
			const struct packet *packet)
{
	const struct rte_arp_hdr *arp = (const void *)packet->payload;
	union dpv_gid owner;

	if (kind == FRAME_ICMPV6 && packet->length >= sizeof(struct nd_neighbor_advert) &&
	    packet->payload[0] == ND_NEIGHBOR_ADVERT)
		memcpy(&owner, packet->payload + offsetof(struct nd_neighbor_advert, nd_na_target),
		       sizeof(owner));
	else if (kind == FRAME_ARP && packet->length >= sizeof(*arp) &&
		 (arp->arp_opcode == htobe16(RTE_ARP_OP_REPLY) ||
		  arp->arp_data.arp_sip == arp->arp_data.arp_tip))
		owner = gid_from_ipv4(arp->arp_data.arp_sip);
	else
		return false;
	return !is_within(bridge, &owner);
}

static bool asks_for_groups(enum frame_kind kind, const struct packet *packet)
{
	return kind == FRAME_IGMP ||
	       (kind == FRAME_ICMPV6 && packet->length && packet->payload[0] == MLD_LISTENER_QUERY);
}

static enum fate raw_inward(struct bridge *bridge, const struct frame *frame)
{
	unsigned int slot = frame->data[0] & 1 || wrapper_owns_mac(&bridge->wrapper, frame->data)
				    ? steer_raw(&bridge->steering, &bridge->exchange, frame)
				    : NO_SLOT;

	if (slot == NO_SLOT || frame->len > FRAME_ROOM)
		return KEPT;
	return exchange_put(&bridge->exchange, slot, frame) ? FORWARDED : HELD;
}

static enum fate pass_inward(struct bridge *bridge, const struct frame *frame)
{
	struct exchange *exchange = &bridge->exchange;
	struct packet packet = { 0 };
	enum frame_kind kind;
	uint64_t slots = 0;

	if (frame_bth(frame))
		return roce_inward(bridge, frame);
	kind = packet_parse(frame, &packet);
	if (kind == FRAME_OTHER && bridge->passes_raw)
		return raw_inward(bridge, frame);
	if (tells_a_mac(bridge, kind, &packet))
		slots = steer_to_known(exchange);
	else if (asks_for_groups(kind, &packet))
		slots = steer_group(&bridge->steering, exchange);
	return put_to_each(exchange, slots, frame) ? KEPT : HELD;
}

static bool adopt_arp(const struct bridge *bridge, const struct packet *packet,
		      struct rte_arp_hdr *arp)
{
	union dpv_gid sender;

	if (packet->length != sizeof(*arp) || arp->arp_opcode != htobe16(RTE_ARP_OP_REQUEST))
		return false;
	sender = gid_from_ipv4(arp->arp_data.arp_sip);
	memcpy(&arp->arp_data.arp_sha, bridge->wrapper.link.info.mac, MAC_LEN);
	return is_on(bridge, packet->vlan, &sender);
}

static bool adopt_icmpv6(const struct bridge *bridge, const struct packet *packet, uint8_t *message)
{
	struct icmp6_hdr header = { 0 };

	if (packet->length < sizeof(header))
		return false;
	if (message[0] == MLD_LISTENER_REPORT || message[0] == MLD_LISTENER_REDUCTION)
		return is_on(bridge, packet->vlan, NULL) && gid_is_multicast(&packet->dest_ip);
	if (message[0] != ND_NEIGHBOR_SOLICIT || packet->length != SOLICITATION_LEN ||
	    message != packet->ip_header + IPV6_LEN ||
	    !is_on(bridge, packet->vlan, &packet->source_ip))
		return false;
	memcpy(message + SOLICITATION_LEN - MAC_LEN, bridge->wrapper.link.info.mac, MAC_LEN);
	header.icmp6_type = ND_NEIGHBOR_SOLICIT;
	memcpy(message, &header, sizeof(header));
	header.icmp6_cksum = rte_ipv6_udptcp_cksum((const void *)packet->ip_header, message);
	memcpy(message, &header, sizeof(header));
	return true;
}

/* Give a process's frame our MAC. False if it may not leave. */
static bool adopt(const struct bridge *bridge, struct frame *frame)
{
	const struct link_info *info = &bridge->wrapper.link.info;
	struct packet packet = { 0 };
	enum frame_kind kind;
	uint8_t *message;

	if (frame->len < ETHER_LEN || frame->len > ether_header_len(frame->data) + info->mtu ||
	    wrapper_owns_mac(&bridge->wrapper, frame->data))
		return false;
	memcpy(frame->data + MAC_LEN, info->mac, MAC_LEN);
	if (frame_bth(frame))
		return read_addresses(frame, &packet.source_ip, &packet.dest_ip) &&
		       is_on(bridge, vlan_of(frame), &packet.source_ip);
	kind = packet_parse(frame, &packet);
	message = (uint8_t *)packet.payload;
	frame->is_raw = kind == FRAME_OTHER;
	if (frame->is_raw)
		return bridge->passes_raw;
	if (kind == FRAME_ARP)
		return adopt_arp(bridge, &packet, (void *)message);
	if (kind == FRAME_ICMPV6)
		return adopt_icmpv6(bridge, &packet, message);
	return kind == FRAME_IGMP && is_on(bridge, packet.vlan, &packet.source_ip);
}

static void queue_outward(struct bridge *bridge, struct frame *frame, const struct arrival *arrival)
{
	frame->len = arrival->len;
	frame->is_raw = false;
	memcpy(frame->data, arrival->bytes, arrival->len);
	if (adopt(bridge, frame)) {
		count_frames(bridge, COUNT_shared_outward, 1);
		fifo_put(&bridge->outward.fifo, frame, 1);
	} else {
		count_frames(bridge, COUNT_tx_not_allowed, 1);
		link_release(bridge->wrapper.inner, frame, 1);
	}
}

static void pass_outward(struct bridge *bridge)
{
	struct link *port = bridge->wrapper.inner;
	struct arrival arrivals[LINK_BURST];
	struct frame frames[LINK_BURST];
	unsigned int count, buffers;

	if (fifo_count(&bridge->outward.fifo)) {
		backlog_flush_or_expire(&bridge->outward, port, clock_now());
		bridge->has_worked = true;
	}
	/* Even while the port is full, newcomers must be heard. */
	count = exchange_take(&bridge->exchange, arrivals,
			      fifo_count(&bridge->outward.fifo) ? 0 : LINK_BURST);
	if (!count)
		return;
	buffers = link_reserve(port, frames, count);
	count_frames(bridge, COUNT_tx_no_buffer, count - buffers);
	for (unsigned int i = 0; i < count; i++) {
		if (i < buffers)
			queue_outward(bridge, &frames[i], &arrivals[i]);
		exchange_done(arrivals[i].from, arrivals[i].bytes);
	}
	backlog_flush(&bridge->outward, port);
	bridge->has_worked = true;
}

static unsigned int bridge_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct bridge *bridge = bridge_of(link);
	struct link *port = bridge->wrapper.inner;
	struct frame burst[LINK_BURST];
	unsigned int count, kept = 0, forwarded = 0, next = 0;

	pass_outward(bridge);
	count = fifo_count(&bridge->inward) ? fifo_take(&bridge->inward, burst, LINK_BURST)
					    : link_receive(port, burst, max);
	for (; next < count && kept < max; next++) {
		enum fate fate = pass_inward(bridge, &burst[next]);

		if (fate == HELD)
			break;
		if (fate == KEPT)
			frames[kept++] = burst[next];
		else
			burst[forwarded++] = burst[next];
	}
	fifo_put(&bridge->inward, burst + next, count - next);
	exchange_kick(&bridge->exchange);
	count_frames(bridge, COUNT_shared_inward, forwarded);
	if (forwarded)
		link_release(port, burst, forwarded);
	bridge->has_worked |= count != 0;
	return kept;
}

static unsigned int bridge_send(struct link *link, const struct frame *frames, unsigned int count)
{
	return link_send(bridge_of(link)->wrapper.inner, frames, count);
}

static uint64_t bridge_maintain(struct link *link, uint64_t now)
{
	return wrapper_maintain(&bridge_of(link)->wrapper, now, NEVER);
}

/* The worker sees none of what we forward, and would take that for silence. */
static bool bridge_doze(struct link *link)
{
	struct bridge *bridge = bridge_of(link);
	bool has_worked = bridge->has_worked;

	bridge->has_worked = false;
	return !has_worked && exchange_doze(&bridge->exchange) && wrapper_doze(link);
}

static int bridge_close(struct link *link)
{
	struct bridge *bridge = bridge_of(link);

	fifo_release(&bridge->inward, bridge->wrapper.inner);
	fifo_release(&bridge->outward.fifo, bridge->wrapper.inner);
	exchange_close(&bridge->exchange);
	return wrapper_close(link);
}

static const struct link_ops bridge_ops = {
	.receive = bridge_receive,
	.reserve = wrapper_reserve,
	.send = bridge_send,
	.release = wrapper_release,
	.maintain = bridge_maintain,
	.doze = bridge_doze,
	.is_up = wrapper_is_up,
	.close = bridge_close,
};

struct link *host_bridge(struct link *port, const char *host, const struct uplink *uplink,
			 const struct shared_address *addresses, unsigned int count)
{
	struct bridge *bridge;
	struct realm realm;

	if (realm_parse(&realm, host, true))
		return NULL;
	bridge = wrapper_new(sizeof(*bridge), &bridge_ops, port);
	if (!bridge || exchange_open(&bridge->exchange, &realm, uplink, &bridge->news)) {
		free(bridge);
		return NULL;
	}
	bridge->passes_raw = realm.uid == geteuid();
	bridge->address_count = RTE_MIN(count, (unsigned int)MAX_SHARED_ADDRESSES);
	memcpy(bridge->addresses, addresses, bridge->address_count * sizeof(*addresses));
	bridge->wrapper.link.info.side_fd = &bridge->exchange.epoll;
	link_add_counts(&bridge->wrapper.link.info, &bridge->outward.counts);
	link_add_counts(&bridge->wrapper.link.info, &bridge->exchange.counts);
	for (unsigned int slot = 0; slot < SLOTS; slot++)
		exchange_dial(&bridge->exchange, slot);
	return &bridge->wrapper.link;
}
