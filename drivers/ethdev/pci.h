/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says of a PCI device, before DPDK is let near it. */
#ifndef DPV_ETHDEV_PCI_H
#define DPV_ETHDEV_PCI_H

#include <stdbool.h>

const char *pci_sysfs_folder(void);

/*
 * Check that DPDK can drive the device at a full address, and learn whether it needs physical
 * addresses, for want of an IOMMU. Returns 0 or fail().
 */
int pci_check(const char *address, bool *physical);

#endif
