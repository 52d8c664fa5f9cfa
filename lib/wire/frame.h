/* SPDX-License-Identifier: BSD-3-Clause */
/* An Ethernet frame in a buffer that a link owns. */
#ifndef DPV_WIRE_FRAME_H
#define DPV_WIRE_FRAME_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
	MAC_LEN = 6,
	ETHER_LEN = 14,
	/* What a link's MTU must hold beyond the path MTU: Linux reserves the same. */
	ROCE_OVERHEAD = 96,
	/* The largest IP packet that we send, which carries a path MTU of 4096. */
	MAX_LINK_MTU = 4200,
	/* The room in every buffer that a link gives out for sending. */
	FRAME_ROOM = ETHER_LEN + MAX_LINK_MTU,
	/* Covers all headers. */
	FRAME_HEAD = 128,
};

/* A MAC in one word, which can be read and written atomically. */
typedef uint64_t packed_mac;

static inline packed_mac mac_pack(const uint8_t mac[MAC_LEN])
{
	packed_mac word = 0;

	memcpy(&word, mac, MAC_LEN);
	return word;
}

static inline void mac_unpack(uint8_t mac[MAC_LEN], packed_mac word)
{
	memcpy(mac, &word, MAC_LEN);
}

struct frame {
	uint8_t *data; /* From the destination MAC on, in one piece, without the FCS. */
	void *handle;  /* The link's name for the buffer. */
	/*
	 * If a received frame has this, data is a copy of only its first FRAME_HEAD bytes. All of
	 * it lies here, where its sender can still write: so nothing that is checked is read from
	 * here.
	 */
	const uint8_t *shared;
	uint32_t len;
	/* The bytes from its start that its ICRC has yet to cover. A link only ever sees 0. */
	uint16_t unsealed;
	bool is_raw;            /* Of a frame to send: a raw QP made it. */
	bool from_sibling;      /* Of one received: another process's, though it bears our MAC. */
	uint64_t arrived_after; /* Of a frame that one worker lends another. */
};

static inline const uint8_t *frame_bytes(const struct frame *frame)
{
	return frame->shared ? frame->shared : frame->data;
}

static inline uint64_t frames_len(const struct frame *frames, const struct frame *end)
{
	uint64_t len = 0;

	for (; frames < end; frames++)
		len += frames->len;
	return len;
}

/* Empty buffers, reserved before anything is built in them, so that sending cannot fail. */
struct frame_supply {
	struct frame *next;
	struct frame *end;
};

static inline uint32_t supply_left(const struct frame_supply *supply)
{
	return (uint32_t)(supply->end - supply->next);
}

/* The caller must fill the frame, which is then as good as sent. */
static inline struct frame *supply_take(struct frame_supply *supply)
{
	supply->next->unsealed = 0;
	supply->next->is_raw = false;
	return supply->next++;
}

#endif
