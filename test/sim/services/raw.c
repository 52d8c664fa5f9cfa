/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Raw datagrams beside RC, which the common model checks. Each frame is seen as it leaves and just
 * before a device takes it, so the model knows exactly which receive must get it.
 */
#include <string.h>

#include <isa-l/crc64.h>

#include "../packet.h"
#include "../sim.h"
#include "services.h"

enum {
	/* Two Ethertypes and two next headers. A host has a QP for only some. */
	KINDS = 4,
	FIRST_IPV6_KIND = 2,
	SLOTS_EACH = 4,
	IPV6_BYTES = IPV6_END - IP_AT,
};

static const uint32_t protocols[KINDS] = { 0x88b5, 0x88b6, 253, 254 };

struct slot {
	struct buffer buffer;
	uint32_t length; /* Of the image: a whole frame for a send, or what a receive must hold. */
	uint8_t image[FRAME_ROOM];
};

/* Its queues are rings of slots, and the counts only rise. */
static struct outlet {
	struct dpv_qp *qp;
	struct dpv_cq *cq;
	struct slot sends[SLOTS_EACH], receives[SLOTS_EACH];
	uint32_t quota, sent, sends_done;
	uint32_t offered, filled, receives_done;
} outlets[MAX_HOSTS][KINDS];

static struct dpv_ah *handles[MAX_HOSTS][MAX_HOSTS];

/* The hashes of the frames that each host has posted and not yet sent. */
static struct {
	uint64_t hashes[1024];
	uint32_t count;
} unsent[MAX_HOSTS];

static uint32_t link_mtu(void)
{
	return stage.mtu + ROCE_OVERHEAD;
}

static void cast_raw(void)
{
	stage.scenario.has_raw_frames = true;
	memset(unsent, 0, sizeof(unsent));
	/* Buffers come and go in any size, so there is room to spare. */
	FOR_EACH_NODE(node)
		node->arena.size = 2 * (2 * KINDS * SLOTS_EACH) * (link_mtu() + 512);
	for (uint32_t count = draw(1, 2); count; count--) {
		struct party *sender = cast_party(any_node(), true, false);
		struct party *receiver = cast_party(any_node(), false, true);

		sender->line = receiver->line = cast_line(sender->node, receiver->node);
	}
}

static bool route_rc(struct message *message)
{
	message->line = message->from->line;
	return message->to->line == message->line;
}

/* The receiver follows its sender in the cast, and starts again whenever that does. */
static bool start_rc(struct party *party)
{
	struct party *receiver = party + 1;

	if (!party->depth)
		return true;
	party_create_qp(party, (struct dpv_qp_init_attr){ 0 });
	party_create_qp(receiver, (struct dpv_qp_init_attr){ 0 });
	move_qp(receiver->qp, DPV_QPS_RESET);
	drop_receives(receiver);
	connect_pair(party->qp, party->node, receiver->qp, receiver->node);
	return true;
}

static void open_outlet(struct node *node, uint32_t kind)
{
	struct outlet *outlet = &outlets[node->index][kind];
	struct dpv_qp_init_attr attr = {
		.qp_type = kind < FIRST_IPV6_KIND ? DPV_QPT_RAW_ETHERTYPE : DPV_QPT_RAW_IPV6,
		.cap = { .max_send_wr = SLOTS_EACH,
			 .max_recv_wr = SLOTS_EACH,
			 .max_send_sge = MAX_PIECES,
			 .max_recv_sge = MAX_PIECES },
		.sq_sig_all = 1,
		.raw_protocol = protocols[kind],
	};

	outlet->quota = draw(0, 40);
	MUST(attr.send_cq = outlet->cq = dpv_create_cq(
		     node->device, &(struct dpv_cq_init_attr){ .cqe = 2 * SLOTS_EACH }));
	MUST(outlet->qp = dpv_create_qp(node->pd, &attr));
	MUST(!dpv_connect_qp(outlet->qp, NULL, NULL, 0));
}

static void open_raw(struct node *node)
{
	memset(outlets[node->index], 0, sizeof(outlets[0]));
	for (uint32_t kind = 0; kind < (stage.scenario.uses_ipv6 ? KINDS : FIRST_IPV6_KIND); kind++)
		if (chance(0.8))
			open_outlet(node, kind);
	FOR_EACH_NODE(far)
		MUST(handles[node->index][far->index] = dpv_create_ah(
			     node->pd, &(struct dpv_ah_attr){ .grh.dgid = gid_of(far) }));
}

static void close_raw(struct node *node)
{
	/* A frame that waits for a MAC or for the link may be given up. */
	EXPECT(!unsent[node->index].count || !scenario_is_lossless(&stage.scenario) ||
		       stage.network.dead,
	       "h%u: a raw send completed, and never left", node->index);
	for (struct outlet *outlet = outlets[node->index]; outlet < outlets[node->index + 1];
	     outlet++) {
		MUST(!outlet->qp || (!dpv_destroy_qp(outlet->qp) && !dpv_destroy_cq(outlet->cq)));
		while (outlet->receives_done < outlet->offered) {
			struct slot *slot = &outlet->receives[outlet->receives_done++ % SLOTS_EACH];

			EXPECT(buffer_holds(&slot->buffer, slot->image, 0), "a receive was spoilt");
			buffer_release(&slot->buffer);
		}
	}
	FOR_EACH_NODE(far)
		MUST(!dpv_destroy_ah(handles[node->index][far->index]));
}

/* The flow label is the device's to choose. */
static uint64_t hash_of(const uint8_t *frame, uint32_t length)
{
	uint32_t skip = packet_is_ipv6(frame) ? 4 : 0;

	return crc64_ecma_refl(crc64_ecma_refl(length, frame, IP_AT), frame + IP_AT + skip,
			       length - IP_AT - skip);
}

static void put_16(uint8_t *at, uint32_t value)
{
	at[0] = value >> 8;
	at[1] = value;
}

/* Returns how many of its bytes are for the device to add. */
static uint32_t draw_frame(struct slot *slot, uint32_t kind, const struct node *from,
			   const struct node *to)
{
	const union dpv_gid gids[] = { gid_of(from), gid_of(to) };
	uint32_t least = kind < FIRST_IPV6_KIND ? ETHER_LEN : IPV6_END, most = IP_AT + link_mtu();
	uint8_t *frame = slot->image;

	slot->length = chance(0.1) ? most : draw_scale(least, most);
	draw_bytes(frame, slot->length);
	host_mac(from->index, frame + MAC_LEN);
	if (kind < FIRST_IPV6_KIND && chance(0.2))
		frame[0] |= 1;
	else
		host_mac(to->index, frame);
	if (kind < FIRST_IPV6_KIND) {
		put_16(frame + ETHERTYPE_AT, protocols[draw(0, FIRST_IPV6_KIND - 1)]);
		return 0;
	}
	put_16(frame + ETHERTYPE_AT, 0x86dd);
	put_16(frame + IP_AT + 4, slot->length - IPV6_END);
	put_16(frame + IP_AT + 6, protocols[kind] << 8 | 64);
	memcpy(frame + IP_AT + 8, gids, sizeof(gids));
	return IPV6_END;
}

static int place(struct slot *slot, struct node *node, uint32_t length, struct dpv_sge *sges)
{
	struct arena unused = { 0 };

	buffer_shape(&slot->buffer, &unused, length, draw(1, MAX_PIECES));
	buffer_place(&slot->buffer, &node->arena, false);
	return buffer_to_sges(&slot->buffer, sges);
}

static void send_frame(struct node *node, uint32_t kind)
{
	struct outlet *outlet = &outlets[node->index][kind];
	struct slot *slot = &outlet->sends[outlet->sent % SLOTS_EACH];
	const struct node *to = any_node();
	uint32_t added = draw_frame(slot, kind, node, to);
	struct dpv_sge sges[MAX_PIECES];
	struct dpv_send_wr wr = { .wr_id = outlet->sent++, .sg_list = sges, .opcode = DPV_WR_SEND };

	wr.num_sge = place(slot, node, slot->length - added, sges);
	wr.wr.ud.ah = added ? handles[node->index][to->index] : NULL;
	buffer_fill(&slot->buffer, slot->image + added);
	unsent[node->index].hashes[unsent[node->index].count++] =
		hash_of(slot->image, slot->length);
	MUST(!dpv_post_send(outlet->qp, &wr, NULL));
}

static void offer_receive(struct node *node, struct outlet *outlet)
{
	struct slot *slot = &outlet->receives[outlet->offered % SLOTS_EACH];
	struct dpv_sge sges[MAX_PIECES];
	struct dpv_recv_wr wr = { .wr_id = outlet->offered++, .sg_list = sges };

	wr.num_sge =
		place(slot, node, chance(0.8) ? IP_AT + link_mtu() : draw(60, link_mtu()), sges);
	MUST(!dpv_post_recv(outlet->qp, &wr, NULL));
}

static void check_completion(struct outlet *outlet, const struct dpv_wc *wc)
{
	bool is_receive = wc->opcode & DPV_WC_RECV;
	uint32_t *done = is_receive ? &outlet->receives_done : &outlet->sends_done;
	struct slot *slot = (is_receive ? outlet->receives : outlet->sends) + *done % SLOTS_EACH;

	EXPECT(!wc->status && wc->wr_id == *done &&
		       *done < (is_receive ? outlet->filled : outlet->sent),
	       "a raw completion has failed, is out of order, or has no cause");
	EXPECT(!is_receive || (wc->byte_len == slot->length &&
			       buffer_holds(&slot->buffer, slot->image, slot->length)),
	       "a raw receive does not hold the frame that came");
	buffer_release(&slot->buffer);
	++*done;
	stage.progress_at = sim_now;
}

static bool step_outlet(struct node *node, uint32_t kind)
{
	struct outlet *outlet = &outlets[node->index][kind];
	struct dpv_wc wc;

	while ((outlet->sends_done < outlet->sent || outlet->receives_done < outlet->filled) &&
	       dpv_poll_cq(outlet->cq, 1, &wc) == 1)
		check_completion(outlet, &wc);
	EXPECT(outlet->receives_done == outlet->filled,
	       "h%u: a raw frame came, and was not received", node->index);
	if (outlet->offered - outlet->receives_done < SLOTS_EACH && chance(0.3))
		offer_receive(node, outlet);
	while (outlet->sent < outlet->quota && outlet->sent - outlet->sends_done < SLOTS_EACH &&
	       now_and_then(0.2))
		send_frame(node, kind);
	return outlet->sends_done < outlet->quota;
}

static bool step_raw(void)
{
	bool busy = false;

	FOR_EACH_NODE(node)
		for (uint32_t kind = 0; kind < KINDS; kind++)
			if (outlets[node->index][kind].qp)
				busy |= step_outlet(node, kind);
	return busy;
}

static void see_raw_departure(uint32_t host, uint64_t hash)
{
	uint32_t i = 0;

	while (i < unsent[host].count && unsent[host].hashes[i] != hash)
		i++;
	EXPECT(i < unsent[host].count, "h%u sends a raw frame that was not posted, or twice", host);
	unsent[host].hashes[i] = unsent[host].hashes[--unsent[host].count];
}

static void see_raw_arrival(uint32_t host, const uint8_t *frame, uint32_t length)
{
	bool is_ipv6 = packet_is_ipv6(frame);
	uint32_t protocol = is_ipv6 ? frame[IP_AT + 6] : packet_field(frame + ETHERTYPE_AT, 2);
	uint32_t first = is_ipv6 ? FIRST_IPV6_KIND : 0;
	struct outlet *outlet = &outlets[host][first + (protocol != protocols[first])];
	struct slot *slot = &outlet->receives[outlet->filled % SLOTS_EACH];

	if (is_ipv6)
		length = IPV6_BYTES + packet_field(frame + IP_AT + 4, 2);
	if (!outlet->qp) {
		tally("frame for no QP");
	} else if (outlet->filled == outlet->offered) {
		tally("no receive");
	} else if (length > slot->buffer.length) {
		tally("receive too short");
	} else {
		tally(is_ipv6 ? "IPv6 packet" : frame[0] & 1 ? "multicast frame" : "unicast frame");
		memcpy(slot->image, frame + (is_ipv6 ? IP_AT : 0), length);
		slot->length = length;
		outlet->filled++;
	}
}

static void see_raw(uint32_t host, const uint8_t *frame, uint32_t length, bool arrives)
{
	if (!packet_is_raw(frame))
		return;
	if (arrives)
		see_raw_arrival(host, frame, length);
	else
		see_raw_departure(host, hash_of(frame, length));
}

uint64_t raw_run(uint64_t seed, enum trace_mode mode)
{
	static const struct service raw = {
		.options = " --service raw",
		.opcodes = ALL_OPCODES,
		.cast = cast_raw,
		.route = route_rc,
		.open_node = open_raw,
		.close_node = close_raw,
		.start = start_rc,
		.step = step_raw,
		.see_frame = see_raw,
	};

	return service_run(&raw, seed, mode);
}
