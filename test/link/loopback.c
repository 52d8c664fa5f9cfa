/* SPDX-License-Identifier: BSD-3-Clause */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "fake.h"
#include "link/backlog.h"
#include "link/wrappers.h"

static struct link *looped;

static void set_up(void)
{
	looped = link_add_loopback(fake_open());
}

TestSuite(loopback, .init = set_up);

static void expect_arrival(uint32_t number)
{
	struct frame frame;

	cr_assert_eq(link_receive(looped, &frame, 1), 1);
	cr_assert_eq(frame_wrong_bits(&frame, number), 0);
	link_release(looped, &frame, 1);
}

static void expect_sent(unsigned int index, uint32_t number)
{
	struct frame frame = fake_sent(index);

	cr_assert_eq(frame_wrong_bits(&frame, number), 0);
}

Test(loopback, a_burst_is_split_in_order)
{
	cr_assert(looped->info.loops_back);
	cr_assert_eq(offer(looped, "oLLoL", 0), 5);
	cr_assert_eq(fake.sent_count, 2);
	expect_sent(0, 0);
	expect_sent(1, 3);
	expect_arrival(1);
	expect_arrival(2);
	expect_arrival(4);
	close_wrapper(looped);
}

Test(loopback, a_frame_is_not_copied)
{
	struct frame sent, received;

	link_reserve(looped, &sent, 1);
	frame_fill(&sent, looped->info.mac, looped->info.mac, 0, FRAME_ROOM);
	cr_assert_eq(link_send(looped, &sent, 1), 1);
	cr_assert_eq(link_receive(looped, &received, 1), 1);
	cr_assert(received.data == sent.data && received.len == FRAME_ROOM);
	link_release(looped, &received, 1);
	close_wrapper(looped);
}

Test(loopback, a_full_queue_pushes_back_and_loses_nothing)
{
	uint32_t sent = 0, taken;

	while ((taken = offer(looped, "LLLLLLL", sent)))
		sent += taken;
	cr_assert_eq(sent, FIFO_FRAMES);
	for (uint32_t i = 0; i < sent - 5; i++)
		expect_arrival(i);
	close_wrapper(looped);
}

Test(loopback, neither_source_starves_the_other)
{
	unsigned int outside = 0;
	struct frame frame;

	fake.arriving = 1000;
	for (int i = 0; i < 100; i++) {
		offer(looped, "LL", 0);
		cr_assert_eq(link_receive(looped, &frame, 1), 1);
		outside += memcmp(frame.data + MAC_LEN, stranger_mac, MAC_LEN) == 0;
		link_release(looped, &frame, 1);
	}
	cr_assert_eq(outside, 50);
	close_wrapper(looped);
}

Test(loopback, a_full_link_pushes_back_on_outward_frames)
{
	fake.room = 2;
	cr_assert_eq(offer(looped, "oooo", 0), 2);
	cr_assert_not(link_is_up(looped));
	cr_assert_eq(link_maintain(looped, 0), NEVER);
	close_wrapper(looped);
}

Test(loopback, local_frames_overtake_refused_ones_which_follow_in_order)
{
	fake.room = 1;
	cr_assert_eq(offer(looped, "oooL", 0), 4);
	fake.room = UINT_MAX;
	cr_assert_eq(offer(looped, "o", 4), 1);
	expect_arrival(3);
	expect_sent(1, 1);
	expect_sent(2, 2);
	expect_sent(3, 4);
	close_wrapper(looped);
}

Test(loopback, local_frames_keep_moving_beside_a_dead_link)
{
	fake.room = 0;
	cr_assert_eq(offer(looped, "oL", 0), 2);
	expect_arrival(1);
	usleep(2 * LINK_PATIENCE / USEC);
	for (uint32_t i = 0; i < 4 * FIFO_FRAMES; i++) {
		cr_assert_eq(offer(looped, "oL", i), 2);
		expect_arrival(i + 1);
	}
	close_wrapper(looped);
}
