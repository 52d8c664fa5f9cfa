/* SPDX-License-Identifier: BSD-3-Clause */
/* What is behind a device's handle. */
#ifndef DPV_VERBS_DEVICE_H
#define DPV_VERBS_DEVICE_H

#include <errno.h>

#include "monitor/monitor.h"
#include "util/error.h"
#include "verbs/callbacks.h"
#include "verbs/links.h"

struct dpv_device {
	struct crew crew;
	struct links links;
	struct subject subject;
	struct key_table keys;
	struct callbacks callbacks;
	bool single_threaded;
	uint32_t flags;
	/* It serves the processes of a host link, which have all of its QP numbers. */
	bool is_shared;
	unsigned int fork_depth; /* Of the process that opened it. */
	uint64_t id;             /* Random, and never 0. */

	/* Guards what follows, the key table and all counts of users. Taken before the roles. */
	pthread_mutex_t lock;
	uint32_t users; /* Domains, CQs, channels and connection ids. */
	LIST_HEAD(, dpv_qp) qps;
	LIST_HEAD(, dpv_xrcd) shared_xrcds;
	struct id_pool qp_nums;
	void *allocations; /* A tree of the regions that own their memory. */
	struct entropy entropy;
};

/*
 * Open a device on a link, which it owns from then on, even on failure. A clock that is not NULL
 * gives the worker virtual time, in nanoseconds.
 */
struct dpv_device *device_open_link(struct link *link, const struct dpv_device_config *config,
				    const uint64_t *clock);

/* How many forks this process is from the one that first opened a device. */
extern unsigned int fork_depth;

/*
 * True, with the error set, in a forked child. Its threads and locks did not come along, and EAL's
 * memory is still the parent's, so the child must touch nothing: even destroying does nothing.
 */
static inline bool is_inherited(const struct dpv_device *device)
{
	if (likely(device->fork_depth == fork_depth))
		return false;
	dpv_set_error(ENODEV, "the device belongs to the process that forked this one");
	return true;
}

/* Count a new PD, RD domain or channel. */
void device_add_user(struct dpv_device *device);

/* Uncount one, unless it has users of its own: their number is the result. */
uint32_t device_remove_user(struct dpv_device *device, const uint32_t *its_users);

/* Any thread may read them. A change of address makes a new set, and leaves the old one. */
static inline const struct ip_config *device_addresses(const struct dpv_device *device)
{
	return ip_config(&device->crew.ip);
}

static inline const struct link_info *device_link(const struct dpv_device *device)
{
	return device->crew.ip.link;
}

static inline enum dpv_mtu device_mtu(const struct dpv_device *device)
{
	return ip_path_mtu(&device->crew.ip, NULL);
}

static inline const struct pkey_table *device_pkeys(const struct dpv_device *device)
{
	return &device->crew.cm.pkeys;
}

#endif
