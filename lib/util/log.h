/* SPDX-License-Identifier: BSD-3-Clause */
/* Lines on stderr: one for each cause, never one for each packet. */
#ifndef DPV_UTIL_LOG_H
#define DPV_UTIL_LOG_H

#include <stdbool.h>

enum log_level { LEVEL_OFF, LEVEL_ERROR, LEVEL_WARNING, LEVEL_INFO, LEVEL_DEBUG };

/* Set the process's level by name, in any letter case. */
int log_set_level(const char *name);

bool log_enabled(enum log_level level);

void log_line(enum log_level level, const char *format, ...)
	__attribute__((cold, format(printf, 2, 3)));

#endif
