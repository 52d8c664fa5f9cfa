/* SPDX-License-Identifier: BSD-3-Clause */
/* The sentence behind dpv_last_error(). */
#ifndef DPV_UTIL_ERROR_H
#define DPV_UTIL_ERROR_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#include <dpverbs/verbs.h>

/* dpv_set_error() as the value of a call that returns a negative errno, or of a constructor. */
#define fail(code, ...)                            \
	__extension__({                            \
		int code_ = (code);                \
		dpv_set_error(code_, __VA_ARGS__); \
		-code_;                            \
	})
#define fail_null(code, ...) (dpv_set_error(code, __VA_ARGS__), NULL)

/* Whether an errno says only that memory or descriptors have run out for now. */
static inline bool is_shortage(int code)
{
	return code == ENOMEM || code == ENOBUFS || code == EMFILE || code == ENFILE;
}

#endif
