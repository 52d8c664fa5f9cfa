/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a device. */
#include "verbs/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dpvtext/word.h>

#include "drivers.h"
#include "util/log.h"
#include "verbs/args.h"
#include "verbs/config.h"

unsigned int fork_depth;

const char *dpv_version(void)
{
	return DPV_VERSION;
}

static void count_fork(void)
{
	fork_depth++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

static void free_device(struct dpv_device *device)
{
	key_table_fini(&device->keys);
	id_pool_fini(&device->qp_nums);
	pthread_mutex_destroy(&device->lock);
	free(device);
}

static struct dpv_device *create_device(const struct links *links,
					const struct device_settings *settings)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct dpv_device *device = aligned_alloc(alignof(struct dpv_device), sizeof(*device));
	int error;

	if (!device)
		return fail_null(ENOMEM, "there is no memory for a device");
	pthread_once(&once, watch_forks);
	*device = (struct dpv_device){
		.links = *links,
		.flags = settings->flags,
		.is_shared = settings->share,
		.single_threaded = settings->crew.worker.one_caller,
		.fork_depth = fork_depth,
		.id = (uint64_t)arc4random() << 32 | arc4random() | 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (links->each[0]->info.fabric)
		device->id = links->each[0]->info.fabric->id;
	entropy_init(&device->entropy);
	if (key_table_init(&device->keys) ||
	    id_pool_init(&device->qp_nums, FIRST_QP_NUM, END_QP_NUM))
		error = fail(ENOMEM, "there is no memory for the device's tables");
	else
		error = crew_start(&device->crew, links->each, &settings->crew);
	if (!error)
		return device;
	free_device(device);
	errno = -error;
	return NULL;
}

static void announce(const struct link_info *link, const struct device_settings *settings)
{
	bool has_wire = link->wait_fd != LINK_SILENT && !link->loops_back && !link->fabric;

	log_line(LEVEL_INFO, "the port %s is open, with an MTU of %u", link->name, link->mtu);
	if (has_wire && !settings->ip && !settings->crew.is_promiscuous)
		log_line(LEVEL_WARNING,
			 "the port %s has no address, so its QPs reach only each other: "
			 "set ip or DPV_IP",
			 link->name);
}

static int check_mtu(const struct link_info *link)
{
	if (link->mtu < DPV_MTU_BYTES(DPV_MTU_256) + ROCE_OVERHEAD)
		return fail(EINVAL, "the MTU of %s is %u, and RoCE needs at least %u", link->name,
			    link->mtu, DPV_MTU_BYTES(DPV_MTU_256) + ROCE_OVERHEAD);
	return 0;
}

static struct dpv_device *open_on(struct link *link, const struct device_settings *settings)
{
	struct dpv_device *device = NULL;
	struct links links;

	announce(&link->info, settings);
	if (!links_build(&links, link, settings) && !check_mtu(&link->info))
		device = create_device(&links, settings);
	if (!device)
		links_abandon(&links);
	return device;
}

struct dpv_device *device_open_link(struct link *link, const struct dpv_device_config *config,
				    const uint64_t *clock)
{
	struct device_settings settings;

	if (settings_read(&settings, config)) {
		links_abandon(&(struct links){ .count = 1, .each = { link } });
		return NULL;
	}
	settings.crew.worker.clock = clock;
	return open_on(link, &settings);
}

static bool names_host(const char *port)
{
	struct word rest = word_of(port);

	return word_is(word_cut(&rest, ','), "host");
}

static int check_share(const struct device_settings *settings, bool is_host)
{
	if (!names_host(settings->share))
		return fail(EINVAL, "share is '%s', and must be host, with any arguments",
			    settings->share);
	if (is_host || !settings->ip)
		return fail(EINVAL, "sharing needs a DPDK port and its ip");
	if (settings->crew.ip.count > MAX_ADDRESSES - 2)
		return fail(EINVAL, "a shared port has at most %d addresses", MAX_ADDRESSES - 2);
	if (settings->crew.size > 1)
		return fail(EINVAL, "a shared port has one worker");
	return 0;
}

static struct link *open_link(struct device_settings *settings)
{
	bool is_host = !settings->port || names_host(settings->port);

	if (settings->share && check_share(settings, is_host))
		return NULL;
	if (settings->crew.is_promiscuous && (is_host || settings->ip))
		return fail_null(EINVAL, "a promiscuous device needs a DPDK port or a kernel "
					 "interface, and takes no ip");
	settings->crew.announces = settings->share;
	if (!is_host)
		return ethdev_open(settings->port, settings->eal, settings->crew.size);
	if (!settings->ip)
		settings->crew.ip.count = 0;
	return host_open(settings->port ? settings->port : "host", settings->crew.size);
}

struct dpv_device *dpv_open_device(const struct dpv_device_config *config)
{
	static const struct dpv_device_config defaults;
	struct device_settings settings;
	struct dpv_device *device;
	struct link *link;

	if (!config)
		config = &defaults;
	if (DIRTY(config->reserved0) || DIRTY(config->reserved) || settings_read(&settings, config))
		return NULL;
	link = open_link(&settings);
	device = link ? open_on(link, &settings) : NULL;
	if (device && settings.is_monitored)
		monitor_add(&device->subject, &device->crew, &device->links.recorder);
	return device;
}

int dpv_close_device(struct dpv_device *device)
{
	struct links links;
	uint32_t users;

	if (MISSING(device))
		return -EINVAL;
	if (is_inherited(device))
		return 0;
	if (callbacks_are_calling(&device->callbacks))
		return fail(EDEADLK, "a callback cannot close its own device");
	pthread_mutex_lock(&device->lock);
	users = device->users;
	pthread_mutex_unlock(&device->lock);
	if (users)
		return fail(EBUSY,
			    "the device still has %u protection domains, completion queues, "
			    "channels, connection ids and XRC and RD domains",
			    users);
	monitor_remove(&device->subject);
	links = device->links;
	callbacks_stop(&device->callbacks);
	crew_stop(&device->crew);
	free_device(device);
	return links_close(&links);
}

void device_add_user(struct dpv_device *device)
{
	pthread_mutex_lock(&device->lock);
	device->users++;
	pthread_mutex_unlock(&device->lock);
}

uint32_t device_remove_user(struct dpv_device *device, const uint32_t *its_users)
{
	uint32_t users;

	pthread_mutex_lock(&device->lock);
	users = *its_users;
	if (!users)
		device->users--;
	pthread_mutex_unlock(&device->lock);
	return users;
}

int dpv_progress(struct dpv_device *device)
{
	if (MISSING(device) || is_inherited(device))
		return -errno;
	return crew_poll(&device->crew);
}

int dpv_set_neighbour(struct dpv_device *device, const union dpv_gid *gid, const uint8_t mac[6])
{
	int error;

	if (MISSING(device) || MISSING(gid) || is_inherited(device))
		return -errno;
	crew_lock(&device->crew);
	error = neighbour_set_static(&device->crew.ip, gid, mac);
	crew_unlock(&device->crew);
	return error;
}
