/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/links.h"

#include <errno.h>
#include <stdio.h>

#include <rte_common.h>

#include "drivers.h"
#include "util/error.h"
#include "wire/headers.h"

static int spread(struct links *links, struct link *driver, unsigned int workers)
{
	*links = (struct links){ .recorder.lock = PTHREAD_MUTEX_INITIALIZER };
	for (struct link *queue = driver; queue; queue = queue->next_queue)
		links->each[links->count++] = queue;
	if (links->count == workers)
		return 0;
	if (link_share(driver, links->each, workers))
		return -errno;
	links->count = workers;
	return 0;
}

/* Put wrapper in place of *link, unless it could not be made. */
static bool wrap(struct link **link, struct link *wrapper)
{
	if (wrapper)
		*link = wrapper;
	return wrapper;
}

/* Frames are captured as they are on the wire: after any harm, and whoever shares the port. */
static bool set_up_recorder(struct links *links, const char *path)
{
	struct recorder *recorder = &links->recorder;

	memcpy(recorder->links, links->each, sizeof(recorder->links));
	if (!path)
		return true;
	recorder->capture = capture_open(path, -1, recorder->links, links->count);
	if (recorder->capture)
		capture_attach(recorder->capture);
	return recorder->capture;
}

static struct link *add_bridge(struct link *port, const struct device_settings *settings)
{
	struct uplink uplink = { .mtu = port->info.mtu };
	struct shared_address addresses[MAX_ADDRESSES];
	unsigned int count = 0;

	if (snprintf(uplink.ip, sizeof(uplink.ip), "%s", settings->ip) >= (int)sizeof(uplink.ip) ||
	    snprintf(uplink.gateway, sizeof(uplink.gateway), "%s",
		     settings->gateway ? settings->gateway : "") >= (int)sizeof(uplink.gateway))
		return fail_null(EINVAL, "the list of addresses or gateways is too long to share");
	FOR_EACH_ADDRESS(address, &settings->crew.ip)
		addresses[count++] = (struct shared_address){ address->gid, address->vlan };
	return host_bridge(port, settings->share, &uplink, addresses, count);
}

static int make_promiscuous(struct link *driver)
{
	/* A tagged frame must fit a buffer too. */
	driver->info.mtu = RTE_MIN(driver->info.mtu, (uint32_t)MAX_LINK_MTU - VLAN_LEN);
	return driver->ops->admit_all ? driver->ops->admit_all(driver) : 0;
}

int links_build(struct links *links, struct link *driver, const struct device_settings *settings)
{
	struct faults faults = settings->faults;
	bool needs_loopback = !driver->info.loops_back && !settings->crew.is_promiscuous;
	bool ok = !spread(links, driver, settings->crew.size);

	if (ok && settings->crew.is_promiscuous)
		ok = !make_promiscuous(driver);
	for (unsigned int i = 0; ok && needs_loopback && i < links->count; i++)
		ok = wrap(&links->each[i], link_add_loopback(links->each[i]));
	if (ok)
		ok = set_up_recorder(links, settings->capture);
	for (unsigned int i = 0; ok && settings->has_faults && i < links->count; i++) {
		ok = wrap(&links->each[i], link_add_faults(links->each[i], &faults));
		faults.seed += UINT64_C(1) << 32;
	}
	if (ok && settings->share)
		ok = wrap(&links->each[0], add_bridge(links->each[0], settings));
	return ok ? 0 : -errno;
}

int links_close(const struct links *links)
{
	int result = 0;

	for (unsigned int i = links->count; i--;) {
		int error = link_close(links->each[i]);

		if (error)
			result = error;
	}
	return links->recorder.capture && capture_close(links->recorder.capture) ? -EIO : result;
}

void links_abandon(const struct links *links)
{
	int code = errno;
	char cause[512];

	snprintf(cause, sizeof(cause), "%s", dpv_last_error());
	links_close(links);
	dpv_set_error(code, "%s", cause);
}
