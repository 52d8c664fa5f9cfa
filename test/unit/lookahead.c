/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame that was partly summed while another was placed is judged as if it had not been. */
#include <netinet/in.h>

#include <rte_ether.h>
#include <rte_ip.h>

#include "fixture.h"
#include "memory/sgl.h"
#include "wire/packet.h"

enum { PAYLOAD = 4096, TRAILER = 8, RC_SEND_ONLY = 4, TAG_LEN = 4, BTH_LEN = 12 };

enum shape { IPV6 = 1, TAGGED = 2, SHARED = 4, TRAILED = 8, SHAPES = 16 };

struct sample {
	struct frame frame;
	uint8_t bytes[FRAME_ROOM], head[FRAME_HEAD];
	uint8_t *payload;
};

static uint8_t *put16(uint8_t *at, uint16_t value)
{
	at[0] = value >> 8;
	at[1] = value & 0xff;
	return at + 2;
}

static uint8_t *put_ip(uint8_t *ip, enum shape shape, uint16_t udp_len)
{
	if (shape & IPV6) {
		ip[0] = 0x60;
		*put16(ip + 4, udp_len) = IPPROTO_UDP;
		return ip + IPV6_LEN;
	}
	ip[0] = RTE_IPV4_VHL_DEF;
	put16(ip + 2, IPV4_LEN + udp_len);
	put16(ip + 6, RTE_IPV4_HDR_DF_FLAG);
	ip[9] = IPPROTO_UDP;
	put16(ip + 10, be16toh((uint16_t)~rte_raw_cksum(ip, IPV4_LEN)));
	return ip + IPV4_LEN;
}

static void make_packet(struct sample *sample, enum shape shape, uint32_t length, uint8_t opcode)
{
	uint16_t udp_len = UDP_LEN + BTH_LEN + length + ICRC_LEN;
	uint8_t *ip = sample->bytes + ETHER_LEN + (shape & TAGGED ? TAG_LEN : 0), *udp, *end;
	uint32_t crc;

	memset(sample, 0, sizeof(*sample));
	put16(sample->bytes + ETHER_LEN - 2, RTE_ETHER_TYPE_VLAN);
	put16(ip - 2, shape & IPV6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4);
	udp = put_ip(ip, shape, udp_len);
	put16(put16(udp + 2, ROCE_UDP_PORT), udp_len);
	udp[UDP_LEN] = opcode;
	put16(udp + UDP_LEN + 2, 0xffff);
	sample->payload = udp + UDP_LEN + BTH_LEN;
	fill_pattern(sample->payload, length, length);
	end = sample->payload + length;
	crc = htole32((shape & IPV6 ? icrc_isal.begin_ipv6 : icrc_isal.begin)(ip, end - ip));
	memcpy(end, &crc, ICRC_LEN);
	memcpy(sample->head, sample->bytes, FRAME_HEAD);
	sample->frame = (struct frame){
		.data = shape & SHARED ? sample->head : sample->bytes,
		.shared = shape & SHARED ? sample->bytes : NULL,
		.len = end + ICRC_LEN - sample->bytes + (shape & TRAILED ? TRAILER : 0),
	};
}

static void make_sample(struct sample *sample, enum shape shape, uint32_t length)
{
	make_packet(sample, shape, length, RC_SEND_ONLY);
}

/* Place so many bytes of another packet, then parse the sample. */
static enum frame_kind parse_after(const struct sample *sample, uint32_t placed,
				   struct lookahead *ahead)
{
	static uint8_t src[PAYLOAD], dst[PAYLOAD + 1];
	struct packet packet;

	fill_pattern(src, placed, placed);
	memset(dst, 0, sizeof(dst));
	lookahead_aim(ahead, &sample->frame);
	place(dst, src, placed, placed % 2, ahead);
	cr_assert(memcmp(dst, src, placed) == 0 && dst[placed] == 0, "placing %u bytes", placed);
	return packet_parse_ahead(&sample->frame, ahead, &packet);
}

TestSuite(lookahead, .init = icrc_init);

Test(lookahead, accepts_sound_frames_of_every_shape_and_length)
{
	static const uint32_t placed[] = { 1, LOOKAHEAD_MIN - 1, LOOKAHEAD_MIN, 1025, PAYLOAD };
	struct lookahead ahead = { 0 };
	struct sample sample;

	for (enum shape shape = 0; shape < SHAPES; shape++)
		for (uint32_t length = FRAME_HEAD; length <= PAYLOAD; length += 4) {
			make_sample(&sample, shape, length);
			for (size_t i = 0; i < COUNT(placed); i++)
				cr_assert_eq(parse_after(&sample, placed[i], &ahead), FRAME_ROCE,
					     "shape %d, %u bytes after %u", shape, length,
					     placed[i]);
		}
}

Test(lookahead, refuses_a_flipped_bit_in_any_byte)
{
	struct lookahead ahead = { 0 };
	struct sample sample;

	for (enum shape shape = 0; shape < SHAPES; shape++)
		for (uint32_t at = 0; at < PAYLOAD + ICRC_LEN; at++) {
			make_sample(&sample, shape, PAYLOAD);
			sample.payload[at] ^= 1 << at % 8;
			memcpy(sample.head, sample.bytes, FRAME_HEAD);
			cr_assert_eq(parse_after(&sample, PAYLOAD, &ahead), FRAME_BAD_ICRC,
				     "shape %d, byte %u", shape, at);
			cr_assert_gt(ahead.summed, PAYLOAD - 2 * FRAME_HEAD);
		}
}

/* Links reuse their buffers, so the next frame may lie where the last one did. */
Test(lookahead, forgets_a_sum_when_it_aims_again)
{
	struct lookahead ahead = { 0 };
	struct sample sample;

	make_sample(&sample, 0, PAYLOAD);
	cr_assert_eq(parse_after(&sample, PAYLOAD, &ahead), FRAME_ROCE);
	sample.payload[PAYLOAD - 1] ^= 1;
	cr_assert_eq(parse_after(&sample, 1, &ahead), FRAME_BAD_ICRC);
}

/* Only the head of a shared frame is a private copy. */
Test(lookahead, no_header_is_taken_from_beyond_the_head)
{
	struct sample sample;
	struct packet packet;

	for (enum shape shape = SHARED; shape < 2 * SHARED; shape++)
		for (unsigned int opcode = 0; opcode <= UINT8_MAX; opcode++) {
			bool is_relayed = opcode_table[opcode].properties & HAS_RELAYETH;

			make_packet(&sample, shape, PAYLOAD, opcode);
			cr_assert_eq(packet_parse(&sample.frame, &packet),
				     is_relayed && shape & IPV6 ? FRAME_MALFORMED : FRAME_ROCE);
			if (!is_relayed || !(shape & IPV6))
				cr_assert_leq(packet.payload - sample.bytes, FRAME_HEAD);
		}
}
