/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes to a frame. One that the library sent has live numbers, PSNs and keys to start from. */
#include "parcel.h"
#include "script.h"

/* A little more than any MTU. */
enum { MAX_PAYLOAD = 4096 + 16 };

#define FIELD(name)                                                                  \
	{                                                                            \
		offsetof(struct packet, name), RTE_SIZEOF_FIELD(struct packet, name) \
	}

static const struct field {
	uint8_t offset, size;
} fields[] = {
	FIELD(psn),       FIELD(psn),        FIELD(syndrome),
	FIELD(length),    FIELD(imm),        FIELD(va),
	FIELD(rkey),      FIELD(dma_length), FIELD(msn),
	FIELD(qkey),      FIELD(source_qp),  FIELD(dest_qp),
	FIELD(pkey),      FIELD(context),    FIELD(invalidate_rkey),
	FIELD(placement), FIELD(swap_add),   FIELD(selectivity),
};

void scribble(uint8_t *bytes, uint32_t length)
{
	uint32_t width = 1U << pick(4), offset;
	uint64_t value = 0;

	if (length < width)
		return;
	offset = (rarely() ? pick(length - width + 1) : pick(RTE_MIN(length - width + 1, 256U)));
	for (uint32_t i = 0; i < width; i++)
		value = value << 8 | bytes[offset + i];
	for (value = vary(value); width--; value >>= 8)
		bytes[offset + width] = (uint8_t)value;
}

void parcel_build(struct parcel *parcel, const struct header_template *headers,
		  const struct packet *packet)
{
	static const uint8_t zeros[MAX_PAYLOAD];
	const struct span payload = { (uint8_t *)(packet->payload ? packet->payload : zeros),
				      packet->length };
	struct frame frame = parcel_frame(parcel);

	packet_build(&frame, headers, packet, &payload, payload.len != 0);
	parcel->length = frame.len;
	mend_sums(parcel);
}

static void vary_field(struct packet *packet)
{
	const struct field field = PICK(fields);
	uint64_t value = 0;

	memcpy(&value, (uint8_t *)packet + field.offset, field.size);
	value = vary(value);
	memcpy((uint8_t *)packet + field.offset, &value, field.size);
}

/* Use its key and address for something else, with lengths that agree. */
static void misuse_key(struct packet *packet)
{
	static const uint8_t operations[] = { WRITE_ONLY, READ_REQUEST, FETCH_ADD, ATOMIC_WRITE };
	uint8_t operation = PICK(operations);

	packet->opcode = (packet->opcode & SERVICE_MASK) + operation;
	packet->dma_length = sizeof(uint64_t);
	packet->length = opcode_table[operation].properties & HAS_PAYLOAD ? packet->dma_length : 0;
	packet->swap_add = 1;
}

static void vary_packet(struct packet *packet, uint8_t vendor[sizeof(struct relayeth)])
{
	switch (pick(11)) {
	case 0:
		packet->psn++;
		break;
	case 1:
	case 2:
		packet->opcode = (packet->opcode & SERVICE_MASK) + pick(32);
		break;
	case 3:
		packet->length = pick_length(MAX_PAYLOAD);
		break;
	case 4:
		packet->ack_req ^= true;
		packet->solicited = rarely();
		packet->opcode = rarely() ? take(1) : packet->opcode;
		break;
	case 5:
		scribble(vendor, packet->properties & HAS_SRDETH ? sizeof(struct srdeth)
								 : sizeof(struct relayeth));
		break;
	case 6:
		misuse_key(packet);
		break;
	default:
		vary_field(packet);
	}
}

static void vary_payload(struct packet *packet, uint8_t *payload)
{
	uint32_t choice = pick(8);

	if (choice >= 6)
		packet->length = choice == 6 ? pick(packet->length + 1) : pick_length(MAX_PAYLOAD);
	else if (choice == 5)
		packet->imm = htobe32(pick(16));
	else
		scribble(payload, packet->length);
}

/* False if it is no RoCE frame. */
static bool rebuild(struct parcel *parcel, bool keeps_headers)
{
	const struct frame frame = parcel_frame(parcel);
	uint8_t vendor[sizeof(struct relayeth)] = { 0 }, payload[PARCEL_ROOM] = { 0 };
	struct header_template headers;
	struct packet packet = { 0 };

	if (packet_parse(&frame, &packet) != FRAME_ROCE)
		return false;
	if (packet.vendor)
		memcpy(vendor, packet.vendor, sizeof(vendor));
	packet.vendor = vendor;
	packet.payload = memcpy(payload, packet.payload, packet.length);
	if (keeps_headers)
		vary_payload(&packet, payload);
	else
		vary_packet(&packet, vendor);
	packet.length %= MAX_PAYLOAD + 1;
	memcpy(headers.bytes, parcel->bytes, sizeof(headers.bytes));
	headers.ip_offset = packet.ip_header - parcel->bytes;
	headers.bth_offset = (const uint8_t *)frame_bth(&frame) - parcel->bytes;
	headers.is_ipv6 = !gid_is_ipv4(&packet.dest_ip);
	template_set_pkey(&headers, packet.pkey);
	((struct bth *)(headers.bytes + headers.bth_offset))->dest_qp = htobe32(packet.dest_qp);
	parcel_build(parcel, &headers, &packet);
	return true;
}

static void resize(struct parcel *parcel)
{
	uint32_t length = pick(2) ? pick(PARCEL_ROOM + 1) : parcel->length + (int8_t)take(1);

	length = RTE_MIN(length, (uint32_t)PARCEL_ROOM);
	if (length > parcel->length)
		memset(parcel->bytes + parcel->length, 0, length - parcel->length);
	parcel->length = length;
	if (!rarely())
		mend_lengths(parcel);
}

static void mark_congestion(struct parcel *parcel)
{
	uint8_t *ip = parcel->bytes + ETHER_LEN + (parcel->bytes[12] == 0x81 ? VLAN_LEN : 0);

	ip[1] |= ip[0] >> 4 == 4 ? ECN_MARKED : ECN_MARKED << 4;
}

void tamper(struct parcel *parcel)
{
	uint32_t choice = pick(16);

	if (choice < 11 && rebuild(parcel, choice == 10))
		return;
	if (choice % 8 == 7)
		resize(parcel);
	else if (choice == 14)
		mark_congestion(parcel);
	else
		scribble(parcel->bytes, parcel->length);
	if (!rarely())
		mend_sums(parcel);
}

void tamper_with_payload(struct parcel *parcel)
{
	rebuild(parcel, true);
}
