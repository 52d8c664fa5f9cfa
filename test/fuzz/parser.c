/* SPDX-License-Identifier: BSD-3-Clause */
/* The frame parser alone, on frames of their exact size: private, shared, and summed ahead. */
#include <stdlib.h>

#include "parcel.h"
#include "script.h"
#include "wire/mad.h"
#include "wire/raw.h"

static void make_roce(struct parcel *parcel)
{
	static const struct relayeth vendor;
	struct packet packet = { .vendor = &vendor, .opcode = take(1) };
	struct cm_message message = { .attribute = CM_REQ + pick(CM_SIDR_REP - CM_REQ + 1) };
	struct header_template headers;
	uint8_t mad[MAD_LEN];

	packet.length = pick_length(DPV_MTU_BYTES(DPV_MTU_4096));
	if (packet.length == MAD_LEN) {
		cm_message_build(mad, &message);
		packet.payload = mad;
	}
	specimen_headers(&headers, pick(OWN_GIDS), 2, GSI_QP);
	parcel_build(parcel, &headers, &packet);
}

static void make(struct parcel *parcel)
{
	uint32_t choice = pick(8);

	memset(parcel, 0, sizeof(*parcel));
	if (choice >= 6) {
		parcel->length = RTE_MIN(script_left(), (size_t)PARCEL_ROOM);
		take_bytes(parcel->bytes, parcel->length);
		if (choice == 6)
			mend_lengths(parcel);
		mend_sums(parcel);
		return;
	}
	(choice < 4 ? make_roce : specimen_of_signalling)(parcel);
	for (uint32_t count = pick(8); count; count--)
		tamper(parcel);
}

static uint8_t *exact_copy(const uint8_t *bytes, size_t length)
{
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): ASan guards 0 bytes too. */
	return memcpy(malloc(length), bytes, length);
}

static void check_mad(const struct packet *packet)
{
	struct cm_message first, second;
	uint8_t mad[MAD_LEN], again[MAD_LEN];

	if (packet->length != MAD_LEN || !cm_message_parse(packet->payload, &first))
		return;
	cm_message_build(mad, &first);
	EXPECT(cm_message_parse(mad, &second), "a MAD that we built does not parse");
	cm_message_build(again, &second);
	EXPECT(!memcmp(mad, again, MAD_LEN), "a MAD changes each time that it is rebuilt");
}

static enum frame_kind parse(const struct frame *frame, struct lookahead *ahead)
{
	const uint8_t *start = frame_bytes(frame);
	uint32_t protocols[2], dest_qp = frame_dest_qp(frame);
	struct packet packet;
	enum frame_kind kind = packet_parse_ahead(frame, ahead, &packet);

	frame_protocols(frame, protocols);
	if (kind == FRAME_OTHER || kind == FRAME_MALFORMED || kind == FRAME_BAD_ICRC)
		return kind;
	EXPECT(packet.payload >= start && packet.length <= frame->len &&
		       packet.payload + packet.length <= start + frame->len,
	       "a payload lies outside its frame");
	if (kind == FRAME_ROCE) {
		EXPECT(dest_qp == packet_recipient(&packet), "steering and the parser disagree");
		check_mad(&packet);
	}
	return kind;
}

static enum frame_kind parse_ahead(const struct frame *frame, uint32_t beside)
{
	static uint8_t from[LOOKAHEAD_MAX], to[LOOKAHEAD_MAX];
	struct lookahead ahead;

	lookahead_aim(&ahead, frame);
	lookahead_copy(&ahead, to, from, beside);
	return parse(frame, &ahead);
}

/* The sender has since overwritten the head that the host link copied. */
static void check_shared(const struct frame *whole, enum frame_kind kind, uint32_t beside)
{
	struct frame frame = { .data = exact_copy(whole->data, FRAME_HEAD),
			       .shared = whole->data,
			       .len = whole->len };
	enum frame_kind shared_kind = parse_ahead(&frame, beside);

	EXPECT((shared_kind == FRAME_ROCE) == (kind == FRAME_ROCE),
	       "a frame is of kind %d, but %d when it is shared", kind, shared_kind);
	memset(whole->data, 0xff, FRAME_HEAD);
	parse(&frame, NULL);
	free(frame.data);
}

void fuzz_parser(void)
{
	static struct parcel parcel;
	uint32_t beside = pick_length(LOOKAHEAD_MAX);
	enum frame_kind kind;
	struct frame frame;
	bool was_wrong;

	make(&parcel);
	frame = (struct frame){ .data = exact_copy(parcel.bytes, parcel.length),
				.len = parcel.length };
	kind = parse(&frame, NULL);
	was_wrong = mend_sums(&parcel);
	EXPECT(kind != (was_wrong ? FRAME_ROCE : FRAME_BAD_ICRC), "the ICRC is misjudged");
	EXPECT(parse_ahead(&frame, beside) == kind, "summing ahead changes a frame's kind");
	if (frame.len > FRAME_HEAD)
		check_shared(&frame, kind, beside);
	free(frame.data);
}
