/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire.h"

#include "guard.h"
#include "script.h"

enum { PLACES = 256, HISTORY = 16 };

static struct {
	uint32_t own_slot, allowed;
	uint32_t first, count;
	uint32_t arrived;
	/* A bit for each of the coming frames, and of those with a payload. */
	uint32_t ambushes[2];
} wire;
static struct parcel queue[PLACES], history[HISTORY];

static struct parcel *at(uint32_t position)
{
	return &queue[(wire.first + position) % PLACES];
}

static struct parcel *copy(struct parcel *to, const struct parcel *from)
{
	to->length = from->length;
	/* The headers are read without regard to the length. */
	memcpy(to->bytes, from->bytes, RTE_MAX(from->length, (uint32_t)FRAME_HEAD));
	return to;
}

void wire_begin(uint32_t own_slot)
{
	memset(&wire, 0, sizeof(wire));
	wire.own_slot = own_slot;
}

static void turn_back(struct parcel *parcel)
{
	const struct frame frame = parcel_frame(parcel);
	struct bth *bth = (struct bth *)frame_bth(&frame);

	if (!bth ||
	    be32toh(bth->dest_qp) % (1 << 24) >> QP_SLOT_SHIFT != (wire.own_slot ^ FAR_SLOT))
		return;
	bth->dest_qp = htobe32(far_number(be32toh(bth->dest_qp)));
	mend_sums(parcel);
}

void wire_put(const struct frame *frame)
{
	struct parcel *parcel;

	EXPECT(frame->len >= ETHER_LEN && frame->len <= FRAME_ROOM, "a frame of %u bytes was sent",
	       frame->len);
	EXPECT(!frame_shows_secret(frame->data, frame->len),
	       "a frame shows bytes that were not to be read");
	wire.count = RTE_MIN(wire.count, PLACES - 1U);
	parcel = at(wire.count++);
	memset(parcel->bytes, 0, FRAME_HEAD);
	memcpy(parcel->bytes, frame->data, frame->len);
	parcel->length = frame->len;
	EXPECT(frame->is_raw || !mend_sums(parcel), "a frame was sent with a wrong checksum");
	turn_back(parcel);
}

void wire_allow(uint32_t count)
{
	wire.allowed = count;
}

struct parcel *wire_first(void)
{
	return wire.count ? at(0) : NULL;
}

static struct parcel *remove_first(void)
{
	struct parcel *parcel = at(0);

	wire.first++;
	wire.count--;
	return parcel;
}

void wire_ambush(uint32_t after, bool in_payload)
{
	wire.ambushes[in_payload] |= 1U << after;
}

static bool is_ambushed(bool in_payload)
{
	bool is_due = wire.ambushes[in_payload] & 1;

	wire.ambushes[in_payload] >>= 1;
	return is_due;
}

struct parcel *wire_take(void)
{
	enum { BARE = ETHER_LEN + IPV4_LEN + UDP_LEN + 24 };

	if (!wire.count || !wire.allowed)
		return NULL;
	wire.allowed--;
	if (at(0)->length >= BARE && is_ambushed(true))
		tamper_with_payload(at(0));
	if (is_ambushed(false))
		tamper(at(0));
	return copy(&history[wire.arrived++ % HISTORY], remove_first());
}

struct parcel *wire_insert(void)
{
	wire.first--;
	wire.count = RTE_MIN(wire.count + 1, (uint32_t)PLACES);
	return at(0);
}

static void delay_first(uint32_t places)
{
	static struct parcel late;

	copy(&late, at(0));
	for (uint32_t i = 0; i < places; i++)
		copy(at(i), at(i + 1));
	copy(at(places), &late);
}

void wire_disturb(void)
{
	uint32_t choice = pick(8), back = pick(HISTORY);

	if (choice >= 5 && back < wire.arrived)
		copy(wire_insert(), &history[(wire.arrived - 1 - back) % HISTORY]);
	else if (!wire.count)
		return;
	else if (choice == 4)
		wire.count = 0;
	else if (choice == 3)
		delay_first(back % wire.count);
	else if (choice == 2 && wire_insert())
		copy(at(0), at(1));
	else
		remove_first();
}
