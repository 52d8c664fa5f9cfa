/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device sends waits here, until the script loses it, changes it or lets it come back. */
#ifndef FUZZ_WIRE_H
#define FUZZ_WIRE_H

#include "link/link.h"
#include "parcel.h"

/* The slot of a process that is not there. What is sent to it comes to the device's own. */
enum { FAR_SLOT = 1 };

static inline uint32_t far_number(uint32_t number)
{
	return number ^ FAR_SLOT << QP_SLOT_SHIFT;
}

void wire_begin(uint32_t own_slot);

/* Check a frame that the device has sent, and queue it. */
void wire_put(const struct frame *frame);

/* Let so many more frames arrive. */
void wire_allow(uint32_t count);

/* The next that may arrive, or NULL. It lasts until the next call. */
struct parcel *wire_take(void);

/*
 * Change a frame as it arrives, after so many others have passed. With in_payload, only frames that
 * carry something count, and only that is changed.
 */
void wire_ambush(uint32_t after, bool in_payload);

/* The next in the queue, or NULL. */
struct parcel *wire_first(void);

/* A place at the front of the queue, for the caller to fill. */
struct parcel *wire_insert(void);

/* As the script says: lose, repeat or delay the first, or bring back one that has arrived. */
void wire_disturb(void);

/* nic.c: a link on that wire. */

struct link *nic_open(bool has_siblings);

/* As the script says: run short of buffers or ring, go down, or hear that a sibling has gone. */
void nic_disturb(void);
void nic_recover(void);

#endif
