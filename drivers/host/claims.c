/* SPDX-License-Identifier: BSD-3-Clause */
/* The socket names that steer connection requests, raw frames and multicast to a device. */
#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "host/host.h"
#include "util/error.h"

struct claim {
	uint32_t service_id;
	int port;
	int listener;
	LIST_ENTRY(claim) entry;
};

static struct host *host_of_fabric(struct fabric *fabric)
{
	return container_of(fabric, struct host, fabric);
}

static void free_claim(struct claim *claim)
{
	socket_close(claim->listener);
	socket_close(claim->port);
	free(claim);
}

/* After this, no sender goes by what it found before. */
static void outwait_caches(void)
{
	struct timespec wait = clock_timespec(CACHED_FOR);

	while (nanosleep(&wait, &wait))
		;
}

static int claim_port(struct fabric *fabric, uint32_t service_id)
{
	struct host *host = host_of_fabric(fabric);
	const struct name port = port_name(&host->exchange.realm, service_id);
	const struct name listener = listener_name(&host->exchange.realm, service_id, fabric->slot);
	struct claim *claim = malloc(sizeof(*claim));
	int error;

	if (!claim)
		return fail(ENOMEM, "there is no memory to hold another port");
	claim->service_id = service_id;
	claim->port = socket_bound(SOCK_DGRAM, &port);
	claim->listener = claim->port < 0 ? claim->port : socket_bound(SOCK_DGRAM, &listener);
	if (claim->listener >= 0) {
		LIST_INSERT_HEAD(&host->claims, claim, entry);
		if (service_id >= RAW_SERVICE_ID)
			outwait_caches();
		return 0;
	}
	error = -claim->listener;
	free_claim(claim);
	if (error == EADDRINUSE)
		return fail(error, "port %u is in use by another device on the host link",
			    (uint16_t)service_id);
	return fail(error, "cannot hold port %u: %s", (uint16_t)service_id, strerror(error));
}

static void release_port(struct fabric *fabric, uint32_t service_id)
{
	struct claim *claim = LIST_FIRST(&host_of_fabric(fabric)->claims);

	while (claim->service_id != service_id)
		claim = LIST_NEXT(claim, entry);
	LIST_REMOVE(claim, entry);
	free_claim(claim);
}

static int want_groups(struct fabric *fabric, bool wanted)
{
	struct host *host = host_of_fabric(fabric);
	const struct name name = groups_name(&host->exchange.realm, fabric->slot);

	if (!wanted) {
		socket_close(host->groups);
		host->groups = -1;
	}
	if (!wanted || host->groups >= 0)
		return 0;
	host->groups = socket_bound(SOCK_DGRAM, &name);
	if (host->groups < 0)
		return fail(-host->groups, "cannot ask the host link for multicast: %s",
			    strerror(-host->groups));
	outwait_caches();
	return 0;
}

static void refresh(struct fabric *fabric)
{
	exchange_look(&host_of_fabric(fabric)->exchange);
}

const struct fabric_ops host_fabric_ops = { claim_port, release_port, want_groups, refresh };
