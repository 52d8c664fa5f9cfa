/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef DPV_TEXT_VARIABLES_H
#define DPV_TEXT_VARIABLES_H

#include <dpvtext/names.h>

/* name_hint() if the name is a slip for one of our variables, and "" if it is ours or unrelated. */
static inline struct phrase variable_hint(struct word name)
{
	static const char *const ours[] = { "CAPTURE", "COUNTERS", "CPUS",    "EAL",     "FAULTS",
					    "GATEWAY", "IP",       "LOG",     "MONITOR", "PKEYS",
					    "PORT",    "PROGRESS", "WORKERS", NULL };
	const char *prefix = name.text;
	int found;

	if (!word_skip(&name, "DPV_"))
		return (struct phrase){ "" };
	found = name_find(name, ours);
	if (found >= 0 && !memcmp(prefix, "DPV_", 4) && !memcmp(name.text, ours[found], name.len))
		return (struct phrase){ "" };
	return name_hint(name, "DPV_", ours);
}

/* The name in an entry of environ. */
static inline struct word variable_name(const char *entry)
{
	return (struct word){ entry, strcspn(entry, "=") };
}

#endif
