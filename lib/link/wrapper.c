/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/wrapper.h"

#include <errno.h>
#include <stdlib.h>

#include "util/error.h"

static struct link *inner_of(struct link *link)
{
	return ((struct wrapper *)link)->inner;
}

void *wrapper_new(size_t size, const struct link_ops *ops, struct link *inner)
{
	struct wrapper *wrapper = calloc(1, size);

	if (!wrapper)
		return fail_null(ENOMEM, "no memory to set up the port %s", inner->info.name);
	wrapper->link.ops = ops;
	wrapper->link.info = inner->info;
	wrapper->inner = inner;
	return wrapper;
}

unsigned int wrapper_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	return link_reserve(inner_of(link), frames, count);
}

void wrapper_release(struct link *link, const struct frame *frames, unsigned int count)
{
	link_release(inner_of(link), frames, count);
}

bool wrapper_doze(struct link *link)
{
	return link_doze(inner_of(link));
}

bool wrapper_is_up(struct link *link)
{
	return link_is_up(inner_of(link));
}

int wrapper_close(struct link *link)
{
	struct link *inner = inner_of(link);

	free(link);
	return link_close(inner);
}

uint64_t wrapper_maintain(struct wrapper *wrapper, uint64_t now, uint64_t deadline)
{
	uint64_t due = link_maintain(wrapper->inner, now);

	return due < deadline ? due : deadline;
}
