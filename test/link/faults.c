/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include <dpverbs/verbs.h>

#include "fake.h"
#include "link/backlog.h"
#include "link/wrappers.h"

enum { FRAMES = 4000 };

static struct link *open_faults(const char *text)
{
	struct faults faults;

	cr_assert_eq(faults_parse(text, &faults), 0, "%s", dpv_last_error());
	return link_add_faults(fake_open(), &faults);
}

/* Send FRAMES frames over a link that takes room of them at each try. */
static void run(const char *text, unsigned int room)
{
	struct link *link = open_faults(text);

	for (uint32_t sent = 0; sent < FRAMES; sent += offer(link, "oooooooo", sent))
		fake.room = room;
	fake.room = UINT_MAX;
	close_wrapper(link);
}

static uint32_t number_sent(unsigned int index)
{
	struct frame frame = fake_sent(index);

	return frame_number(&frame);
}

Test(faults, no_chances_mean_no_harm)
{
	run("seed=7", 3);
	cr_assert_eq(fake.sent_count, FRAMES);
	for (unsigned int i = 0; i < FRAMES; i++) {
		struct frame frame = fake_sent(i);

		cr_assert_eq(frame_wrong_bits(&frame, i), 0);
	}
}

Test(faults, drops_and_copies_come_at_their_rates)
{
	run("drop=0.25", UINT_MAX);
	cr_assert(fake.sent_count > 2850 && fake.sent_count < 3150, "%u", fake.sent_count);
	run("drop=1", UINT_MAX);
	cr_assert_eq(fake.sent_count, 0);
	run("dup=1", 5);
	cr_assert_eq(fake.sent_count, 2 * FRAMES);
	for (unsigned int i = 0; i < 2 * FRAMES; i++)
		cr_assert_eq(number_sent(i), i / 2);
}

Test(faults, corruption_is_one_bit_even_when_the_link_pushes_back)
{
	uint8_t bytes[FAKE_FRAME_LEN];
	struct frame intact = { .data = bytes };

	run("corrupt=1", 3);
	for (unsigned int i = 0; i < FRAMES; i++) {
		unsigned int wrong = 0;

		frame_fill(&intact, stranger_mac, fake.link.info.mac, i, FAKE_FRAME_LEN);
		for (int at = 0; at < FAKE_FRAME_LEN; at++)
			wrong += __builtin_popcount(bytes[at] ^ fake.sent[i][at]);
		cr_assert_eq(wrong, 1);
	}
}

Test(faults, reordering_swaps_neighbours)
{
	run("reorder=1", 3);
	for (unsigned int i = 0; i < FRAMES; i++)
		cr_assert_eq(number_sent(i), i ^ 1);
}

Test(faults, a_held_frame_leaves_within_a_millisecond)
{
	struct link *link = open_faults("reorder=1");
	uint64_t now = link_maintain(link, SEC);

	offer(link, "o", 0);
	cr_assert_eq(fake.sent_count, 0);
	while (!fake.sent_count) {
		cr_assert_leq(now, SEC + MSEC);
		now = link_maintain(link, now);
	}
	close_wrapper(link);
}

Test(faults, the_seed_alone_decides)
{
	static uint8_t first[sizeof(fake.sent)];

	run("drop=0.1,dup=0.1,reorder=0.1,corrupt=0.1,seed=5", UINT_MAX);
	memcpy(first, fake.sent, sizeof(first));
	run("drop=0.1,dup=0.1,reorder=0.1,corrupt=0.1,seed=5", 1);
	cr_assert_eq(memcmp(first, fake.sent, sizeof(first)), 0);
	run("drop=0.1,dup=0.1,reorder=0.1,corrupt=0.1,seed=6", UINT_MAX);
	cr_assert_neq(memcmp(first, fake.sent, sizeof(first)), 0);
}

Test(faults, a_dead_link_does_not_block_for_ever)
{
	struct link *link = open_faults("");

	fake.room = 0;
	cr_assert_eq(offer(link, "oo", 0), 2);
	link_maintain(link, SEC);
	cr_assert_eq(offer(link, "oo", 2), 0);
	link_maintain(link, SEC + LINK_PATIENCE);
	cr_assert_eq(offer(link, "oo", 2), 2);
	close_wrapper(link);
}

Test(faults, the_parser_takes_any_case_and_order)
{
	struct faults faults;

	cr_assert_eq(faults_parse("SEED=18446744073709551615,Corrupt=1e-3,DROP=.5,dup=1", &faults),
		     0);
	cr_assert(faults.drop == 0.5 && faults.dup == 1 && faults.reorder == 0);
	cr_assert(faults.corrupt == 1e-3 && faults.seed == UINT64_MAX);
}

Test(faults, the_parser_names_what_is_wrong)
{
	static const char *const cases[][2] = {
		{ "drop", "not name=value" },   { "loss=0.1", "'loss' is not drop, dup" },
		{ "drop=", "probability" },     { "dup=1.5", "not '1.5'" },
		{ "drop=-0.1", "probability" }, { "drop=nan", "probability" },
		{ "drop=101%", "not '101%'" },  { "drop=0,5", "'5' is not name=value" },
		{ "seed=-1", "whole number" },  { "seed=18446744073709551616", "whole number" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct faults faults = { .seed = 42 };

		cr_assert_eq(faults_parse(cases[i][0], &faults), -EINVAL, "%s", cases[i][0]);
		cr_assert(strstr(dpv_last_error(), cases[i][1]), "%s", dpv_last_error());
		cr_assert_eq(faults.seed, 42);
	}
}

Test(faults, a_process_that_is_off_its_cpu_gets_longer_and_what_is_lost_is_counted)
{
	struct link *link = open_faults("");
	struct counters counted = { 0 };

	fake.link.info.ends_in_process = fake.is_up_when_full = true;
	fake.room = 0;
	cr_assert_eq(offer(link, "oo", 0), 2);
	link_maintain(link, SEC);
	link_maintain(link, SEC + PROCESS_PATIENCE - 1);
	cr_assert_eq(offer(link, "oo", 2), 0);
	link_maintain(link, SEC + PROCESS_PATIENCE);
	link_count(link, &counted);
	cr_assert_eq(counted.value[COUNT_tx_link_stalled], 2);
	close_wrapper(link);
}
