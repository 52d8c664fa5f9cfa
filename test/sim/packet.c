/* SPDX-License-Identifier: BSD-3-Clause */
#include "packet.h"

#include <string.h>

#include <isa-l/crc.h>

#include "trace.h"

/* Offsets in a frame. */
enum { ETHERTYPE = 12, IP = 14, UDP = 34, BTH = 42, EXTENSIONS = 54 };

enum { ICRC_BYTES = 4 };

static const struct opcode {
	const char *name;
	enum kind kind;
	unsigned int traits;
} opcodes[32] = {
	[0x00] = { "SEND First", KIND_SEND, IS_FIRST },
	[0x01] = { "SEND Middle", KIND_SEND, 0 },
	[0x02] = { "SEND Last", KIND_SEND, IS_LAST },
	[0x03] = { "SEND Last+imm", KIND_SEND, IS_LAST | HAS_IMM },
	[0x04] = { "SEND Only", KIND_SEND, IS_ONLY },
	[0x05] = { "SEND Only+imm", KIND_SEND, IS_ONLY | HAS_IMM },
	[0x06] = { "WRITE First", KIND_WRITE, IS_FIRST | HAS_RETH },
	[0x07] = { "WRITE Middle", KIND_WRITE, 0 },
	[0x08] = { "WRITE Last", KIND_WRITE, IS_LAST },
	[0x09] = { "WRITE Last+imm", KIND_WRITE, IS_LAST | HAS_IMM },
	[0x0a] = { "WRITE Only", KIND_WRITE, IS_ONLY | HAS_RETH },
	[0x0b] = { "WRITE Only+imm", KIND_WRITE, IS_ONLY | HAS_RETH | HAS_IMM },
	[0x0c] = { "READ request", KIND_READ, IS_ONLY | HAS_RETH },
	[0x0d] = { "READ data First", KIND_READ_DATA, IS_FIRST | HAS_AETH },
	[0x0e] = { "READ data Middle", KIND_READ_DATA, 0 },
	[0x0f] = { "READ data Last", KIND_READ_DATA, IS_LAST | HAS_AETH },
	[0x10] = { "READ data Only", KIND_READ_DATA, IS_ONLY | HAS_AETH },
	[0x11] = { "Acknowledge", KIND_ACK, IS_ONLY | HAS_AETH },
	[0x12] = { "Atomic acknowledge", KIND_ATOMIC_ACK, IS_ONLY | HAS_AETH },
	[0x13] = { "Compare-and-swap", KIND_CMP_SWAP, IS_ONLY },
	[0x14] = { "Fetch-and-add", KIND_FETCH_ADD, IS_ONLY },
	[0x16] = { "SEND Last+inv", KIND_SEND, IS_LAST | HAS_IETH },
	[0x17] = { "SEND Only+inv", KIND_SEND, IS_ONLY | HAS_IETH },
	[0x1c] = { "FLUSH", KIND_FLUSH, IS_ONLY | HAS_RETH },
	[0x1d] = { "ATOMIC WRITE", KIND_ATOMIC_WRITE, IS_ONLY | HAS_RETH },
};

static uint64_t field(const uint8_t *at, int bytes)
{
	uint64_t value = 0;

	while (bytes--)
		value = value << 8 | *at++;
	return value;
}

static uint64_t take(const uint8_t **cursor, int bytes)
{
	*cursor += bytes;
	return field(*cursor - bytes, bytes);
}

bool packet_is_arp(const uint8_t *frame)
{
	return field(frame + ETHERTYPE, 2) == 0x0806;
}

bool packet_protects(uint32_t offset)
{
	return offset >= ETHERTYPE && offset != UDP + 6 && offset != UDP + 7 && offset != BTH + 4;
}

/* Returns where the IP packet ends. */
static uint32_t decode_ip(struct packet *packet, const uint8_t *frame, uint32_t length)
{
	uint32_t end, sum = 0;

	EXPECT(length >= EXTENSIONS + ICRC_BYTES, "a frame of only %u bytes", length);
	EXPECT(field(frame + ETHERTYPE, 2) == 0x0800 && frame[IP] == 0x45 && frame[IP + 8] &&
		       frame[IP + 9] == 17 && field(frame + IP + 6, 2) == 0x4000,
	       "a frame is not plain UDP over IPv4 with DF set");
	for (int at = IP; at < UDP; at += 2)
		sum += field(frame + at, 2);
	EXPECT(sum % 0xffff == 0, "a wrong IP checksum");
	end = IP + field(frame + IP + 2, 2);
	EXPECT(end >= EXTENSIONS + ICRC_BYTES && end <= length &&
		       field(frame + UDP + 4, 2) == end - UDP,
	       "a wrong IP or UDP length");
	EXPECT(field(frame + UDP + 2, 2) == 4791 && !field(frame + UDP + 6, 2),
	       "a wrong UDP port or checksum");
	packet->source_ip = field(frame + IP + 12, 4);
	packet->dest_ip = field(frame + IP + 16, 4);
	return end;
}

static void check_icrc(const uint8_t *frame, uint32_t icrc_at)
{
	static const uint8_t variant[] = {
		IP + 1, IP + 8, IP + 10, IP + 11, UDP + 6, UDP + 7, BTH + 4,
	};
	uint8_t masked[EXTENSIONS];
	uint32_t crc;

	memcpy(masked, frame, EXTENSIONS);
	memset(masked, 0xff, IP);
	for (size_t i = 0; i < sizeof(variant); i++)
		masked[variant[i]] = 0xff;
	crc = crc32_gzip_refl(0, masked + IP - 8, EXTENSIONS - IP + 8);
	crc = crc32_gzip_refl(crc, frame + EXTENSIONS, icrc_at - EXTENSIONS);
	EXPECT(__builtin_bswap32(crc) == field(frame + icrc_at, ICRC_BYTES), "a wrong ICRC");
}

static enum dpv_qp_type service_of(uint8_t opcode)
{
	if (opcode >= 0x20 && opcode <= 0x2b)
		return DPV_QPT_UC;
	if (opcode == 0x64 || opcode == 0x65)
		return DPV_QPT_UD;
	EXPECT(opcode < 0x20 && opcodes[opcode].name, "opcode %#x is of no service", opcode);
	return DPV_QPT_RC;
}

static void decode_bth(struct packet *packet, const uint8_t *bth)
{
	const struct opcode *opcode = &opcodes[bth[0] & 0x1f];

	packet->service = service_of(bth[0]);
	EXPECT((bth[1] & 0x4f) == 0x40 && field(bth + 2, 2) == 0xffff && !bth[4] &&
		       !(bth[8] & 0x7f),
	       "a BTH has a wrong MigReq, version, P_Key or reserved bit");
	packet->name = opcode->name;
	packet->kind = opcode->kind;
	packet->traits = opcode->traits;
	packet->solicited = bth[1] >> 7;
	packet->dest_qp = field(bth + 5, 3);
	packet->ack_request = bth[8] >> 7;
	packet->psn = field(bth + 9, 3);
}

static void decode_aeth(struct packet *packet, const uint8_t **cursor)
{
	uint8_t syndrome = take(cursor, 1);

	packet->code = syndrome < SYNDROME_SEQUENCE ? syndrome & 0x1f : 0;
	packet->syndrome = syndrome - packet->code;
	packet->msn = take(cursor, 3);
	EXPECT(packet->kind == KIND_ACK || packet->syndrome == SYNDROME_ACK, "%s carries a NAK",
	       packet->name);
}

/* Returns where the payload starts. */
static const uint8_t *decode_extensions(struct packet *packet, const uint8_t *cursor)
{
	bool atomic = packet->kind == KIND_CMP_SWAP || packet->kind == KIND_FETCH_ADD;

	if (packet->service == DPV_QPT_UD) {
		packet->qkey = take(&cursor, 4);
		packet->source_qp = take(&cursor, 4);
	}
	if (packet->kind == KIND_FLUSH)
		EXPECT(take(&cursor, 4) == DPV_FLUSH_GLOBAL,
		       "a FETH asks for what was never posted");
	if (packet->traits & HAS_IETH)
		packet->rkey = take(&cursor, 4);
	if (atomic || packet->traits & HAS_RETH) {
		packet->address = take(&cursor, 8);
		packet->rkey = take(&cursor, 4);
	}
	if (packet->traits & HAS_RETH)
		packet->dma_length = take(&cursor, 4);
	if (atomic) {
		packet->swap_add = take(&cursor, 8);
		packet->compare = take(&cursor, 8);
	}
	if (packet->traits & HAS_AETH)
		decode_aeth(packet, &cursor);
	if (packet->kind == KIND_ATOMIC_ACK)
		packet->original = take(&cursor, 8);
	if (packet->traits & HAS_IMM) {
		memcpy(&packet->imm, cursor, sizeof(packet->imm));
		cursor += sizeof(packet->imm);
	}
	return cursor;
}

void packet_decode(struct packet *packet, const uint8_t *frame, uint32_t length)
{
	const uint8_t *icrc;
	int pad;

	*packet = (struct packet){ 0 };
	icrc = frame + decode_ip(packet, frame, length) - ICRC_BYTES;
	check_icrc(frame, icrc - frame);
	decode_bth(packet, frame + BTH);
	packet->payload = decode_extensions(packet, frame + EXTENSIONS);
	pad = frame[BTH + 1] >> 4 & 3;
	EXPECT(icrc - packet->payload >= pad && (icrc - packet->payload) % 4 == 0 &&
		       !field(icrc - pad, pad),
	       "%s is cut short or badly padded", packet->name);
	packet->length = icrc - pad - packet->payload;
}

uint32_t packet_credits(const struct packet *packet)
{
	if (packet->code == 31)
		return UINT32_MAX;
	/* From 2 on the steps are 2, 3, 4, 6, 8, 12 and so on. */
	return packet->code < 2 ? packet->code : (2U + packet->code % 2) << (packet->code / 2 - 1);
}
