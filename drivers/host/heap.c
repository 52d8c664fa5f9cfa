/* SPDX-License-Identifier: BSD-3-Clause */
/* Buffers from the heap, and a wire that leads nowhere. The host link stands on it. */
#include <errno.h>
#include <stdlib.h>

#include "drivers.h"
#include "util/error.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)   ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

enum { CACHE_LINE = 64 };

struct heap {
	struct link link;
	unsigned int limit;
	unsigned int allocated;
	unsigned int spare_count;
	void *spare[]; /* Last in, first out, so that the warmest is used next. */
};

static struct heap *heap_of(struct link *link)
{
	return (struct heap *)link;
}

/* Each buffer is an allocation of its own, so that a sanitizer sees an overrun. */
static void *take_buffer(struct heap *heap)
{
	void *buffer;

	if (heap->spare_count) {
		buffer = heap->spare[--heap->spare_count];
		ASAN_UNPOISON_MEMORY_REGION(buffer, FRAME_ROOM);
		return buffer;
	}
	if (heap->allocated == heap->limit || posix_memalign(&buffer, CACHE_LINE, FRAME_ROOM))
		return NULL;
	heap->allocated++;
	return buffer;
}

static unsigned int heap_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		void *buffer = take_buffer(heap_of(link));

		if (!buffer)
			return i;
		frames[i] = (struct frame){ .data = buffer, .handle = buffer };
	}
	return count;
}

static void heap_release(struct link *link, const struct frame *frames, unsigned int count)
{
	struct heap *heap = heap_of(link);

	for (unsigned int i = 0; i < count; i++) {
		ASAN_POISON_MEMORY_REGION(frames[i].handle, FRAME_ROOM);
		heap->spare[heap->spare_count++] = frames[i].handle;
	}
}

static unsigned int heap_send(struct link *link, const struct frame *frames, unsigned int count)
{
	heap_release(link, frames, count);
	return count;
}

static bool heap_is_up(struct link *link)
{
	(void)link;
	return true;
}

static int heap_close(struct link *link)
{
	struct heap *heap = heap_of(link);

	while (heap->spare_count)
		free(take_buffer(heap));
	free(heap);
	return 0;
}

static const struct link_ops heap_ops = {
	.receive = link_receive_nothing,
	.reserve = heap_reserve,
	.send = heap_send,
	.release = heap_release,
	.maintain = link_maintain_nothing,
	.is_up = heap_is_up,
	.close = heap_close,
};

struct link *heap_open(unsigned int workers)
{
	unsigned int limit = workers * link_buffers_each(workers);
	struct heap *heap = calloc(1, sizeof(*heap) + limit * sizeof(*heap->spare));

	if (!heap)
		return fail_null(ENOMEM, "no memory for the port host");
	heap->limit = limit;
	heap->link.ops = &heap_ops;
	heap->link.info = (struct link_info){
		.name = "host",
		.driver = "host",
		.mac = { 0x02, 0, 0, 0, 0, 0x01 },
		.mtu = MAX_LINK_MTU,
		.numa_node = -1,
		.wait_fd = LINK_SILENT,
	};
	return &heap->link;
}
