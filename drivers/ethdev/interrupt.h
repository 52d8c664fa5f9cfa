/* SPDX-License-Identifier: BSD-3-Clause */
/* Callbacks on EAL's interrupt thread, by plain descriptor. */
#ifndef DPV_ETHDEV_INTERRUPT_H
#define DPV_ETHDEV_INTERRUPT_H

#include <stdbool.h>

/* Run callback whenever fd is readable, after any earlier ones. Returns 0 or a negative errno. */
int interrupt_watch(int fd, void (*callback)(void *unused));

/* Whether EAL has a callback for this descriptor number. */
bool interrupt_is_watched(int fd);

#endif
