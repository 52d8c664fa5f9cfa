/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbered frames whose every byte can be checked. Free of Criterion, for the peer's sake. */
#ifndef DPV_TEST_LINK_FRAMES_H
#define DPV_TEST_LINK_FRAMES_H

#include "link/link.h"

enum { TEST_ETHERTYPE = 0x88b5, MIN_TEST_FRAME = 60 };

extern const uint8_t stranger_mac[MAC_LEN];

void frame_fill(struct frame *frame, const uint8_t *to, const uint8_t *from, uint32_t number,
		uint32_t len);
uint32_t frame_number(const struct frame *frame);

/* Whether it is one of ours at all, as opposed to the kernel's chatter. */
bool frame_is_numbered(const struct frame *frame);

/* How many bits past the Ethernet header differ from what frame_fill() writes for number. */
unsigned int frame_wrong_bits(const struct frame *frame, uint32_t number);

/* The longest frame, a short one and odd lengths, in a pattern that shifts round any ring. */
uint32_t mixed_length(uint32_t number, uint32_t mtu);

#endif
