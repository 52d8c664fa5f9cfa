/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says of a PCI device, before DPDK is let near it. */
#ifndef DPV_ETHDEV_PCI_H
#define DPV_ETHDEV_PCI_H

const char *pci_sysfs_folder(void);

/* Check that DPDK can drive the device at a full address. Returns 0 or fail(). */
int pci_check(const char *address);

#endif
