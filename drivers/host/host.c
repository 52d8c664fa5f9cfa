/* SPDX-License-Identifier: BSD-3-Clause */
/* The port "host": buffers from the heap, and a wire that leads nowhere. */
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

struct host {
	struct link link;
	unsigned int limit;
	unsigned int allocated;
	unsigned int spare_count;
	void *spare[]; /* Last in, first out, so that the warmest is used next. */
};

static struct host *host_of(struct link *link)
{
	return (struct host *)link;
}

/* Each buffer is an allocation of its own, so that a sanitizer sees an overrun. */
static void *take_buffer(struct host *host)
{
	void *buffer;

	if (host->spare_count) {
		buffer = host->spare[--host->spare_count];
		ASAN_UNPOISON_MEMORY_REGION(buffer, FRAME_ROOM);
		return buffer;
	}
	if (host->allocated == host->limit || posix_memalign(&buffer, CACHE_LINE, FRAME_ROOM))
		return NULL;
	host->allocated++;
	return buffer;
}

static unsigned int host_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		void *buffer = take_buffer(host_of(link));

		if (!buffer)
			return i;
		frames[i] = (struct frame){ .data = buffer, .handle = buffer };
	}
	return count;
}

static void host_release(struct link *link, const struct frame *frames, unsigned int count)
{
	struct host *host = host_of(link);

	for (unsigned int i = 0; i < count; i++) {
		ASAN_POISON_MEMORY_REGION(frames[i].handle, FRAME_ROOM);
		host->spare[host->spare_count++] = frames[i].handle;
	}
}

static unsigned int host_send(struct link *link, const struct frame *frames, unsigned int count)
{
	host_release(link, frames, count);
	return count;
}

static bool host_is_up(struct link *link)
{
	(void)link;
	return true;
}

static int host_close(struct link *link)
{
	struct host *host = host_of(link);

	while (host->spare_count)
		free(take_buffer(host));
	free(host);
	return 0;
}

static const struct link_ops host_ops = {
	.receive = link_receive_nothing,
	.reserve = host_reserve,
	.send = host_send,
	.release = host_release,
	.maintain = link_maintain_nothing,
	.is_up = host_is_up,
	.close = host_close,
};

struct link *host_open(unsigned int workers)
{
	unsigned int limit = workers * link_buffers_each(workers);
	struct host *host = calloc(1, sizeof(*host) + limit * sizeof(*host->spare));

	if (!host)
		return fail_null(ENOMEM, "no memory for the port host");
	host->limit = limit;
	host->link.ops = &host_ops;
	host->link.info = (struct link_info){
		.name = "host",
		.driver = "host",
		.mac = { 0x02, 0, 0, 0, 0, 0x01 },
		.mtu = MAX_LINK_MTU,
		.numa_node = -1,
		.wait_fd = LINK_SILENT,
	};
	return &host->link;
}
