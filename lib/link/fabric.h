/* SPDX-License-Identifier: BSD-3-Clause */
/* What a link adds when it makes several processes one device. Its calls need every role. */
#ifndef DPV_LINK_FABRIC_H
#define DPV_LINK_FABRIC_H

#include <stdbool.h>
#include <stdint.h>

#include "wire/slot.h"

/* The way to other hosts, as the process that shares its port describes it. Not to be trusted. */
struct uplink {
	uint32_t mtu;
	char ip[1024]; /* As in a device's configuration. */
	char gateway[1024];
};

/* This plus a raw QP's protocol is claimed as a service ID is. No port space has it. */
enum { RAW_SERVICE_ID = 0x02000000 };

struct fabric;

struct fabric_ops {
	/* Have requests for a service come here. Returns 0 or fail(): EADDRINUSE if taken. */
	int (*claim_port)(struct fabric *fabric, uint32_t service_id);
	void (*release_port)(struct fabric *fabric, uint32_t service_id);
	/* Have frames for every multicast group come here, or no longer. Returns 0 or fail(). */
	int (*want_groups)(struct fabric *fabric, bool wanted);
	/* Look for news now, without waiting for receive() to. */
	void (*refresh)(struct fabric *fabric);
};

struct fabric {
	const struct fabric_ops *ops;
	uint32_t slot;
	uint64_t id; /* The same in each of the processes, and nowhere else. Never 0. */

	/* News, which the worker that receives takes and clears. */
	bool has_news;
	uint64_t gone; /* A bit for each slot whose process has left, after its last frame. */
	bool has_new_uplink;
	struct uplink uplink;
};

#endif
