/* SPDX-License-Identifier: BSD-3-Clause */
/* Which host link: a user's, under a name. Abstract sockets add the network namespace. */
#ifndef DPV_HOST_REALM_H
#define DPV_HOST_REALM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct realm {
	uid_t uid;
	char name[41];
	uint64_t id;
};

/* Read "host,name=X", and ",user=U" if that is allowed. Returns 0 or fail(). */
int realm_parse(struct realm *realm, const char *text, bool allows_user);

/* The same for all its processes, and for no other realm on any machine. Never 0. */
static inline uint64_t realm_id(const struct realm *realm)
{
	return realm->id;
}

#endif
