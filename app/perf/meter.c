/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/meter.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/clock.h"

#define FIRST_NS    SECOND
#define INTERVAL_NS (SECOND / 4)

static uint64_t due_ns = FIRST_NS;
static int width;

void meter_show(uint64_t elapsed_ns, uint64_t messages, double done)
{
	if (elapsed_ns < due_ns)
		return;
	due_ns = elapsed_ns + INTERVAL_NS;
	if (isatty(STDERR_FILENO))
		width = fprintf(stderr, "\r%3d%%  %.1f s  %" PRIu64 " messages",
				done < 1 ? (int)(100 * done) : 100, (double)elapsed_ns / SECOND,
				messages);
}

void meter_clear(void)
{
	if (width > 0)
		fprintf(stderr, "\r%*s\r", width, "");
	width = 0;
	due_ns = FIRST_NS;
}
