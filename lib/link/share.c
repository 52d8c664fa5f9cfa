/* SPDX-License-Identifier: BSD-3-Clause */
/* Several workers on one queue pair. Only the first receives, or frames could change order. */
#include <errno.h>
#include <stdlib.h>

#include "link/wrapper.h"
#include "link/wrappers.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/spin.h"

struct turns;

struct sharer {
	struct wrapper wrapper;
	struct turns *turns;
};

struct turns {
	atomic_bool taken;
	unsigned int users;
	struct sharer sharers[];
};

static struct sharer *sharer_of(struct link *link)
{
	return (struct sharer *)link;
}

/* Returns the inner link, which is the caller's until leave(). */
static struct link *enter(struct link *link)
{
	spin_take(&sharer_of(link)->turns->taken);
	return sharer_of(link)->wrapper.inner;
}

static void leave(struct link *link)
{
	spin_drop(&sharer_of(link)->turns->taken);
}

static unsigned int share_receive(struct link *link, struct frame *frames, unsigned int max)
{
	unsigned int count = link_receive(enter(link), frames, max);

	leave(link);
	return count;
}

static unsigned int share_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	count = link_reserve(enter(link), frames, count);
	leave(link);
	return count;
}

static unsigned int share_send(struct link *link, const struct frame *frames, unsigned int count)
{
	count = link_send(enter(link), frames, count);
	leave(link);
	return count;
}

static void share_release(struct link *link, const struct frame *frames, unsigned int count)
{
	link_release(enter(link), frames, count);
	leave(link);
}

static uint64_t share_maintain(struct link *link, uint64_t now)
{
	uint64_t due = link_maintain(enter(link), now);

	leave(link);
	return due;
}

static bool share_doze(struct link *link)
{
	bool may_sleep = link_doze(enter(link));

	leave(link);
	return may_sleep;
}

static bool share_is_up(struct link *link)
{
	bool up = link_is_up(enter(link));

	leave(link);
	return up;
}

static int share_close(struct link *link)
{
	struct turns *turns = sharer_of(link)->turns;
	struct link *inner = sharer_of(link)->wrapper.inner;

	if (--turns->users)
		return 0;
	free(turns);
	return link_close(inner);
}

static const struct link_ops first_ops = {
	.receive = share_receive,
	.reserve = share_reserve,
	.send = share_send,
	.release = share_release,
	.maintain = share_maintain,
	.doze = share_doze,
	.is_up = share_is_up,
	.close = share_close,
};

static const struct link_ops other_ops = {
	.receive = link_receive_nothing,
	.reserve = share_reserve,
	.send = share_send,
	.release = share_release,
	.maintain = link_maintain_nothing,
	.is_up = share_is_up,
	.close = share_close,
};

int link_share(struct link *inner, struct link **links, unsigned int count)
{
	struct turns *turns = calloc(1, sizeof(*turns) + count * sizeof(struct sharer));

	if (!turns)
		return fail(ENOMEM, "no memory to share the port %s", inner->info.name);
	do {
		unsigned int i = turns->users++;
		struct sharer *sharer = &turns->sharers[i];

		*sharer = (struct sharer){
			.wrapper = { .link = { .ops = i ? &other_ops : &first_ops,
					       .info = inner->info },
				     .inner = inner },
			.turns = turns,
		};
		links[i] = &sharer->wrapper.link;
		if (i) {
			links[i]->info.wait_fd = LINK_SILENT;
			links[i]->info.counts = NULL;
		}
	} while (turns->users < count);
	return 0;
}
