/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the descriptors that a driver opened and has no call to hand out. */
#ifndef DPV_ETHDEV_FDS_H
#define DPV_ETHDEV_FDS_H

#include <stdbool.h>

/* Offer each open descriptor to match(). Returns the first that it accepts, or -1. */
int fds_find(bool (*match)(int fd, const void *arg), const void *arg);

/* Call act() on each descriptor that match() accepts, and return how many there were. */
int fds_apply(bool (*match)(int fd, const void *arg), const void *arg, void (*act)(int fd));

/* Whether /proc names the descriptor's file with this prefix. */
bool fd_is_named(int fd, const char *prefix);

/* An integer socket option, or -1. */
int fd_socket_option(int fd, int level, int name);

/* Drivers leave their descriptors open across exec(), where a child would keep the port alive. */
void fd_close_on_exec(int fd);
bool fd_closes_on_exec(int fd);

#endif
