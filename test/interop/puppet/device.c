/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's port, counters, neighbours and events, and its domains. */
#include <errno.h>

#include "puppet.h"

enum { MAX_COUNTERS = 128 };

static int do_query_port(void)
{
	struct dpv_port_attr info = { 0 };
	int ret = dpv_query_port(device, &info);

	put_bytes("mac", info.mac, sizeof(info.mac));
	put_number("state", info.state);
	put_number("link_mtu", info.link_mtu);
	put_number("active_mtu", DPV_MTU_BYTES(info.active_mtu));
	return ret;
}

static int do_query_counters(void)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_counters(device, counters, MAX_COUNTERS);

	for (int i = 0; i < count && i < MAX_COUNTERS; i++)
		put_number(counters[i].name, counters[i].value);
	return count;
}

static int do_set_neighbour(void)
{
	union dpv_gid gid = next_gid();
	uint8_t mac[6] = { 0 };

	if (!more_words())
		return dpv_set_neighbour(device, &gid, NULL);
	next_bytes(mac, sizeof(mac));
	return dpv_set_neighbour(device, &gid, mac);
}

static int do_get_async_event(void)
{
	struct dpv_async_event event = { 0 };
	int ret = dpv_get_async_event(device, &event, 0);

	if (ret)
		return ret == -EAGAIN ? 0 : ret;
	put_text("event", dpv_event_type_str(event.event_type));
	put_number("element", (uintptr_t)event.element.qp);
	return 0;
}

static int do_alloc_pd(void)
{
	return put_handle(dpv_alloc_pd(device));
}

static int do_dealloc_pd(void)
{
	return dpv_dealloc_pd(next_pointer());
}

static int do_open_xrcd(void)
{
	return put_handle(dpv_open_xrcd(device, -1));
}

static int do_close_xrcd(void)
{
	return dpv_close_xrcd(next_pointer());
}

static int do_alloc_rdd(void)
{
	return put_handle(dpv_alloc_rdd(device));
}

static int do_dealloc_rdd(void)
{
	return dpv_dealloc_rdd(next_pointer());
}

const struct verb device_verbs[] = {
	{ "query_port", do_query_port },
	{ "query_counters", do_query_counters },
	{ "set_neighbour", do_set_neighbour },
	{ "get_async_event", do_get_async_event },
	{ "alloc_pd", do_alloc_pd },
	{ "dealloc_pd", do_dealloc_pd },
	{ "open_xrcd", do_open_xrcd },
	{ "close_xrcd", do_close_xrcd },
	{ "alloc_rdd", do_alloc_rdd },
	{ "dealloc_rdd", do_dealloc_rdd },
	{ NULL, NULL },
};
