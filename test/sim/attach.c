/* SPDX-License-Identifier: BSD-3-Clause */
#include "attach.h"

#include <stdio.h>
#include <stdlib.h>

#include "dice.h"
#include "trace.h"
#include "verbs/device.h"

struct dpv_device *attach_device(struct link *link, const union dpv_gid *gid)
{
	char address[DPV_GID_STRLEN], ip[2 * DPV_GID_STRLEN];
	const struct dpv_device_config attr = {
		.ip = ip,
		.log = "off",
		.progress = DPV_PROGRESS_CALLER,
		.flags = chance(0.3) ? DPV_DEVICE_LATE_ACK : 0,
	};

	/* A run must depend on its seed alone. */
	unsetenv("DPV_FAULTS");
	unsetenv("DPV_GATEWAY");
	unsetenv("DPV_CAPTURE");
	snprintf(ip, sizeof(ip), "%s/%d%s", dpv_format_gid(gid, address), gid->raw[0] ? 64 : 24,
		 link->info.fabric ? ",127.0.0.1/8" : "");
	return device_open_link(link, &attr, &sim_now);
}
