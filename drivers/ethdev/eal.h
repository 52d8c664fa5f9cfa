/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting EAL as a guest in the application's process. Callers hold the lock in open.c. */
#ifndef DPV_ETHDEV_EAL_H
#define DPV_ETHDEV_EAL_H

#include <stdbool.h>

bool eal_is_running(void);

/*
 * Start EAL with further arguments (or NULL), unless it is running. Physical: its memory must suit
 * a NIC with no IOMMU. Returns 0 or fail().
 */
int eal_start(const char *extra, bool physical);

/* Whether this is a forked child, whose EAL memory is still its parent's and must be left alone. */
bool eal_is_inherited(void);

#endif
