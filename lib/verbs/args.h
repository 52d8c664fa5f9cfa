/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks and conversions that many entry points share. */
#ifndef DPV_VERBS_ARGS_H
#define DPV_VERBS_ARGS_H

#include <errno.h>
#include <stdbool.h>

#include <dpverbs/verbs.h>

#include "util/error.h"

enum {
	REMOTE_ACCESS = DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_READ | DPV_ACCESS_REMOTE_ATOMIC,
	ANY_ACCESS = DPV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS,
};

/* True, with the error set, if an argument is NULL. */
#define MISSING(argument)                                                           \
	(__builtin_expect(!(argument), 0)                                           \
		 ? (error_set(EINVAL, "%s: %s is NULL", __func__, #argument), true) \
		 : false)

/* True, with the error set, if a struct's reserved field is not all zero. */
#define DIRTY(reserved) reserved_is_dirty(&(reserved), sizeof(reserved), __func__)

bool reserved_is_dirty(const void *reserved, size_t size, const char *function);

union dpv_gid gid_from_ipv4(uint32_t addr);

/* Returns 0 or fail(). */
int gid_to_ipv4(const union dpv_gid *gid, uint32_t *addr);

#endif
