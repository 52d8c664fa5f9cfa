/* SPDX-License-Identifier: BSD-3-Clause */
/* net_memif: rings in memory shared with another process, which may come and go. */
#include <errno.h>

#include <rte_dev.h>

#include "ethdev/gate.h"
#include "ethdev/memif_socket.h"
#include "ethdev/memif_usher.h"
#include "ethdev/port.h"
#include "util/clock.h"
#include "util/dpdk.h"
#include "util/error.h"
#include "wire/headers.h"

/* Checks start at the first interval when the link goes down, and slow to the last. */
#define FIRST_CHECK (5 * MSEC)
#define LAST_CHECK  (50 * MSEC)

enum { MIN_BUFFER = ETHER_LEN + MIN_LINK_MTU, DRIVER_DEFAULT_BUFFER = 2048 };

struct memif_settings {
	struct memif_address address;
	bool is_server;
	uint32_t id;
	uint32_t buffer_size;
};

struct memif {
	struct port port;
	struct gate_pass pass;
	bool started; /* A client's port is stopped while it has no server. */
	bool has_pass;
	bool was_up;
	uint64_t check_at;
	uint64_t backoff;
	struct memif_channel channel;
	struct memif_settings settings;
};

static struct memif *memif_of(struct link *link)
{
	return (struct memif *)link;
}

/* The driver matches words loosely, so we must too. */
static int read_settings(const struct devargs *args, struct memif_settings *settings)
{
	const char *path = devargs_get(args, "socket", "/run/memif.sock");
	const char *role = devargs_get(args, "role", "client");

	*settings = (struct memif_settings){
		.address.abstract = strstr(devargs_get(args, "socket-abstract", "yes"), "yes"),
		.is_server = strstr(role, "server") || strstr(role, "master"),
		.buffer_size = DRIVER_DEFAULT_BUFFER,
	};
	if (strlen(path) >= sizeof(settings->address.path))
		return fail(EINVAL, "the memif socket's name is longer than %zu characters",
			    sizeof(settings->address.path) - 1);
	memcpy(settings->address.path, path, strlen(path));
	if (strstr(devargs_get(args, "zero-copy", "no"), "yes"))
		return fail(EINVAL,
			    "the port %s cannot use zero-copy, which would show the peer all "
			    "of EAL's memory; leave it out",
			    args->name);
	if (devargs_get_number(args, "id", 0, UINT32_MAX, &settings->id))
		return -EINVAL;
	return devargs_get_number(args, "bsize", MIN_BUFFER, UINT16_MAX, &settings->buffer_size);
}

/* Count this process's ports on the same socket; with same_end, only of the same role and id. */
static unsigned int count_ports(const struct memif_settings *ours, bool same_end)
{
	struct memif_settings theirs;
	unsigned int count = 0;
	struct devargs args;
	uint16_t id;

	FOR_EACH_PORT(id, memif_pmd.driver) {
		if (port_read_devargs(id, &args))
			continue;
		/* Even a port that we would refuse has an address. */
		read_settings(&args, &theirs);
		count += strcmp(ours->address.path, theirs.address.path) == 0 &&
			 (!same_end ||
			  (ours->is_server == theirs.is_server && ours->id == theirs.id));
	}
	return count;
}

static int check_socket(const struct memif_settings *settings)
{
	const struct memif_address *address = &settings->address;

	if (count_ports(settings, true))
		return fail(EBUSY,
			    "this process already has a memif %s on the socket %s; give "
			    "this one another socket or id",
			    settings->is_server ? "server" : "client", address->path);
	if (!settings->is_server || memif_find_listener(address) >= 0)
		return 0;
	/* The driver would share the client's record of the socket, and never listen. */
	if (count_ports(settings, false))
		return fail(EBUSY,
			    "this process has a memif client on the socket %s; when both ends "
			    "are in one process, open the server first",
			    address->path);
	return memif_check_vacant(address);
}

static int memif_prepare(struct devargs *args)
{
	struct memif_settings settings;
	int error = devargs_check_keys(
		args, "role socket socket-abstract id bsize rsize mac secret zero-copy");

	/*
	 * Buffers that hold a whole frame, in a ring small enough to stay in the cache. An odd
	 * number of lines spreads them over all its sets.
	 */
	devargs_default(args, "bsize", "4288");
	devargs_default(args, "rsize", "8");
	if (!error)
		error = read_settings(args, &settings);
	return error ? error : check_socket(&settings);
}

/* A server listens from the moment that it is made, so the usher must be there as soon. */
static int memif_make(const struct devargs *args, const char *text)
{
	struct memif_settings settings;
	struct gate_pass pass = { 0 };
	int error;

	if (read_settings(args, &settings) || !settings.is_server)
		return rte_eal_hotplug_add("vdev", args->name, text);
	error = gate_join(&pass, RTE_MAX_ETHPORTS);
	if (error)
		return error;
	gate_hold();
	error = rte_eal_hotplug_add("vdev", args->name, text);
	/* If this fails, set_up() tries again and reports it. */
	if (!error)
		memif_usher_start(&settings.address);
	gate_release();
	gate_quit(&pass);
	return error;
}

/* Told that an mbuf cannot hold one of its buffers, the driver takes the path that has bounds. */
static unsigned int receive_warily(struct memif *memif, struct frame *frames, unsigned int max)
{
	struct rte_pktmbuf_pool_private *pool = rte_mempool_get_priv(memif->port.pool);
	uint16_t room = pool->mbuf_data_room_size;
	unsigned int count;

	pool->mbuf_data_room_size =
		RTE_MIN((uint32_t)room, RTE_PKTMBUF_HEADROOM + memif->settings.buffer_size - 1);
	count = port_receive(&memif->port.link, frames, max);
	/* For sending, it is small mbufs that make the driver skip its checks. */
	pool->mbuf_data_room_size = room;
	return count;
}

static unsigned int memif_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct memif *memif = memif_of(link);
	unsigned int count;

	if (unlikely(!memif->started || !gate_enter(&memif->pass)))
		return 0;
	count = MEMIF_TRUSTS_LENGTHS ? receive_warily(memif, frames, max)
				     : port_receive(link, frames, max);
	gate_leave(&memif->pass);
	return count;
}

static unsigned int memif_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct memif *memif = memif_of(link);

	/* Newer drivers read the first mbuf of even an empty burst. */
	if (unlikely(!count || !memif->started || !gate_enter(&memif->pass)))
		return 0;
	count = port_send(link, frames, count);
	gate_leave(&memif->pass);
	return count;
}

/* The driver never dials twice. With its socket closed, its own thread is done with the port. */
static void redial(struct memif *memif)
{
	if (memif->started)
		port_stop(&memif->port);
	memif->started = memif_dial(&memif->settings.address, memif->port.id, &memif->channel);
}

static uint64_t memif_maintain(struct link *link, uint64_t now)
{
	struct memif *memif = memif_of(link);
	bool up;

	if (now < memif->check_at)
		return memif->check_at;
	up = port_is_up(link);
	if (up && !memif->was_up)
		memif_hide_from_children();
	if (!up && !memif->settings.is_server && !memif_channel_is_open(&memif->channel))
		redial(memif);
	memif->was_up = up;
	memif->backoff = up ? 0 : RTE_MIN(memif->backoff + MSEC / 2, LAST_CHECK - FIRST_CHECK);
	memif->check_at = now + (up ? LAST_CHECK : FIRST_CHECK + memif->backoff);
	return memif->check_at;
}

/* With the gate held, since a peer may connect or leave at any moment. */
static int set_up(struct memif *memif)
{
	struct port *port = &memif->port;
	int error = memif->settings.is_server ? memif_usher_start(&memif->settings.address) : 0;

	/* A frame that spans buffers leaves a stale flag, which garbles later ones. */
	if (!error)
		error = port_choose_mtu(port, MAX_LINK_MTU,
					memif->settings.buffer_size - ETHER_LEN - VLAN_LEN);
	if (!error)
		error = port_configure(port, &(struct port_setup){ .descriptors = LINK_BURST });
	if (!error && memif->settings.is_server) {
		error = port_start(port);
		memif->started = !error;
	}
	return error;
}

static int memif_start(struct port *port, const struct devargs *args)
{
	struct memif *memif = memif_of(&port->link);
	int error = read_settings(args, &memif->settings);

	port->link.info.ends_in_process = true;
	port->ops.receive = memif_receive;
	port->ops.send = memif_send;
	port->ops.maintain = memif_maintain;
	if (!error)
		error = gate_join(&memif->pass, port->id);
	if (error)
		return error;
	memif->has_pass = true;
	gate_hold();
	error = set_up(memif);
	gate_release();
	if (!error && !memif->settings.is_server)
		redial(memif);
	return error;
}

static void memif_stop(struct port *port)
{
	struct memif *memif = memif_of(&port->link);

	if (!memif->has_pass)
		return;
	gate_hold();
	memif_hang_up(&memif->channel);
	if (!port->adopted && count_ports(&memif->settings, false) == 1)
		memif_usher_stop(&memif->settings.address);
	port_stop(port);
	gate_release();
	gate_quit(&memif->pass);
}

const struct pmd memif_pmd = {
	.driver = "net_memif",
	.port_size = sizeof(struct memif),
	.prepare = memif_prepare,
	.make = memif_make,
	.start = memif_start,
	.stop = memif_stop,
};
