/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <strings.h>

#include "util/error.h"

static const char *const names[] = { "off", "error", "warning", "info", "debug" };
static _Atomic enum log_level threshold = LEVEL_WARNING;

int log_set_level(const char *name)
{
	for (enum log_level level = LEVEL_OFF; level <= LEVEL_DEBUG; level++) {
		if (strcasecmp(name, names[level]) == 0) {
			threshold = level;
			return 0;
		}
	}
	return fail(EINVAL, "the log level '%s' is not off, error, warning, info or debug", name);
}

bool log_enabled(enum log_level level)
{
	return level <= threshold;
}

void log_line(enum log_level level, const char *format, ...)
{
	int saved_errno = errno;
	char line[512];
	va_list args;

	if (!log_enabled(level))
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "dpverbs: %s: %s\n", names[level], line);
	errno = saved_errno;
}
