/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A source and sink of frames.
 *
 * Only the holder of the worker's role calls a link, so no two calls overlap, but successive calls
 * may come from different threads, the application's among them. No call but close blocks.
 */
#ifndef DPV_LINK_LINK_H
#define DPV_LINK_LINK_H

#include <stdbool.h>
#include <stdint.h>

#include "link/fabric.h"
#include "util/clock.h"
#include "util/counters.h"
#include "wire/frame.h"

enum {
	/* The most frames in one call. */
	LINK_BURST = 64,
	/* The most received frames that a worker has with other workers. */
	LINK_LENT = 511,
	/* The buffers that a worker and its wrappers' queues can hold at once, beside those. */
	LINK_IN_HAND = 1024,
	/* In place of a descriptor: frames arrive unannounced, so a sleeper must keep looking. */
	LINK_POLL_ONLY = -1,
	/* In place of a descriptor: no frame ever arrives from outside. */
	LINK_SILENT = -2,
};

/*
 * After refusing frames for this long, a link is treated as one that loses them, so that retry
 * counts can run out and other traffic can pass.
 */
#define LINK_PATIENCE (50 * MSEC)
/* How long a process that is only kept off its CPU may leave its ring full. */
#define PROCESS_PATIENCE SEC

struct link;

struct link_ops {
	/*
	 * Take at most max frames, which are the caller's until it releases them. A frame that the
	 * link could not receive whole is delivered with a length of 0, to be counted.
	 */
	unsigned int (*receive)(struct link *link, struct frame *frames, unsigned int max);
	/* Take at most count empty buffers of FRAME_ROOM bytes; fewer if the link has run out. */
	unsigned int (*reserve)(struct link *link, struct frame *frames, unsigned int count);
	/* Send reserved frames. Returns how many the link took; the rest stay the caller's. */
	unsigned int (*send)(struct link *link, const struct frame *frames, unsigned int count);
	/* Give back frames, received or reserved. */
	void (*release)(struct link *link, const struct frame *frames, unsigned int count);
	/* Do any housekeeping, and return when it is next due (NEVER, if it is not). */
	uint64_t (*maintain)(struct link *link, uint64_t now);
	/*
	 * Optional. A thread is about to sleep, so wait_fd must become readable for the next frame.
	 * False if there is work already.
	 */
	bool (*doze)(struct link *link);
	bool (*is_up)(struct link *link);
	/*
	 * Optional, and only before any other call. From now on, receive every frame as it is on
	 * the wire, whoever it is for. It may change info. Returns 0 or fail().
	 */
	int (*admit_all)(struct link *link);
	/* Free the link, once the caller holds no frames. Returns 0, or fail() if data was lost. */
	int (*close)(struct link *link);
};

/* What only a driver or a wrapper sees. Each that counts stands on the counts of its inner link. */
struct link_counts {
	struct counters counters;
	/* Optional. Bring them up to date, with no call to the link in progress. */
	void (*refresh)(struct link_counts *counts);
	struct link_counts *below;
};

/* Fixed once the link is in use. */
struct link_info {
	char name[64];
	char driver[32];
	uint8_t mac[MAC_LEN];
	uint32_t mtu;  /* The largest IP packet that it really carries, at most MAX_LINK_MTU. */
	int numa_node; /* -1 if none. */
	int wait_fd;   /* Readable when a frame waits, or LINK_POLL_ONLY or LINK_SILENT. */
	const int *side_fd;   /* NULL, or another that is readable when it has work. */
	bool loops_back;      /* A frame sent to our own MAC comes back. */
	bool ends_in_process; /* It is full whenever another process is not running. */
	bool uses_eal;
	struct link_counts *counts;
	struct fabric *fabric; /* NULL unless other processes are part of the device. */
};

struct link {
	const struct link_ops *ops;
	struct link_info info;
	/* The port's next queue pair, if it was opened with several. Close the first one last. */
	struct link *next_queue;
};

/* The buffers that a link needs, beyond its rings, for each of a device's workers. */
static inline unsigned int link_buffers_each(unsigned int workers)
{
	return LINK_IN_HAND + (workers > 1 ? LINK_LENT : 0);
}

static inline uint32_t link_slot(const struct link_info *info)
{
	return info->fabric ? info->fabric->slot : 0;
}

static inline uint64_t link_patience(const struct link_info *info, bool is_up)
{
	return info->ends_in_process && is_up ? PROCESS_PATIENCE : LINK_PATIENCE;
}

static inline void link_add_counts(struct link_info *info, struct link_counts *counts)
{
	counts->below = info->counts;
	info->counts = counts;
}

/* Add to sum what a link and those inside it have counted. */
void link_count(const struct link *link, struct counters *sum);

/* Operations for a link that has no use for its own. */
unsigned int link_receive_nothing(struct link *link, struct frame *frames, unsigned int max);
uint64_t link_maintain_nothing(struct link *link, uint64_t now);

static inline unsigned int link_receive(struct link *link, struct frame *frames, unsigned int max)
{
	return link->ops->receive(link, frames, max);
}

static inline unsigned int link_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	return link->ops->reserve(link, frames, count);
}

static inline unsigned int link_send(struct link *link, const struct frame *frames,
				     unsigned int count)
{
	return link->ops->send(link, frames, count);
}

static inline void link_release(struct link *link, const struct frame *frames, unsigned int count)
{
	link->ops->release(link, frames, count);
}

static inline uint64_t link_maintain(struct link *link, uint64_t now)
{
	return link->ops->maintain(link, now);
}

static inline bool link_doze(struct link *link)
{
	return !link->ops->doze || link->ops->doze(link);
}

static inline bool link_is_up(struct link *link)
{
	return link->ops->is_up(link);
}

static inline int link_close(struct link *link)
{
	return link->ops->close(link);
}

#endif
