/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char text[FAILURE_SIZE];
static int exit_status;

void failure_set(int status, const char *format, ...)
{
	va_list args;

	if (exit_status)
		return;
	exit_status = status;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
}

void failure_add(const char *detail)
{
	size_t used = strlen(text);

	if (exit_status)
		snprintf(text + used, sizeof(text) - used, "; %s", detail);
	else
		failure_set(EXIT_FAILURE, "%s", detail);
}

void failure_excuse_usage(void)
{
	if (exit_status == EXIT_USAGE)
		exit_status = EXIT_FAILURE;
}

const char *failure_text(void)
{
	return text;
}

int failure_status(void)
{
	return exit_status;
}

int flush_output(void)
{
	if (fflush(stdout))
		return fail_errno("write to standard output");
	return ferror(stdout) ? fail("cannot write to standard output") : 0;
}
