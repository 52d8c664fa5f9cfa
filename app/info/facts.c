/* SPDX-License-Identifier: BSD-3-Clause */
#include "info/facts.h"

#include <stdio.h>
#include <string.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/parse.h"
#include "cli/util.h"

/* Free hugepages may still be out of reach: on another node, or beyond a cgroup's limit. */
static int try_hugepages(struct dpv_device *device, struct facts *facts)
{
	struct dpv_pd *pd = dpv_alloc_pd(device);
	struct dpv_mr *mr = pd ? dpv_alloc_mr(pd, 2 * MIB, DPV_ACCESS_LOCAL_WRITE) : NULL;
	int result = mr ? 0 : fail_verb("allocate a region");

	facts->got_hugepages = dpv_mr_on_hugepages(mr);
	if (mr)
		dpv_dereg_mr(mr);
	if (pd)
		dpv_dealloc_pd(pd);
	return result;
}

static int query_address(struct dpv_device *device, unsigned int index,
			 struct address_facts *address)
{
	struct dpv_gid_entry entry;
	char text[DPV_GID_STRLEN];

	if (dpv_query_gid(device, index, &entry))
		return fail_verb("query an address");
	snprintf(address->ip, sizeof(address->ip), "%s/%u", dpv_format_gid(&entry.gid, text),
		 entry.prefix_len);
	if (entry.gateway.global.subnet_prefix || entry.gateway.global.interface_id)
		dpv_format_gid(&entry.gateway, address->gateway);
	address->vlan = entry.vlan_id;
	return 0;
}

static int query_tables(struct dpv_device *device, struct facts *facts)
{
	format_mac(facts->port.mac, facts->mac);
	for (unsigned int i = 0; i < facts->port.gid_tbl_len; i++)
		if (query_address(device, i, &facts->addresses[i]))
			return -1;
	for (unsigned int i = 0; i < facts->port.pkey_tbl_len; i++)
		if (dpv_query_pkey(device, i, &facts->pkeys[i]))
			return fail_verb("query a P_Key");
	return 0;
}

static const char *hugepage_remedy(const struct facts *facts)
{
	if (facts->got_hugepages)
		return NULL;
	if (!facts->device.hugepage_size)
		return "use a kernel with CONFIG_HUGETLBFS; ordinary pages work, a little slower";
	if (facts->device.hugepages_free)
		return "reserve some on the port's NUMA node, or raise this cgroup's hugetlb limit";
	return "as root, 'sysctl vm.nr_hugepages=512'; ordinary pages work, a little slower";
}

static const char *port_remedy(const struct dpv_port_attr *port)
{
	if (port->state == DPV_PORT_ACTIVE)
		return NULL;
	return strstr(port->driver, "memif") ? "start the other end of the memif socket"
					     : "check the cable, or bring the interface up";
}

static int query(struct dpv_device *device, struct facts *facts)
{
	if (dpv_query_device(device, &facts->device) || dpv_query_port(device, &facts->port))
		return fail_verb("query the device");
	if (try_hugepages(device, facts) || query_tables(device, facts))
		return -1;
	facts->port_remedy = port_remedy(&facts->port);
	facts->hugepage_remedy = hugepage_remedy(facts);
	return 0;
}

/* Those that the configuration would get, since our own device has only one. */
static uint32_t count_workers(const struct dpv_device_config *config)
{
	cpu_set_t cpus;

	if (config->workers)
		return config->workers;
	if (config->progress != DPV_PROGRESS_DEDICATED || !config->cpus ||
	    parse_cpus("--cpus", config->cpus, &cpus))
		return 1;
	return min(CPU_COUNT(&cpus), MAX_WORKERS);
}

int facts_gather(struct dpv_device_config attr, struct facts *facts)
{
	enum dpv_progress_mode configured = attr.progress;
	uint32_t workers = count_workers(&attr);
	struct dpv_device *device;
	int result;

	/* With no thread to run it, the device answers nothing, not even ARP. */
	attr.progress = DPV_PROGRESS_CALLER;
	attr.workers = 1;
	device = open_device(&attr);
	if (!device)
		return -1;
	*facts = (struct facts){ 0 };
	result = query(device, facts);
	facts->device.progress = configured;
	facts->device.workers = workers;
	return dpv_close_device(device) ? fail_verb("close the device") : result;
}
