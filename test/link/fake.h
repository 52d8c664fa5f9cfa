/* SPDX-License-Identifier: BSD-3-Clause */
/* An inner link that a test can throttle, feed and read back. */
#ifndef DPV_TEST_LINK_FAKE_H
#define DPV_TEST_LINK_FAKE_H

#include <criterion/criterion.h>

#include "frames.h"

enum { FAKE_LOG_SIZE = 16384, FAKE_FRAME_LEN = 101 };

struct fake {
	struct link link;
	unsigned int room;     /* How many more frames send() takes. */
	unsigned int arriving; /* How many frames receive() has yet to make up. */
	uint64_t due;          /* What maintain() returns. */
	int buffers_out;
	bool is_up_when_full;
	bool closed;
	unsigned int sent_count;
	uint8_t sent[FAKE_LOG_SIZE][FAKE_FRAME_LEN];
};

extern struct fake fake;

/* Reset the fake, with no limit on sending, and return its link. */
struct link *fake_open(void);

struct frame fake_sent(unsigned int index);

/*
 * Offer one burst, numbered from first: a frame for each letter of the plan, to the link's own MAC
 * for an L and to a stranger for any other. Releases those refused, and returns how many went.
 */
unsigned int offer(struct link *link, const char *plan, uint32_t first);

/* Close a wrapper, and check that it closed the fake with every buffer back. */
void close_wrapper(struct link *link);

#endif
