/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/interrupt.h"

#include <signal.h>
#include <string.h>

#include "cli/failure.h"
#include "cli/util.h"

static volatile sig_atomic_t caught;

static void remember(int number)
{
	caught = number;
}

void interrupt_catch(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = remember, .sa_flags = SA_RESTART | SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct sigaction old;

		/* What nohup or a shell has us ignore stays ignored. */
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
}

int interrupt_check(void)
{
	return caught ? fail("interrupted by SIG%s", sigabbrev_np(caught)) : 0;
}

bool interrupt_take(void)
{
	if (!caught)
		return false;
	caught = 0;
	return true;
}

void interrupt_pass_on(void)
{
	if (caught)
		raise(caught);
}
