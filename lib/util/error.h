/* SPDX-License-Identifier: BSD-3-Clause */
/* The sentence behind dpv_last_error(). */
#ifndef DPV_UTIL_ERROR_H
#define DPV_UTIL_ERROR_H

#include <stddef.h>

/* Record why this thread's call fails, and set errno. Arguments may quote dpv_last_error(). */
void error_set(int code, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

/* error_set() as the value of a call that returns a negative errno, or of a constructor. */
#define fail(code, ...)                        \
	__extension__({                        \
		int code_ = (code);            \
		error_set(code_, __VA_ARGS__); \
		-code_;                        \
	})
#define fail_null(code, ...) (error_set(code, __VA_ARGS__), NULL)

#endif
