/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep.h"

#include "holdings.h"

static long turn;
static bool has_excused;

bool shortage_excuses(void)
{
	bool excuses = allocators.victim && !has_excused;

	has_excused |= excuses;
	return excuses;
}

static const char *victim(void)
{
	return allocators.victim ? allocators.victim : "nothing";
}

int begin_try(void)
{
	dpv_set_error(0, "%s", "");
	return 0;
}

void check_try(const char *call, int tries, bool is_remote)
{
	int code = errno;
	bool is_shortage = code == ENOMEM || code == EMFILE || code == EAGAIN;
	bool is_turned_away = code == ECONNRESET || code == ECONNABORTED;

	cr_assert(!tries && shortage_excuses() && (is_shortage || (is_remote && is_turned_away)) &&
			  *dpv_last_error(),
		  "with request %ld refused (%s), try %d of %s gave %s: %s", turn, victim(), tries,
		  call, strerrorname_np(code), dpv_last_error());
	begin_try();
}

static void run(void (*scenario)(void))
{
	allocators.victim = NULL;
	allocators.countdown = turn;
	has_excused = false;
	allocators_watch(true);
	scenario();
	allocators_watch(false);
}

void sweep(void (*scenario)(void), long least)
{
	int descriptors;

	/* Some things are made once for a process. */
	turn = 0;
	run(scenario);
	descriptors = open_descriptors();
	do {
		allocators.blocks = allocators.mapped = 0;
		turn++;
		run(scenario);
		cr_assert(!allocators.blocks && !allocators.mapped &&
				  open_descriptors() == descriptors,
			  "with request %ld refused (%s), %ld blocks, %ld mapped bytes and %d "
			  "descriptors leaked",
			  turn, victim(), (long)allocators.blocks, (long)allocators.mapped,
			  open_descriptors() - descriptors);
	} while (allocators.victim);
	cr_log_info("%ld requests were refused in turn", turn - 1);
	cr_assert_gt(turn, least);
}
