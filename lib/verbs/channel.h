/* SPDX-License-Identifier: BSD-3-Clause */
/* What completion channels and the connection manager's have in common, and waiting for events. */
#ifndef DPV_VERBS_CHANNEL_H
#define DPV_VERBS_CHANNEL_H

#include "verbs/device.h"

/* The whole of either kind. */
struct channel {
	struct dpv_device *device;
	struct mailbox mailbox;
	uint32_t users;
};

/* Returns the channel or fail_null(). */
struct channel *channel_create(struct dpv_device *device);

/* Returns 0, or fail() while it has users, which are of the kind named. */
int channel_destroy(struct channel *channel, const char *kind);

/* Returns the descriptor or fail(). */
int channel_fd(const struct channel *channel);

/* A negative timeout has none. */
uint64_t deadline_after(int timeout_ms);

/* fail() for a result of crew_wait(). */
int wait_failed(int error, const char *what);

#endif
