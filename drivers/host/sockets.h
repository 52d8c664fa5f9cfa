/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The host link's only registry is the kernel's table of abstract socket names. A name goes with
 * its process, however that ends. So that no forked child keeps one alive, a child closes them all.
 */
#ifndef DPV_HOST_SOCKETS_H
#define DPV_HOST_SOCKETS_H

#include <sys/socket.h>
#include <sys/un.h>

#include "host/realm.h"

struct name {
	struct sockaddr_un address;
	socklen_t length;
};

struct name name_in(const struct realm *realm, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* These return a descriptor that does not block, or a negative errno. */
int socket_new(int type);
int socket_bound(int type, const struct name *name);
int socket_connected(const struct name *name);
int socket_accepted(int listener);

/* Takes -1 too. */
void socket_close(int fd);

/* Whether a datagram socket has that name. The probe is another, and nothing is sent. */
bool name_is_held(int probe, const struct name *name);

/* The user at the other end, or (uid_t)-1. */
uid_t socket_peer(int fd);

/* Send a message with a descriptor. False if it did not go. */
bool socket_send(int fd, const void *message, size_t size, int attached);

/* Returns the message's size or a negative errno. *attached is its descriptor, or -1. */
ssize_t socket_receive(int fd, void *message, size_t size, int *attached);

#endif
