/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static unsigned int depth;
static bool needs_comma;

static void begin_value(const char *key)
{
	if (needs_comma)
		fputs(", ", stdout);
	if (key)
		printf("\"%s\": ", key);
	needs_comma = true;
}

void json_open(const char *key, char bracket)
{
	begin_value(key);
	putchar(bracket);
	needs_comma = false;
	depth++;
}

void json_close(char bracket)
{
	putchar(bracket);
	needs_comma = --depth > 0;
	if (!depth)
		putchar('\n');
}

/* Names from the system need not be UTF-8, so each byte beyond ASCII is escaped by itself. */
static void put_escaped(unsigned char c)
{
	if (c == '"' || c == '\\')
		printf("\\%c", c);
	else if (c < ' ' || c > '~')
		printf("\\u%04x", c);
	else
		putchar(c);
}

void json_string(const char *key, const char *value)
{
	begin_value(key);
	if (!value || !*value) {
		fputs("null", stdout);
		return;
	}
	putchar('"');
	while (*value)
		put_escaped(*value++);
	putchar('"');
}

void json_number(const char *key, double value)
{
	begin_value(key);
	if (isfinite(value))
		printf("%.6g", value);
	else
		fputs("null", stdout);
}

void json_integer(const char *key, int64_t value)
{
	begin_value(key);
	printf("%" PRId64, value);
}

void json_bool(const char *key, bool value)
{
	begin_value(key);
	fputs(value ? "true" : "false", stdout);
}
