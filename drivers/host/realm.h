/* SPDX-License-Identifier: BSD-3-Clause */
/* Which host link: a user's, under a name. Abstract sockets add the network namespace. */
#ifndef DPV_HOST_REALM_H
#define DPV_HOST_REALM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/sockets.h"

struct realm {
	uid_t uid;
	char name[41];
	/* The same for all its processes, and for no other realm on any machine. Never 0. */
	uint64_t id;
};

/* Read "host,name=X", and ",user=U" if that is allowed. Returns 0 or fail(). */
int realm_parse(struct realm *realm, const char *text, bool allows_user);

/* A socket's name within it. The kernel's table of such names is the link's only registry. */
struct name name_in(const struct realm *realm, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
