/* SPDX-License-Identifier: BSD-3-Clause */
/* The text form of struct faults. */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "link/wrappers.h"
#include "util/error.h"

/* One "name=value", within a longer string. */
struct setting {
	const char *name;
	int name_len;
	const char *value;
	int value_len;
};

static bool is_named(const struct setting *setting, const char *name)
{
	return strlen(name) == (size_t)setting->name_len &&
	       strncasecmp(setting->name, name, setting->name_len) == 0;
}

static int parse_chance(const struct setting *setting, double *chance)
{
	/* The application's locale may write one half as 0,5. */
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	char *end;

	if (!plain)
		return fail(ENOMEM, "no memory to read the faults");
	*chance = strtod_l(setting->value, &end, plain);
	freelocale(plain);
	if (setting->value_len && end == setting->value + setting->value_len && *chance >= 0 &&
	    *chance <= 1)
		return 0;
	return fail(EINVAL, "the fault %.*s needs a probability from 0 to 1, not '%.*s'",
		    setting->name_len, setting->name, setting->value_len, setting->value);
}

static int parse_seed(const struct setting *setting, uint64_t *seed)
{
	const char *value = setting->value;
	char *end;

	errno = 0;
	*seed = strtoull(value, &end, strncasecmp(value, "0x", 2) == 0 ? 16 : 10);
	if (*value >= '0' && *value <= '9' && !errno && end == value + setting->value_len)
		return 0;
	return fail(EINVAL, "the faults' seed needs a whole number below 2^64, not '%.*s'",
		    setting->value_len, value);
}

static int parse_setting(const char *text, int len, struct faults *faults)
{
	const char *equals = memchr(text, '=', len);
	struct setting setting;

	if (!equals)
		return fail(EINVAL, "the fault '%.*s' is not name=value, such as drop=0.01", len,
			    text);
	setting = (struct setting){ text, equals - text, equals + 1, text + len - equals - 1 };
	if (is_named(&setting, "drop"))
		return parse_chance(&setting, &faults->drop);
	if (is_named(&setting, "dup"))
		return parse_chance(&setting, &faults->dup);
	if (is_named(&setting, "reorder"))
		return parse_chance(&setting, &faults->reorder);
	if (is_named(&setting, "corrupt"))
		return parse_chance(&setting, &faults->corrupt);
	if (is_named(&setting, "seed"))
		return parse_seed(&setting, &faults->seed);
	return fail(EINVAL, "the fault '%.*s' is not drop, dup, reorder, corrupt or seed",
		    setting.name_len, text);
}

int faults_parse(const char *text, struct faults *faults)
{
	struct faults parsed = { .seed = 1 };

	while (*text) {
		int len = (int)strcspn(text, ",");
		int error = parse_setting(text, len, &parsed);

		if (error)
			return error;
		text += len + (text[len] == ',');
	}
	*faults = parsed;
	return 0;
}
