/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A requester's congestion window: the PSNs that it may have in flight.
 *
 * It changes once a round trip. Delay alone trims it only to a floor, since a host that is off its
 * CPU looks just like a queue. Loss takes it further: by half if losses are frequent, as a full
 * buffer's are, and by little if they are rare, as when a link damages frames.
 */
#ifndef DPV_TRANSPORT_CWND_H
#define DPV_TRANSPORT_CWND_H

#include <stdbool.h>
#include <stdint.h>

/* The size counts in fractions of a packet. */
enum { CWND_UNIT = 8 };

struct cwnd {
	uint16_t size;
	uint16_t loss_gap; /* The PSNs from one loss to the next, smoothed. */
	uint32_t lost_psn; /* The latest. */
	/* In nanoseconds, and 0 until the first round trip. */
	uint32_t rtt;
	uint32_t least_rtt;
	bool has_shrunk;
};

void cwnd_init(struct cwnd *cwnd, uint32_t psn);

static inline uint32_t cwnd_packets(const struct cwnd *cwnd)
{
	return cwnd->size / CWND_UNIT;
}

/* What may be in flight beyond the window, while one loss is being mended. */
uint8_t cwnd_leeway(const struct cwnd *cwnd);

/*
 * A packet that was sent once has been answered after that long. A hurried window gives up some
 * bandwidth for a shorter queue.
 */
void cwnd_note_round(struct cwnd *cwnd, uint32_t psn, uint64_t rtt, bool is_hurried);

/* At most once in a round trip. */
void cwnd_note_loss(struct cwnd *cwnd, uint32_t psn);

#endif
