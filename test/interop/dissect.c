/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Show the parser's view of frames, one per line of stdin in hexadecimal, as a line of JSON each.
 *
 *   dissect                 list the ICRC kernels that this CPU can run
 *   dissect KERNEL fields   the verdict, and the fields of a RoCE frame
 *   dissect KERNEL icrc     the ICRC in one pass, and as a sender makes it while copying
 *   dissect KERNEL damage   the flipped bits and the truncations that the parser lets through
 *   dissect KERNEL mad      the fields of a CM message, and the MAD that is built from them
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "line.h"
#include "wire/icrc.h"
#include "wire/mad.h"
#include "wire/packet.h"

enum { THROUGH_BTH_IPV4 = 40, THROUGH_BTH_IPV6 = 60, ICRC_BYTES = 4 };

static const char *const verdicts[] = {
	[FRAME_ROCE] = "roce",           [FRAME_ARP] = "arp",       [FRAME_ICMP] = "icmp",
	[FRAME_MALFORMED] = "malformed", [FRAME_OTHER] = "other",   [FRAME_BAD_ICRC] = "bad_icrc",
	[FRAME_IGMP] = "igmp",           [FRAME_ICMPV6] = "icmpv6",
};

/* With no room to spare, so that ASan sees any access beyond the end. */
static struct frame copy_frame(const uint8_t *data, uint32_t len)
{
	struct frame frame = { .data = malloc(len), .len = len };

	if (!frame.data)
		err(1, "malloc");
	memcpy(frame.data, data, len);
	return frame;
}

static void print_field(const char *name, uint64_t value)
{
	printf(", \"%s\": %" PRIu64, name, value);
}

static void print_extensions(const struct packet *packet)
{
	if (packet->properties & HAS_DETH) {
		print_field("qkey", packet->qkey);
		print_field("source_qp", packet->source_qp);
	}
	if (packet->properties & (HAS_RETH | HAS_ATOMIC_ETH)) {
		print_field("va", packet->va);
		print_field("rkey", packet->rkey);
	}
	if (packet->properties & HAS_RETH)
		print_field("length", packet->dma_length);
	if (packet->properties & HAS_ATOMIC_ETH) {
		print_field("swap_add", packet->swap_add);
		print_field("compare", packet->compare);
	}
	if (packet->properties & HAS_AETH) {
		print_field("syndrome", packet->syndrome);
		print_field("msn", packet->msn);
	}
	if (packet->properties & HAS_ATOMIC_ACK_ETH)
		print_field("original", packet->original);
	if (packet->properties & HAS_IMMDT) {
		printf(", \"imm\": ");
		print_bytes(&packet->imm, sizeof(packet->imm));
	}
}

static void print_address(const union dpv_gid *gid)
{
	size_t skipped = gid_is_ipv4(gid) ? GID_IPV4_OFFSET : 0;

	print_bytes(gid->raw + skipped, sizeof(*gid) - skipped);
}

static void print_packet(const struct packet *packet)
{
	print_field("opcode", packet->opcode);
	print_field("solicited", packet->solicited);
	print_field("pad", packet->pad);
	print_field("pkey", packet->pkey);
	print_field("dest_qp", packet->dest_qp);
	print_field("ack_req", packet->ack_req);
	print_field("psn", packet->psn);
	print_extensions(packet);
	printf(", \"source_ip\": ");
	print_address(&packet->source_ip);
	printf(", \"dest_ip\": ");
	print_address(&packet->dest_ip);
	printf(", \"payload\": ");
	print_bytes(packet->payload, packet->length);
}

static void show_fields(const struct frame *frame)
{
	struct packet packet;
	enum frame_kind kind = packet_parse(frame, &packet);

	printf("{\"verdict\": \"%s\"", verdicts[kind]);
	if (kind == FRAME_ROCE)
		print_packet(&packet);
	puts("}");
}

static void show_mad(const struct frame *frame)
{
	struct cm_message message;
	struct packet packet;
	uint8_t mad[MAD_LEN];

	if (packet_parse(frame, &packet) != FRAME_ROCE || packet.length != MAD_LEN ||
	    !cm_message_parse(packet.payload, &message))
		errx(1, "not a CM message");
	cm_message_build(mad, &message);
	printf("{\"rebuilt\": ");
	print_bytes(mad, MAD_LEN);
#define SHOW(name) print_field(#name, message.name)
	SHOW(attribute);
	SHOW(transaction_id);
	SHOW(local_id);
	SHOW(remote_id);
	SHOW(service_id);
	SHOW(ca_guid);
	SHOW(qkey);
	SHOW(qp_num);
	SHOW(starting_psn);
	SHOW(responder_resources);
	SHOW(initiator_depth);
	SHOW(remote_cm_timeout);
	SHOW(local_cm_timeout);
	SHOW(service_type);
	SHOW(flow_control);
	SHOW(retry_count);
	SHOW(rnr_retry_count);
	SHOW(pkey);
	SHOW(path_mtu);
	SHOW(max_cm_retries);
	SHOW(srq);
	SHOW(traffic_class);
	SHOW(hop_limit);
	SHOW(ack_timeout);
	SHOW(source_port);
	SHOW(target_ack_delay);
	SHOW(about);
	SHOW(reason);
#undef SHOW
	puts("}");
}

static void show_icrc(const struct frame *frame)
{
	const uint8_t *ip = frame->data + ETHER_LEN;
	size_t len = frame->len - ETHER_LEN - ICRC_BYTES;
	bool is_ipv6 = ip[0] >> 4 == 6;
	size_t headers = is_ipv6 ? THROUGH_BTH_IPV6 : THROUGH_BTH_IPV4;
	uint32_t (*begin)(const uint8_t *, size_t) = is_ipv6 ? icrc.begin_ipv6 : icrc.begin;
	uint8_t copy[FRAME_ROOM];
	uint32_t crc = begin(ip, headers);

	crc = icrc.copy(crc, copy, ip + headers, len - headers);
	printf("{\"copy\": ");
	print_bytes(copy, len - headers);
	print_field("while_copying", crc);
	print_field("in_one_pass", begin(ip, len));
	puts("}");
}

static bool accepted(const struct frame *frame)
{
	struct packet packet;

	return packet_parse(frame, &packet) == FRAME_ROCE;
}

static uint32_t shortest_accepted(const struct frame *frame)
{
	for (uint32_t len = 1; len <= frame->len; len++) {
		struct frame cut = copy_frame(frame->data, len);
		bool passed = accepted(&cut);

		free(cut.data);
		if (passed)
			return len;
	}
	return 0;
}

static void show_damage(const struct frame *frame)
{
	const char *separator = "";

	printf("{\"ignored_bits\": [");
	for (uint32_t bit = 0; bit < frame->len * 8; bit++) {
		frame->data[bit / 8] ^= 1 << bit % 8;
		if (accepted(frame)) {
			printf("%s%" PRIu32, separator, bit);
			separator = ", ";
		}
		frame->data[bit / 8] ^= 1 << bit % 8;
	}
	printf("], \"shortest\": %" PRIu32 "}\n", shortest_accepted(frame));
}

static void list_kernels(void)
{
	for (const struct icrc_kernel *const *kernel = icrc_kernels; *kernel; kernel++)
		if ((*kernel)->usable())
			puts((*kernel)->name);
}

static void use_kernel(const char *name)
{
	for (const struct icrc_kernel *const *kernel = icrc_kernels; *kernel; kernel++) {
		if (!strcmp((*kernel)->name, name)) {
			icrc = **kernel;
			return;
		}
	}
	errx(2, "no kernel is called %s", name);
}

static void show_frames(void (*show)(const struct frame *frame))
{
	uint8_t data[FRAME_ROOM];

	while (next_line()) {
		struct frame frame = copy_frame(data, next_bytes(data, sizeof(data)));

		show(&frame);
		free(frame.data);
	}
}

int main(int argc, char **argv)
{
	icrc_init();
	if (argc != 3) {
		list_kernels();
		return 0;
	}
	use_kernel(argv[1]);
	if (!strcmp(argv[2], "fields"))
		show_frames(show_fields);
	else if (!strcmp(argv[2], "icrc"))
		show_frames(show_icrc);
	else if (!strcmp(argv[2], "mad"))
		show_frames(show_mad);
	else if (!strcmp(argv[2], "damage"))
		show_frames(show_damage);
	else
		errx(2, "no view is called %s", argv[2]);
	return 0;
}
