/* SPDX-License-Identifier: BSD-3-Clause */
/* From a driver's link to one for each worker, with the wrappers that the settings ask for. */
#ifndef DPV_VERBS_LINKS_H
#define DPV_VERBS_LINKS_H

#include "verbs/config.h"
#include "worker/recorder.h"

struct links {
	unsigned int count;
	struct link *each[MAX_WORKERS];
	struct recorder recorder;
};

/* Returns 0 or fail(). Either way links owns the driver's link from then on. */
int links_build(struct links *links, struct link *driver, const struct device_settings *settings);

/* Returns 0, or fail() if data was lost. */
int links_close(const struct links *links);

/* Close them on the way out of a failure, whose cause stays the one reported. */
void links_abandon(const struct links *links);

#endif
