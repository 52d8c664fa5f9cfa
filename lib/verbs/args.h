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
	FLUSH_ACCESS = DPV_ACCESS_FLUSH_GLOBAL | DPV_ACCESS_FLUSH_PERSISTENT,
	/* Programs pass one set of flags to regions and QPs, so a QP takes local ones too. */
	QP_ACCESS = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_MW_BIND | REMOTE_ACCESS | FLUSH_ACCESS,
};

/* True, with the error set, if an argument is NULL. */
#define MISSING(argument) \
	(__builtin_expect(!(argument), 0) ? (note_missing(#argument, __func__), true) : false)

/* True, with the error set, if a struct's reserved field is not all zero. */
#define DIRTY(reserved) reserved_is_dirty(&(reserved), sizeof(reserved), #reserved)

void note_missing(const char *argument, const char *function) __attribute__((cold));
bool reserved_is_dirty(const void *reserved, size_t size, const char *name);

/* Each returns 0 or fail(). */
int check_range(const char *name, uint32_t value, uint32_t min, uint32_t max);
int check_av(const struct dpv_ah_attr *av);

/* Give a size of 0 its default. False, with the error set, if it is beyond its limit. */
bool settle_size(uint32_t *size, const char *name, uint32_t fallback, uint32_t limit);

#endif
