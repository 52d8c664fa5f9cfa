/* SPDX-License-Identifier: BSD-3-Clause */
/* The text form of struct faults. */
#include <errno.h>

#include <dpvtext/names.h>
#include <dpvtext/number.h>

#include "link/wrappers.h"
#include "util/error.h"

static int parse_chance(struct word name, struct word value, double *chance)
{
	if (read_chance(value, chance))
		return 0;
	return fail(EINVAL,
		    "the fault %.*s needs a probability from 0 to 1 or to 100%%, not '%.*s'",
		    WORD_ARGS(name), WORD_ARGS(value));
}

static int parse_seed(struct word value, uint64_t *seed)
{
	if (read_count(value, seed) == WHOLE_OK)
		return 0;
	return fail(EINVAL, "the faults' seed needs a whole number below 2^64, not '%.*s'",
		    WORD_ARGS(value));
}

static int parse_setting(struct word value, struct faults *faults)
{
	static const char *const names[] = { "drop", "dup", "reorder", "corrupt", "seed", NULL };
	double *chances[] = { &faults->drop, &faults->dup, &faults->reorder, &faults->corrupt,
			      NULL };
	struct word name = word_cut(&value, '=');
	int found = name_find(name, names);

	if (!value.text)
		return fail(EINVAL, "the fault '%.*s' is not name=value, such as drop=0.01",
			    WORD_ARGS(name));
	if (found < 0)
		return fail(EINVAL, "the fault '%.*s' is not %s%s", WORD_ARGS(name),
			    name_choices(names).text, name_hint(name, "", names).text);
	return chances[found] ? parse_chance(name, value, chances[found])
			      : parse_seed(value, &faults->seed);
}

int faults_parse(const char *text, struct faults *faults)
{
	struct faults parsed = { .seed = 1 };

	for (struct word rest = word_of(text); rest.text;) {
		struct word setting = word_cut(&rest, ',');
		int error = setting.len ? parse_setting(setting, &parsed) : 0;

		if (error)
			return error;
	}
	*faults = parsed;
	return 0;
}
