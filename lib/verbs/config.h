/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's settings, from its attributes and the environment. */
#ifndef DPV_VERBS_CONFIG_H
#define DPV_VERBS_CONFIG_H

#include "link/wrappers.h"
#include "worker/crew.h"

/* Strings are NULL when unset, and but for the port belong to the caller or the environment. */
struct device_settings {
	const char *port;
	const char *eal;
	const char *capture;
	const char *ip;
	const char *gateway;
	const char *share;
	uint32_t flags;
	bool is_monitored;
	bool has_faults;
	struct faults faults;
	struct crew_config crew;
	char trimmed_port[1024];
};

/* Check all that can be checked without the port, and set the log level. Returns 0 or fail(). */
int settings_read(struct device_settings *settings, const struct dpv_device_config *config);

#endif
