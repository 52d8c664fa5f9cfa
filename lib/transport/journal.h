/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What has befallen a QP, beyond plain traffic: its counts, and its latest events. Most QPs have
 * nothing to tell, so a journal is made at the first event.
 */
#ifndef DPV_TRANSPORT_JOURNAL_H
#define DPV_TRANSPORT_JOURNAL_H

#include "util/counters.h"
#include "wire/packet.h"

enum { JOURNAL_ENTRIES = 16 };

/* An event is one of a QP's counters, or one of these. */
enum {
	NOTE_REFUSAL = QP_COUNTER_COUNT, /* Of a request, for a fault that ends the connection. */
	NOTE_SEND_ERROR,
	NOTE_RESET,
};

/* Only the fields that its opcode has mean anything. */
struct packet_digest {
	union dpv_gid source_ip;
	uint64_t va;
	uint32_t rkey;
	uint32_t dma_length;
	uint32_t qkey;
	uint32_t psn;
	uint16_t length;
	uint16_t pkey;
	uint8_t opcode;
	uint8_t syndrome;
};

/* Where a connection stands. */
struct psns {
	uint32_t unacked;
	uint32_t next;
	uint32_t expected;
};

struct journal_entry {
	uint64_t first_at;
	uint64_t last_at;
	uint32_t times;
	uint8_t event;
	uint8_t status; /* Of NOTE_SEND_ERROR. */
	bool has_packet;
	/* These are of the first time. */
	struct psns psns;
	struct packet_digest packet;
};

struct journal {
	uint64_t counts[QP_COUNTER_COUNT];
	uint64_t written;
	struct journal_entry entries[JOURNAL_ENTRIES];
};

/* The entry before the age newest ones, or NULL. */
static inline const struct journal_entry *journal_entry(const struct journal *journal, uint32_t age)
{
	if (!journal || age >= JOURNAL_ENTRIES || age >= journal->written)
		return NULL;
	return &journal->entries[(journal->written - 1 - age) % JOURNAL_ENTRIES];
}

#endif
