/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a scenario again and again, with its Nth allocation refused, for every N. */
#ifndef TEST_LIMITS_SWEEP_H
#define TEST_LIMITS_SWEEP_H

#include "../../unit/fixture.h"
#include "allocators.h"

/* Each run must give back all that it took. least guards against a sweep that refuses nothing. */
void sweep(void (*scenario)(void), long least);

/*
 * A call that may be refused, with the right errno and a sentence. Since a failed call changes
 * nothing, it must then work. The expression is true for success.
 */
#define TRY(ok) TRY_CALL(ok, false)
/* The same, for a call that may also be turned away because its peer is short. */
#define TRY_REMOTE(ok) TRY_CALL(ok, true)
#define TRY_CALL(ok, is_remote)                         \
	for (int tries_ = begin_try(); !(ok); tries_++) \
	check_try(#ok, tries_, is_remote)
int begin_try(void);
void check_try(const char *call, int tries, bool is_remote);

/* Whether the run's refusal has come. It is true only once, as it excuses only one mishap. */
bool shortage_excuses(void);

#endif
