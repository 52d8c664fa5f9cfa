/* SPDX-License-Identifier: BSD-3-Clause */
#include "fake.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"

struct fake fake;

static unsigned int fake_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	(void)link;
	cr_assert_leq(count, LINK_BURST);
	for (unsigned int i = 0; i < count; i++) {
		void *buffer = malloc(FRAME_ROOM);

		frames[i] = (struct frame){ .data = buffer, .handle = buffer };
	}
	fake.buffers_out += (int)count;
	return count;
}

static void fake_release(struct link *link, const struct frame *frames, unsigned int count)
{
	(void)link;
	cr_assert_leq(count, LINK_BURST);
	for (unsigned int i = 0; i < count; i++)
		free(frames[i].handle);
	fake.buffers_out -= (int)count;
}

static unsigned int fake_receive(struct link *link, struct frame *frames, unsigned int max)
{
	unsigned int count = fake_reserve(link, frames, max < fake.arriving ? max : fake.arriving);

	for (unsigned int i = 0; i < count; i++)
		frame_fill(&frames[i], link->info.mac, stranger_mac, fake.arriving--,
			   FAKE_FRAME_LEN);
	return count;
}

static unsigned int fake_send(struct link *link, const struct frame *frames, unsigned int count)
{
	cr_assert_leq(count, LINK_BURST);
	if (count > fake.room)
		count = fake.room;
	fake.room -= count;
	cr_assert_leq(fake.sent_count + count, FAKE_LOG_SIZE);
	for (unsigned int i = 0; i < count; i++)
		memcpy(fake.sent[fake.sent_count++], frames[i].data, FAKE_FRAME_LEN);
	fake_release(link, frames, count);
	return count;
}

static uint64_t fake_maintain(struct link *link, uint64_t now)
{
	(void)link, (void)now;
	return fake.due;
}

static bool fake_is_up(struct link *link)
{
	(void)link;
	return fake.room > 0 || fake.is_up_when_full;
}

static int fake_close(struct link *link)
{
	(void)link;
	fake.closed = true;
	return 0;
}

struct link *fake_open(void)
{
	static const struct link_ops ops = {
		.receive = fake_receive,
		.reserve = fake_reserve,
		.send = fake_send,
		.release = fake_release,
		.maintain = fake_maintain,
		.is_up = fake_is_up,
		.close = fake_close,
	};

	memset(&fake, 0, sizeof(fake));
	fake.link.ops = &ops;
	fake.link.info = (struct link_info){ .name = "fake", .mac = { 2, 1, 2, 3, 4, 5 } };
	fake.room = UINT_MAX;
	fake.due = NEVER;
	return &fake.link;
}

struct frame fake_sent(unsigned int index)
{
	cr_assert_lt(index, fake.sent_count);
	return (struct frame){ .data = fake.sent[index], .len = FAKE_FRAME_LEN };
}

unsigned int offer(struct link *link, const char *plan, uint32_t first)
{
	struct frame frames[LINK_BURST];
	unsigned int count = strlen(plan), sent;

	cr_assert_eq(link_reserve(link, frames, count), count);
	for (unsigned int i = 0; i < count; i++)
		frame_fill(&frames[i], plan[i] == 'L' ? link->info.mac : stranger_mac,
			   link->info.mac, first + i, FAKE_FRAME_LEN);
	sent = link_send(link, frames, count);
	link_release(link, frames + sent, count - sent);
	return sent;
}

void close_wrapper(struct link *link)
{
	cr_assert_eq(link_close(link), 0);
	cr_assert(fake.closed);
	cr_assert_eq(fake.buffers_out, 0);
}
