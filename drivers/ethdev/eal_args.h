/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line that EAL starts with: the user's arguments, and defaults for the rest. */
#ifndef DPV_ETHDEV_EAL_ARGS_H
#define DPV_ETHDEV_EAL_ARGS_H

#include <stdbool.h>
#include <stddef.h>

enum { EAL_MAX_WORDS = 128 };

struct eal_args {
	int count;
	char *words[EAL_MAX_WORDS + 1];
	bool has_extra;
	bool needs_no_folder; /* The one that EAL makes is this process's own, and stays empty. */
	bool overflowed;
	size_t used;
	char text[16384];
};

/* Fill in zeroed args for eal_start(). Spaces separate the extra words. Returns 0 or fail(). */
int eal_args_build(struct eal_args *args, const char *extra, bool physical);

#endif
