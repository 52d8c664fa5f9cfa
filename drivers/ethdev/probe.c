/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/probe.h"

#include <ctype.h>
#include <errno.h>
#include <net/if.h>

#include <rte_dev.h>
#include <rte_pci.h>

#include <dpvtext/names.h>
#include <dpvtext/number.h>

#include "ethdev/eal.h"
#include "ethdev/eal_log.h"
#include "ethdev/pci.h"
#include "util/error.h"

/* In any letter case. */
const struct pmd *probe_pmd(const char *name)
{
	static const struct pmd *const pmds[] = { &af_packet_pmd, &memif_pmd, &null_pmd, &ring_pmd,
						  &tap_pmd };
	const size_t skip = strlen("net_"); /* Or its old spelling, "eth_". */

	if (strncasecmp(name, "net_", skip) != 0 && strncasecmp(name, "eth_", skip) != 0)
		return &generic_pmd;
	for (size_t i = 0; i < RTE_DIM(pmds); i++) {
		const char *kind = pmds[i]->driver + skip;

		if (strncasecmp(name + skip, kind, strlen(kind)) == 0)
			return pmds[i];
	}
	return &generic_pmd;
}

static struct rte_device *device_of(uint16_t id)
{
	struct rte_eth_dev_info info;

	if (!rte_eth_dev_is_valid_port(id) || rte_eth_dev_info_get(id, &info))
		return NULL;
	return info.device;
}

/* The port of that name, or the first port of the device of that name. */
static bool find(const char *name, uint16_t *id)
{
	if (!eal_is_running())
		return false;
	if (rte_eth_dev_get_port_by_name(name, id) == 0)
		return true;
	for (*id = 0; *id < RTE_MAX_ETHPORTS; (*id)++) {
		const struct rte_device *device = device_of(*id);

		if (device && strcmp(rte_dev_name(device), name) == 0)
			return true;
	}
	return false;
}

static int no_such_port(const char *name)
{
	static const char *const usual[] = { "host", "net_memif", "net_tap", "net_null", NULL };
	struct phrase hint = name_hint(word_of(name), "", usual);

	for (int i = 1; usual[i]; i++)
		if (word_is(word_of(name), usual[i] + strlen("net_")))
			hint = name_hint(word_of(usual[i]), "", usual);
	return fail(ENODEV,
		    "there is no kernel interface, DPDK port or DPDK driver for '%s'; name "
		    "an interface as 'ip link' spells it, a PCI address such as 3b:00.0, or a vdev "
		    "such as net_tap0%s",
		    name, hint.text);
}

/* What follows the driver's name tells one port from another, and keeps its case. */
static void lower_driver(char *name)
{
	const char *driver = probe_pmd(name)->driver;

	for (size_t i = 0; driver && driver[i]; i++)
		name[i] = (char)tolower((unsigned char)name[i]);
}

/* Rewrite the name as DPDK knows it, and return its bus. Interface must outlive args. */
static const char *resolve(struct devargs *args, const char *interface)
{
	struct rte_pci_addr address;

	if (rte_pci_addr_parse(args->name, &address) == 0) {
		rte_pci_device_name(&address, args->name, sizeof(args->name));
		return "pci";
	}
	if (strlen(interface) < IFNAMSIZ && if_nametoindex(interface)) {
		snprintf(args->name, sizeof(args->name), "net_af_packet_%.*s", IFNAMSIZ, interface);
		devargs_default(args, "iface", interface);
	}
	lower_driver(args->name);
	return "vdev";
}

/* What can be checked without EAL, so that a slip does not start it. */
static int prepare(struct devargs *args, const char *bus, bool *physical)
{
	const struct pmd *pmd = probe_pmd(args->name);

	if (strcmp(bus, "pci") == 0)
		return pci_check(args->name, physical);
	if (!strchr(args->name, '_') || strpbrk(args->name, ":=/"))
		return no_such_port(args->name);
	return pmd->prepare ? pmd->prepare(args) : 0;
}

static int refused(const char *name, const char *bus, int error)
{
	if (error == -EFAULT) /* No bus could parse the name. */
		return no_such_port(name);
	if (strcmp(bus, "pci") != 0)
		return fail(error == -ENOMEM ? ENOMEM : EINVAL,
			    "cannot make the port %s (%s); check its arguments", name,
			    eal_log_cause(EINVAL));
	return fail(error == -EBUSY ? EBUSY : ENODEV,
		    "DPDK cannot drive the PCI device %s (%s); it must be a NIC that nothing else "
		    "uses, and may need hugepages and root",
		    name, eal_log_cause(-error));
}

static int plug(const struct devargs *args, const char *bus, uint16_t *id)
{
	const struct pmd *pmd = probe_pmd(args->name);
	char text[DEVARGS_MAX_TEXT];
	int error = devargs_format(args, text);

	if (error)
		return error;
	eal_log_forget();
	error = pmd->make ? pmd->make(args, text) : rte_eal_hotplug_add(bus, args->name, text);
	if (error)
		return refused(args->name, bus, error);
	if (find(args->name, id))
		return 0;
	rte_eal_hotplug_remove(bus, args->name);
	return fail(ENODEV, "the device %s is not an Ethernet port", args->name);
}

/* This key is ours, so no driver sees how it is written. */
static int take_mtu(struct devargs *args, uint32_t *mtu)
{
	const char *text = devargs_get(args, "mtu", NULL);
	unsigned int count = args->count;
	uint64_t value = 0;

	if (!text)
		return 0;
	if (read_size(word_of(text), &value) != WHOLE_OK || value < MIN_LINK_MTU ||
	    value > MAX_LINK_MTU)
		return fail(EINVAL, "the port %s needs mtu to be a number from %u to %u, not '%s'",
			    args->name, MIN_LINK_MTU, MAX_LINK_MTU, text);
	devargs_remove(args, "mtu");
	if (args->count + 1 != count)
		return fail(EINVAL, "the port %s has mtu more than once", args->name);
	*mtu = (uint32_t)value;
	return 0;
}

int probe_port(const char *text, const char *eal_args, struct probed *probed)
{
	bool physical = false;
	struct devargs args;
	const char *bus;
	int error = devargs_parse(&args, text);

	if (!error)
		error = take_mtu(&args, &probed->asked_mtu);
	if (error)
		return error;
	memcpy(probed->name, args.name, sizeof(probed->name));
	bus = find(args.name, &probed->id) ? "vdev" : resolve(&args, probed->name);
	if (!find(args.name, &probed->id))
		error = prepare(&args, bus, &physical);
	if (!error)
		error = eal_start(eal_args, physical);
	if (error)
		return error;
	/* The EAL arguments may have made the port just now. */
	probed->existed = find(args.name, &probed->id);
	return probed->existed ? 0 : plug(&args, bus, &probed->id);
}

void probe_undo(uint16_t id)
{
	struct rte_device *device = device_of(id);

	rte_eth_dev_close(id);
	for (id = 0; id < RTE_MAX_ETHPORTS; id++) {
		struct rte_eth_dev_owner owner;

		/* Another port of the same device is in use. */
		if (device_of(id) == device && !rte_eth_dev_owner_get(id, &owner) && owner.id)
			return;
	}
	if (device)
		rte_dev_remove(device);
}
