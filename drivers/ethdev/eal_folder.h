/* SPDX-License-Identifier: BSD-3-Clause */
/* EAL's runtime folder, dpverbs-PID, where dpdk-telemetry.py looks for this process. */
#ifndef DPV_ETHDEV_EAL_FOLDER_H
#define DPV_ETHDEV_EAL_FOLDER_H

/*
 * Make a folder under a draft name, and remove those of dead processes. Returns the file prefix
 * to start EAL with, or NULL if it could not put sockets there.
 */
const char *eal_folder_make(void);

/* Once EAL has made its sockets, give the folder its name, and have exit() remove it. */
void eal_folder_publish(void);

/* Remove the folder now, if this process made one. */
void eal_folder_remove(void);

#endif
