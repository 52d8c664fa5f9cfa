/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sockets with abstract names. A name goes with its process, however that ends. So that no forked
 * child keeps one alive, a child closes them all.
 */
#ifndef DPV_UTIL_SOCKETS_H
#define DPV_UTIL_SOCKETS_H

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

struct name {
	struct sockaddr_un address;
	socklen_t length;
};

struct name name_of(const char *text);

/* These return a descriptor that does not block, or a negative errno. */
int socket_new(int type);
int socket_bound(int type, const struct name *name);
int socket_connected(const struct name *name);
int socket_accepted(int listener);

/* Takes -1 too. */
void socket_close(int fd);

/* Whether a datagram socket has that name. The probe is another, and nothing is sent. */
bool name_is_held(int probe, const struct name *name);

/* The user at the other end, or (uid_t)-1 if that cannot be told. */
uid_t socket_peer(int fd);

/* Send a message with a descriptor, or with -1 none. False if it did not go. */
bool socket_send(int fd, const void *message, size_t size, int attached);

/* Returns the message's size or a negative errno. *attached is its descriptor, or -1. */
ssize_t socket_receive(int fd, void *message, size_t size, int *attached);

#endif
