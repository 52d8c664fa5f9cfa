/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include <dpvtext/names.h>

#include "util/error.h"

static const char *const names[] = { "off", "error", "warning", "info", "debug", NULL };
static _Atomic enum log_level threshold = LEVEL_WARNING;

int log_set_level(const char *name)
{
	struct word word = word_of(name);
	int level = name_find(word, names);

	if (level < 0)
		return fail(EINVAL, "the log level '%.*s' is not %s%s", WORD_ARGS(word),
			    name_choices(names).text, name_hint(word, "", names).text);
	threshold = level;
	return 0;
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
