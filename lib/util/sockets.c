/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/sockets.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The lock keeps a fork from falling between the making of a socket and the note of it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool *is_ours; /* By descriptor. */
static int room;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

static void close_in_child(void)
{
	for (int fd = 0; fd < room; fd++) {
		if (is_ours[fd])
			close(fd);
		is_ours[fd] = false;
	}
	drop_lock();
}

static void watch_forks(void)
{
	pthread_atfork(take_lock, drop_lock, close_in_child);
}

static bool make_room(int fd)
{
	bool *larger = realloc(is_ours, 2 * (size_t)(fd + 1) * sizeof(*is_ours));

	if (!larger)
		return false;
	is_ours = larger;
	while (room < 2 * (fd + 1))
		is_ours[room++] = false;
	return true;
}

/* Note the result of a call that was made under the lock, and drop that. */
static int note(int fd)
{
	if (fd < 0) {
		fd = -errno;
	} else if (fd < room || make_room(fd)) {
		is_ours[fd] = true;
	} else {
		close(fd);
		fd = -ENOMEM;
	}
	drop_lock();
	return fd;
}

int socket_new(int type)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	take_lock();
	return note(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int socket_accepted(int listener)
{
	take_lock();
	return note(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

void socket_close(int fd)
{
	if (fd < 0)
		return;
	take_lock();
	is_ours[fd] = false;
	close(fd);
	drop_lock();
}

static int give_up(int fd)
{
	int error = -errno;

	socket_close(fd);
	return error;
}

int socket_bound(int type, const struct name *name)
{
	int fd = socket_new(type);

	if (fd >= 0 && bind(fd, (const struct sockaddr *)&name->address, name->length))
		return give_up(fd);
	/* One that is only a name must not pile up what others send to it. */
	if (fd >= 0 && (type == SOCK_DGRAM ? shutdown(fd, SHUT_RD) : listen(fd, SOMAXCONN)))
		return give_up(fd);
	return fd;
}

int socket_connected(const struct name *name)
{
	int fd = socket_new(SOCK_SEQPACKET);

	if (fd >= 0 && connect(fd, (const struct sockaddr *)&name->address, name->length))
		return give_up(fd);
	return fd;
}

bool name_is_held(int probe, const struct name *name)
{
	return !connect(probe, (const struct sockaddr *)&name->address, name->length);
}

struct name name_of(const char *text)
{
	struct name name = { .address.sun_family = AF_UNIX };
	size_t length = strnlen(text, sizeof(name.address.sun_path) - 1);

	memcpy(name.address.sun_path + 1, text, length);
	name.length = offsetof(struct sockaddr_un, sun_path) + 1 + length;
	return name;
}

/* The number at a place among a file's first words, or else the fallback. */
static unsigned long number_in(const char *path, int place, unsigned long fallback)
{
	FILE *file = fopen(path, "re");
	unsigned long number = fallback;
	char line[64], *rest = line;

	if (!file)
		return fallback;
	if (fgets(line, sizeof(line), file))
		while (place-- >= 0)
			number = strtoul(rest, &rest, 10);
	fclose(file);
	return number;
}

/* A user namespace shows all users that it does not map as one, which may be ours too. */
static bool may_be_anyone(uid_t user)
{
	enum { NOBODY = 65534, MAPPED_COUNT = 2 };

	return user && user == number_in("/proc/sys/kernel/overflowuid", 0, NOBODY) &&
	       number_in("/proc/self/uid_map", MAPPED_COUNT, 0) != UINT32_MAX;
}

uid_t socket_peer(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return (uid_t)-1;
	/* The right to send a signal goes by the true users. Signal 0 only asks for it. */
	if (may_be_anyone(peer.uid) && (peer.pid <= 0 || kill(peer.pid, 0)))
		return (uid_t)-1;
	return peer.uid;
}

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

bool socket_send(int fd, const void *message, size_t size, int attached)
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { (void *)message, size };
	const struct msghdr whole = { .msg_iov = &part,
				      .msg_iovlen = 1,
				      .msg_control = &control,
				      .msg_controllen = attached < 0 ? 0 : sizeof(control) };

	control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
					   .cmsg_level = SOL_SOCKET,
					   .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), &attached, sizeof(attached));
	return sendmsg(fd, &whole, MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t socket_receive(int fd, void *message, size_t size, int *attached)
{
	union control control;
	struct iovec part = { message, size };
	/* With no room in the padding for a second descriptor, the kernel closes any more. */
	struct msghdr whole = { .msg_iov = &part,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t length = recvmsg(fd, &whole, MSG_CMSG_CLOEXEC);

	*attached = -1;
	if (length < 0)
		return -errno;
	if (whole.msg_controllen >= CMSG_LEN(sizeof(int)) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(attached, CMSG_DATA(&control.header), sizeof(*attached));
	return length;
}
