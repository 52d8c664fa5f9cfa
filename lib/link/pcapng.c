/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/pcapng.h"

#include <string.h>

enum { SECTION_BLOCK = 0x0a0d0d0a, INTERFACE_BLOCK = 1, PACKET_BLOCK = 6 };
enum { BYTE_ORDER_MAGIC = 0x1a2b3c4d, LINKTYPE_ETHERNET = 1 };
enum { OPTION_END = 0, IF_NAME = 2, IF_MAC = 6, IF_RESOLUTION = 9, PACKET_FLAGS = 2 };

static uint8_t *put_padded(uint8_t *out, const void *bytes, size_t len)
{
	size_t padding = -len % 4;

	memcpy(out, bytes, len);
	memset(out + len, 0, padding);
	return out + len + padding;
}

static uint8_t *put_word(uint8_t *out, uint32_t word)
{
	return put_padded(out, &word, sizeof(word));
}

static uint8_t *put_halves(uint8_t *out, uint16_t first, uint16_t second)
{
	const uint16_t halves[] = { first, second };

	return put_padded(out, halves, sizeof(halves));
}

static uint8_t *put_option(uint8_t *out, uint16_t code, const void *value, uint16_t len)
{
	return put_padded(put_halves(out, code, len), value, len);
}

/* Leaves a gap for the length, which end_block() fills. */
static uint8_t *begin_block(uint8_t *block, uint32_t type)
{
	return put_word(block, type) + sizeof(uint32_t);
}

static uint8_t *end_block(uint8_t *block, uint8_t *out)
{
	uint32_t len;

	out = put_halves(out, OPTION_END, 0);
	len = out - block + sizeof(len);
	put_word(block + sizeof(uint32_t), len);
	return put_word(out, len);
}

static uint8_t *put_section(uint8_t *block)
{
	const int64_t unknown_length = -1;
	uint8_t *out = begin_block(block, SECTION_BLOCK);

	out = put_word(out, BYTE_ORDER_MAGIC);
	out = put_halves(out, 1, 0); /* The format's version. */
	out = put_padded(out, &unknown_length, sizeof(unknown_length));
	return end_block(block, out);
}

static uint8_t *put_interface(uint8_t *block, const struct link_info *info)
{
	const uint8_t decimal_places = 9;
	uint8_t *out = begin_block(block, INTERFACE_BLOCK);

	out = put_halves(out, LINKTYPE_ETHERNET, 0);
	out = put_word(out, PCAPNG_SNAP_LEN);
	out = put_option(out, IF_NAME, info->name, strlen(info->name));
	out = put_option(out, IF_MAC, info->mac, MAC_LEN);
	out = put_option(out, IF_RESOLUTION, &decimal_places, sizeof(decimal_places));
	return end_block(block, out);
}

uint8_t *pcapng_put_header(uint8_t *out, const struct link_info *info)
{
	return put_interface(put_section(out), info);
}

uint8_t *pcapng_put_frame(uint8_t *out, const struct frame *frame, enum pcapng_direction direction,
			  uint64_t unix_ns)
{
	uint32_t kept = frame->len < PCAPNG_SNAP_LEN ? frame->len : PCAPNG_SNAP_LEN;
	uint32_t flags = direction;
	uint8_t *block = out;

	out = begin_block(block, PACKET_BLOCK);
	out = put_word(out, 0); /* The interface. */
	out = put_word(out, unix_ns >> 32);
	out = put_word(out, (uint32_t)unix_ns);
	out = put_word(out, kept);
	out = put_word(out, frame->len);
	out = put_padded(out, frame_bytes(frame), kept);
	out = put_option(out, PACKET_FLAGS, &flags, sizeof(flags));
	return end_block(block, out);
}
