/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/pci.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "util/error.h"

const char *pci_sysfs_folder(void)
{
	const char *override = getenv("SYSFS_PCI_DEVICES"); /* DPDK heeds it too. */

	return override ? override : "/sys/bus/pci/devices";
}

/* Read the last part of where one of the device's links leads, if it has that link. */
static bool read_link(const char *address, const char *name, char last[NAME_MAX])
{
	char path[PATH_MAX], target[PATH_MAX] = "";

	snprintf(path, sizeof(path), "%s/%s/%s", pci_sysfs_folder(), address, name);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return false;
	snprintf(last, NAME_MAX, "%s", basename(target));
	return true;
}

static bool serves_dpdk(const char *driver)
{
	/* The last three share their device with the kernel. */
	static const char *const drivers[] = { "vfio-pci",  "uio_pci_generic", "igb_uio",
					       "mlx4_core", "mlx5_core",       "mana" };

	for (size_t i = 0; i < RTE_DIM(drivers); i++)
		if (strcmp(driver, drivers[i]) == 0)
			return true;
	return false;
}

static int check_vfio_group(const char *address, bool *physical)
{
	char group[NAME_MAX], node[PATH_MAX];

	if (!read_link(address, "iommu_group", group))
		return 0;
	snprintf(node, sizeof(node), "/dev/vfio/noiommu-%s", group);
	*physical = access(node, F_OK) == 0;
	if (!*physical)
		snprintf(node, sizeof(node), "/dev/vfio/%s", group);
	if (access(node, R_OK | W_OK) && errno == EACCES)
		return fail(EPERM,
			    "the PCI device %s needs access to %s; run as root, or give "
			    "that file to this user",
			    address, node);
	return 0;
}

int pci_check(const char *address, bool *physical)
{
	char path[PATH_MAX], driver[NAME_MAX] = "no driver";

	snprintf(path, sizeof(path), "%s/%s", pci_sysfs_folder(), address);
	if (access(path, F_OK))
		return fail(ENODEV,
			    "there is no PCI device %s; 'dpdk-devbind.py --status' lists "
			    "them",
			    address);
	read_link(address, "driver", driver);
	if (!serves_dpdk(driver))
		return fail(ENODEV,
			    "the PCI device %s is bound to %s, not vfio-pci; run "
			    "'dpdk-devbind.py --bind=vfio-pci %s', or name its kernel interface",
			    address, driver, address);
	*physical = strstr(driver, "uio") != NULL;
	return strcmp(driver, "vfio-pci") == 0 ? check_vfio_group(address, physical) : 0;
}
