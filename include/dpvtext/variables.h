/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef DPV_TEXT_VARIABLES_H
#define DPV_TEXT_VARIABLES_H

#include <dpvtext/names.h>

/* What to tell of a name that looks like one of our variables and is none; else "". */
static inline struct phrase variable_hint(struct word name)
{
	static const char *const ours[] = { "CAPTURE", "COUNTERS", "CPUS",    "EAL",     "FAULTS",
					    "GATEWAY", "IP",       "LOG",     "MONITOR", "PKEYS",
					    "PORT",    "PROGRESS", "WORKERS", NULL };
	const char *prefix = name.text;
	struct phrase hint;
	int found;

	if (!word_skip(&name, "DPV_") && !word_skip(&name, "DPVERBS_"))
		return (struct phrase){ "" };
	found = name_find(name, ours);
	if (found >= 0 && !memcmp(prefix, "DPV_", 4) && !memcmp(name.text, ours[found], name.len))
		return (struct phrase){ "" };
	hint = name_hint(name, "DPV_", ours);
	if (!*hint.text) {
		phrase_add(&hint, "; after DPV_ comes ");
		phrase_add(&hint, name_choices(ours).text);
	}
	return hint;
}

/* The name in an entry of environ. */
static inline struct word variable_name(const char *entry)
{
	return (struct word){ entry, strcspn(entry, "=") };
}

#endif
