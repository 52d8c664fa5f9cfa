/* SPDX-License-Identifier: BSD-3-Clause */
#include "frames.h"

#include <string.h>

enum { BODY = ETHER_LEN + sizeof(uint32_t) };

const uint8_t stranger_mac[MAC_LEN] = { 0x02, 0x99, 0x99, 0x99, 0x99, 0x99 };

static uint8_t body_byte(uint32_t number, uint32_t offset)
{
	return (uint8_t)(number * 31 + offset + (offset >> 8));
}

void frame_fill(struct frame *frame, const uint8_t *to, const uint8_t *from, uint32_t number,
		uint32_t len)
{
	memcpy(frame->data, to, MAC_LEN);
	memcpy(frame->data + MAC_LEN, from, MAC_LEN);
	frame->data[ETHER_LEN - 2] = TEST_ETHERTYPE >> 8;
	frame->data[ETHER_LEN - 1] = TEST_ETHERTYPE & 0xff;
	memcpy(frame->data + ETHER_LEN, &number, sizeof(number));
	for (uint32_t i = BODY; i < len; i++)
		frame->data[i] = body_byte(number, i);
	frame->len = len;
}

uint32_t frame_number(const struct frame *frame)
{
	uint32_t number;

	memcpy(&number, frame->data + ETHER_LEN, sizeof(number));
	return number;
}

bool frame_is_numbered(const struct frame *frame)
{
	return frame->len >= BODY &&
	       (frame->data[ETHER_LEN - 2] << 8 | frame->data[ETHER_LEN - 1]) == TEST_ETHERTYPE;
}

unsigned int frame_wrong_bits(const struct frame *frame, uint32_t number)
{
	unsigned int wrong = __builtin_popcount(frame_number(frame) ^ number);

	for (uint32_t i = BODY; i < frame->len; i++)
		wrong += __builtin_popcount(frame->data[i] ^ body_byte(number, i));
	return wrong;
}

uint32_t mixed_length(uint32_t number, uint32_t mtu)
{
	if (number % 3 == 0)
		return ETHER_LEN + mtu;
	if (number % 3 == 1)
		return MIN_TEST_FRAME;
	return MIN_TEST_FRAME + number * 7919 % (ETHER_LEN + mtu - MIN_TEST_FRAME);
}
