/* SPDX-License-Identifier: BSD-3-Clause */
/* What the puppet's files share. */
#ifndef DPV_TEST_INTEROP_PUPPET_H
#define DPV_TEST_INTEROP_PUPPET_H

#include <dpverbs/cm.h>

#include "line.h"

enum { MAX_SGE = 4 };

struct verb {
	const char *name;
	/* It reads its arguments and prints its results. A failure is a negative errno. */
	int (*run)(void);
};

extern struct dpv_device *device;

/* A file each. They end with a NULL name. */
extern const struct verb device_verbs[], memory_verbs[], queue_verbs[], work_verbs[], cm_verbs[];

/* Arguments, from the next words of the line. */
void *next_pointer(void);
union dpv_gid next_gid(void);
void next_route(struct dpv_ah_attr *attr);
void next_bind_info(struct dpv_mw_bind_info *info);

/* Results, as members of the answer. Text goes in hexadecimal too, which needs no escapes. */
void put_number(const char *name, uint64_t value);
void put_bytes(const char *name, const void *bytes, size_t len);
void put_text(const char *name, const char *text);

/* What a constructor has made. Returns 0, or its negative errno if that is NULL. */
int put_handle(const void *handle);

#endif
