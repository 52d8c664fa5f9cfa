/* SPDX-License-Identifier: BSD-3-Clause */
/* What dpv top can do. Each returns 0 or fail(). */
#ifndef DPV_APP_TOP_ACTIONS_H
#define DPV_APP_TOP_ACTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "cli/flags.h"

struct top_flags {
	struct common_flags common;
	pid_t pid; /* 0 for all. */
	bool prometheus;
	uint64_t interval_ns;
	uint64_t duration_ns; /* These two are 0 for no limit. */
	uint64_t tables;
	bool names_device;
	uint64_t device;
	uint64_t qp_num;
	const char *capture;
};

int top_watch(const struct top_flags *flags);

/* As JSON, unless the flags ask for Prometheus's text. */
int top_export(const struct top_flags *flags);

int top_dump(const struct top_flags *flags);
int top_capture(const struct top_flags *flags);

#endif
