/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/devargs.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <dpvtext/number.h>

#include "util/error.h"

/* Room is kept for the pairs that we fill in. */
enum { MAX_GIVEN_PAIRS = DEVARGS_MAX_PAIRS - 4 };

/* Cut off the text up to the next comma that is not inside a list such as [0,2-4]. */
static char *next_field(char **rest)
{
	char *field = *rest, *end;
	int depth = 0;

	for (end = field; *end && (*end != ',' || depth > 0); end++)
		depth += (*end == '[') - (*end == ']');
	*rest = end + (*end == ',');
	*end = '\0';
	return trim_in_place(field);
}

int devargs_parse(struct devargs *args, const char *text)
{
	char *rest = args->text;

	args->count = 0;
	if (snprintf(args->text, sizeof(args->text), "%s", text) >= (int)sizeof(args->text) ||
	    snprintf(args->name, sizeof(args->name), "%s", next_field(&rest)) >=
		    (int)sizeof(args->name))
		return fail(EINVAL, "the port '%.64s...' is too long", text);
	if (!*args->name)
		return fail(EINVAL, "the port '%s' has no name before its arguments", text);
	while (*rest) {
		char *value = next_field(&rest);
		char *key = trim_in_place(strsep(&value, "="));

		if (value)
			value = trim_in_place(value);
		/* A driver's own keys are for it to judge. */
		if (strcasecmp(key, "mtu") == 0)
			memcpy(key, "mtu", sizeof("mtu"));
		if (args->count == MAX_GIVEN_PAIRS)
			return fail(EINVAL, "the port %s has too many arguments", args->name);
		if (*key || value)
			args->pairs[args->count++] = (struct devargs_pair){ key, value };
	}
	return 0;
}

static const struct devargs_pair *find(const struct devargs *args, const char *key)
{
	for (unsigned int i = 0; i < args->count; i++)
		if (strcmp(args->pairs[i].key, key) == 0)
			return &args->pairs[i];
	return NULL;
}

const char *devargs_get(const struct devargs *args, const char *key, const char *fallback)
{
	const struct devargs_pair *pair = find(args, key);

	if (!pair)
		return fallback;
	return pair->value ? pair->value : "";
}

int devargs_get_number(const struct devargs *args, const char *key, uint32_t min, uint32_t max,
		       uint32_t *number)
{
	const char *text = devargs_get(args, key, NULL);
	uint64_t value;

	if (!text)
		return 0;
	if (!read_digits(word_of(text), 10, &value) || value < min || value > max)
		return fail(EINVAL, "the port %s needs %s to be a number from %u to %u, not '%s'",
			    args->name, key, min, max, text);
	*number = (uint32_t)value;
	return 0;
}

void devargs_default(struct devargs *args, const char *key, const char *value)
{
	if (!find(args, key))
		args->pairs[args->count++] = (struct devargs_pair){ key, value };
}

void devargs_remove(struct devargs *args, const char *key)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < args->count; i++)
		if (strcmp(args->pairs[i].key, key) != 0)
			args->pairs[kept++] = args->pairs[i];
	args->count = kept;
}

static bool is_among(const char *key, const char *keys)
{
	while (*keys) {
		size_t len = strcspn(keys, " ");

		if (len == strlen(key) && strncmp(keys, key, len) == 0)
			return true;
		keys += len + (keys[len] == ' ');
	}
	return false;
}

int devargs_check_keys(const struct devargs *args, const char *keys)
{
	for (const struct devargs_pair *pair = args->pairs; pair < args->pairs + args->count;
	     pair++) {
		if (!is_among(pair->key, keys))
			return fail(EINVAL, "the port %s has no argument '%s'; it takes: %s mtu",
				    args->name, pair->key, keys);
		if (find(args, pair->key) != pair)
			return fail(EINVAL, "the port %s is given %s twice", args->name, pair->key);
		/* The one switch among these drivers' arguments. */
		if ((!pair->value || !*pair->value) && strcmp(pair->key, "persist") != 0)
			return fail(EINVAL, "the port %s needs a value for %s", args->name,
				    pair->key);
	}
	return 0;
}

int devargs_format(const struct devargs *args, char text[DEVARGS_MAX_TEXT])
{
	size_t len = 0;

	*text = '\0';
	for (unsigned int i = 0; i < args->count; i++) {
		const struct devargs_pair *pair = &args->pairs[i];

		len += snprintf(text + len, DEVARGS_MAX_TEXT - len, "%s%s%s%s", i ? "," : "",
				pair->key, pair->value ? "=" : "", pair->value ? pair->value : "");
		if (len >= DEVARGS_MAX_TEXT)
			return fail(EINVAL, "the arguments of the port %s are too long",
				    args->name);
	}
	return 0;
}
