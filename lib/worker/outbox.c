/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker/outbox.h"

#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "util/clock.h"
#include "wire/packet.h"

static uint32_t send_frames(struct link *link, struct frame *frames, uint32_t count)
{
	uint32_t done = 0, wanted, got;

	frames_seal(frames, count);
	do {
		wanted = RTE_MIN(count - done, (uint32_t)LINK_BURST);
		got = link_send(link, frames + done, wanted);
		done += got;
	} while (got == wanted && done < count);
	return done;
}

static uint32_t reserve_frames(struct link *link, struct frame *frames, uint32_t count)
{
	uint32_t done = 0, wanted, got;

	do {
		wanted = RTE_MIN(count - done, (uint32_t)LINK_BURST);
		got = link_reserve(link, frames + done, wanted);
		done += got;
	} while (got == wanted && done < count);
	return done;
}

static void release_frames(struct link *link, const struct frame *frames, uint32_t count)
{
	for (uint32_t done = 0; done < count; done += LINK_BURST)
		link_release(link, frames + done, RTE_MIN(count - done, (uint32_t)LINK_BURST));
}

static void top_up(struct outbox *outbox, struct link *link)
{
	uint32_t missing = (uint32_t)(outbox->frames + OUTBOX_FRAMES - outbox->supply.end);

	if (unlikely(missing))
		outbox->supply.end += reserve_frames(link, outbox->supply.end, missing);
}

void outbox_init(struct outbox *outbox, struct link *link)
{
	outbox->supply = (struct frame_supply){ outbox->frames, outbox->frames };
	outbox->refused_since = NEVER;
	top_up(outbox, link);
}

void outbox_fini(struct outbox *outbox, struct link *link)
{
	/* A last ACK may be among them. */
	uint32_t sent =
		outbox_built(outbox) ? send_frames(link, outbox->frames, outbox_built(outbox)) : 0;

	release_frames(link, outbox->frames + sent,
		       (uint32_t)(outbox->supply.end - outbox->frames) - sent);
}

/* The first count frames are gone. New buffers take their place, to be used next while warm. */
static void replace(struct outbox *outbox, struct link *link, uint32_t count)
{
	struct frame_supply *supply = &outbox->supply;
	uint32_t waiting = outbox_built(outbox) - count;
	uint32_t reserved;

	if (unlikely(waiting))
		memmove(outbox->frames, outbox->frames + count, waiting * sizeof(struct frame));
	reserved = reserve_frames(link, outbox->frames + waiting, count);
	if (unlikely(reserved < count)) {
		memmove(outbox->frames + waiting + reserved, supply->next,
			supply_left(supply) * sizeof(struct frame));
		supply->end -= count - reserved;
	}
	supply->next = outbox->frames + waiting;
}

static void send_built(struct outbox *outbox, struct link *link, struct counters *counters,
		       uint64_t now, bool gives_up)
{
	uint32_t built = outbox_built(outbox);
	uint32_t sent = send_frames(link, outbox->frames, built);

	if (likely(sent)) {
		counters->value[COUNT_tx_frames] += sent;
		counters->value[COUNT_tx_bytes] +=
			frames_len(outbox->frames, outbox->frames + sent);
		outbox->refused_since = NEVER;
		replace(outbox, link, sent);
	} else if (outbox->refused_since == NEVER) {
		outbox->refused_since = now;
	} else if (gives_up) {
		counters->value[COUNT_tx_link_stalled] += built;
		release_frames(link, outbox->frames, built);
		replace(outbox, link, built);
	}
}

void outbox_flush(struct outbox *outbox, struct link *link, struct counters *counters, uint64_t now,
		  bool gives_up)
{
	if (likely(outbox_built(outbox)))
		send_built(outbox, link, counters, now, gives_up);
	top_up(outbox, link);
}
