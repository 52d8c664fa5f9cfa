/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that runs a device's CQ callbacks. It holds no lock and no role while one runs. */
#ifndef DPV_VERBS_CALLBACKS_H
#define DPV_VERBS_CALLBACKS_H

#include "queue/trigger.h"

struct dpv_device;

struct callbacks {
	bool started; /* Under the device's lock. */
	pthread_t thread;
	struct mailbox mailbox;

	/* Under the mailbox's lock. */
	struct notice stop;
	const struct trigger *running;
	pthread_cond_t returned;
};

/* Start the thread, unless it is running. Returns 0 or fail(). */
int callbacks_start(struct dpv_device *device);

/* Stop it, if it was started. No CQ may be left. */
void callbacks_stop(struct callbacks *callbacks);

bool callbacks_are_calling(const struct callbacks *callbacks);

/* Wait for a trigger's callback to return, unless it is the caller. Needs the mailbox's lock. */
void callbacks_await(struct callbacks *callbacks, const struct trigger *trigger);

#endif
