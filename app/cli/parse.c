/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "cli/failure.h"

#define MIN_SECONDS 0.001
#define MAX_SECONDS 1e7

/* Step over a decimal number. Unlike strtoull(), this takes no sign or space. */
static bool take_number(const char **text, uint64_t *value)
{
	char *rest;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &rest, 10);
	*text = rest;
	return !errno;
}

int parse_count(const char *flag, const char *text, uint64_t low, uint64_t high, uint64_t *count)
{
	const char *rest = text;

	if (take_number(&rest, count) && !*rest && *count >= low && *count <= high)
		return 0;
	return fail_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", flag,
			  low, high, text);
}

/* The power of two that a unit stands for, or -1. */
static int unit_shift(const char *unit)
{
	static const char prefixes[] = "kmg";
	const char *prefix;

	if (!*unit || !strcasecmp(unit, "b"))
		return 0;
	prefix = strchr(prefixes, tolower((unsigned char)*unit++));
	if (!prefix || (*unit && strcasecmp(unit, "b") != 0 && strcasecmp(unit, "ib") != 0))
		return -1;
	return 10 * (prefix - prefixes + 1);
}

int parse_size(const char *flag, const char *text, uint64_t high, uint64_t *bytes)
{
	const char *unit = text;
	int shift = take_number(&unit, bytes) ? unit_shift(unit) : -1;

	if (shift < 0)
		return fail_usage("%s takes a size such as 4096, 64K or 1MiB, not '%s'", flag,
				  text);
	if (*bytes > high >> shift)
		return fail_usage("%s takes at most %" PRIu64 " bytes, not '%s'", flag, high, text);
	*bytes <<= shift;
	return 0;
}

int parse_seconds(const char *flag, const char *text, uint64_t *nanoseconds)
{
	char *rest;
	double seconds = strtod(text, &rest);

	if (*rest || !(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
		return fail_usage("%s takes seconds from %.3f to %.0f, not '%s'", flag, MIN_SECONDS,
				  MAX_SECONDS, text);
	*nanoseconds = seconds * 1e9;
	return 0;
}

int parse_name(const char *flag, const char *text, const char *const *names, uint32_t *index)
{
	char choices[128] = "";

	for (uint32_t i = 0; names[i]; i++) {
		const char *separator = names[i + 1] ? ", " : " or ";
		size_t used = strlen(choices);

		if (!strcasecmp(text, names[i])) {
			*index = i;
			return 0;
		}
		snprintf(choices + used, sizeof(choices) - used, "%s%s", i ? separator : "",
			 names[i]);
	}
	return fail_usage("%s takes %s, not '%s'", flag, choices, text);
}

static bool take_cpu_range(const char **text, cpu_set_t *cpus)
{
	uint64_t first, last;

	if (!take_number(text, &first))
		return false;
	last = first;
	if (**text == '-') {
		++*text;
		if (!take_number(text, &last))
			return false;
	}
	if (first > last || last >= CPU_SETSIZE)
		return false;
	for (uint64_t cpu = first; cpu <= last; cpu++)
		CPU_SET(cpu, cpus);
	return true;
}

int parse_cpus(const char *flag, const char *text, cpu_set_t *cpus)
{
	CPU_ZERO(cpus);
	for (const char *rest = text; take_cpu_range(&rest, cpus); rest++) {
		if (!*rest)
			return 0;
		if (*rest != ',')
			break;
	}
	return fail_usage("%s takes a list of CPUs such as 2 or 0,4-7, not '%s'", flag, text);
}
