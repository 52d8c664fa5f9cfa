/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/parse.h"

#include <errno.h>
#include <inttypes.h>

#include <dpvtext/cpus.h>
#include <dpvtext/names.h>
#include <dpvtext/number.h>

#include "cli/failure.h"

#define MIN_SECONDS 0.001
#define MAX_SECONDS 1e7

/* What to add about a word that looks as if it were a number. */
static const char *remedy(enum whole verdict, struct word word)
{
	if (memchr(word.text, ',', word.len))
		return ": write no comma, and a point before a fraction";
	if (verdict == WHOLE_AMBIGUOUS)
		return ", where the point could mark thousands or a fraction";
	return verdict == WHOLE_FRACTION ? ", which leaves a fraction" : "";
}

int parse_count(const char *flag, const char *text, uint64_t low, uint64_t high, uint64_t *count)
{
	struct word word = word_of(text);
	enum whole verdict = read_count(word, count);

	if (verdict == WHOLE_OK && *count >= low && *count <= high)
		return 0;
	return fail_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%.*s'%s",
			  flag, low, high, WORD_ARGS(word), remedy(verdict, word));
}

int parse_positive(const char *flag, const char *text, uint32_t high, uint32_t *count)
{
	uint64_t value;

	if (parse_count(flag, text, 1, high, &value))
		return -1;
	*count = value;
	return 0;
}

int parse_size(const char *flag, const char *text, uint64_t high, uint64_t *bytes)
{
	struct word word = word_of(text);
	enum whole verdict = read_size(word, bytes);

	if (verdict == WHOLE_TOO_LARGE || (verdict == WHOLE_OK && *bytes > high))
		return fail_usage("%s takes at most %" PRIu64 " bytes, not '%.*s'", flag, high,
				  WORD_ARGS(word));
	if (verdict != WHOLE_OK)
		return fail_usage("%s takes a size such as 4096, 64K or 1MiB, not '%.*s'%s", flag,
				  WORD_ARGS(word), remedy(verdict, word));
	return 0;
}

int parse_seconds(const char *flag, const char *text, uint64_t *nanoseconds)
{
	struct word word = word_of(text);
	double seconds;

	if (!read_seconds(word, &seconds) || seconds < MIN_SECONDS || seconds > MAX_SECONDS)
		return fail_usage("%s takes seconds from %.3f to %.0f, or a time such as 500ms or "
				  "2min, not '%.*s'%s",
				  flag, MIN_SECONDS, MAX_SECONDS, WORD_ARGS(word),
				  remedy(WHOLE_MALFORMED, word));
	*nanoseconds = (uint64_t)(seconds * 2e9 + 1) / 2;
	return 0;
}

int parse_name(const char *flag, const char *text, const char *const *names, uint32_t *index)
{
	struct word word = word_of(text);
	int found = name_find(word, names);

	if (found < 0)
		return fail_usage("%s takes %s, not '%.*s'%s", flag, name_choices(names).text,
				  WORD_ARGS(word), name_hint(word, "", names).text);
	*index = found;
	return 0;
}

int parse_cpus(const char *flag, const char *text, cpu_set_t *cpus)
{
	uint64_t highest;

	if (read_cpu_list(word_of(text), cpus, &highest) && highest < CPU_SETSIZE)
		return 0;
	return fail_usage("%s takes a list of CPUs such as 2 or 0,4-7, not '%s'", flag, text);
}

int parse_host_port(const char *text, uint16_t default_port, struct dpv_cm_addr *address)
{
	int error = dpv_cm_parse_addr(text, default_port, address);

	if (error == -EINVAL)
		return fail_usage("%s", dpv_last_error());
	return error ? fail("%s", dpv_last_error()) : 0;
}
