/* SPDX-License-Identifier: BSD-3-Clause */
/* A bounded queue of frames. Zeroed, it is empty. */
#ifndef DPV_LINK_FIFO_H
#define DPV_LINK_FIFO_H

#include "link/link.h"

enum { FIFO_FRAMES = 256 };

struct fifo {
	unsigned int head; /* Both run freely, and wrap together. */
	unsigned int tail;
	struct frame frames[FIFO_FRAMES];
};

static inline unsigned int fifo_count(const struct fifo *fifo)
{
	return fifo->tail - fifo->head;
}

static inline unsigned int fifo_room(const struct fifo *fifo)
{
	return FIFO_FRAMES - fifo_count(fifo);
}

/* Add as many frames as fit, and return how many did. */
static inline unsigned int fifo_put(struct fifo *fifo, const struct frame *frames,
				    unsigned int count)
{
	unsigned int tail = fifo->tail;

	if (count > fifo_room(fifo))
		count = fifo_room(fifo);
	for (unsigned int i = 0; i < count; i++)
		fifo->frames[(tail + i) % FIFO_FRAMES] = frames[i];
	fifo->tail = tail + count;
	return count;
}

/* Copy out the oldest frames, leaving them queued. */
static inline unsigned int fifo_peek(const struct fifo *fifo, struct frame *frames,
				     unsigned int max)
{
	unsigned int count = max < fifo_count(fifo) ? max : fifo_count(fifo);
	unsigned int head = fifo->head;

	for (unsigned int i = 0; i < count; i++)
		frames[i] = fifo->frames[(head + i) % FIFO_FRAMES];
	return count;
}

static inline unsigned int fifo_take(struct fifo *fifo, struct frame *frames, unsigned int max)
{
	unsigned int count = fifo_peek(fifo, frames, max);

	fifo->head += count;
	return count;
}

/* Give every frame back to the link that owns its buffer. */
static inline void fifo_release(struct fifo *fifo, struct link *link)
{
	struct frame frames[LINK_BURST];

	while (fifo_count(fifo))
		link_release(link, frames, fifo_take(fifo, frames, LINK_BURST));
}

#endif
