/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/fds.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int next_match(DIR *folder, bool (*match)(int fd, const void *arg), const void *arg)
{
	const struct dirent *entry;

	while ((entry = readdir(folder))) {
		int fd = atoi(entry->d_name);

		if (entry->d_name[0] != '.' && match(fd, arg))
			return fd;
	}
	return -1;
}

int fds_find(bool (*match)(int fd, const void *arg), const void *arg)
{
	DIR *folder = opendir("/proc/self/fd");
	int fd;

	if (!folder)
		return -1;
	fd = next_match(folder, match, arg);
	closedir(folder);
	return fd;
}

int fds_apply(bool (*match)(int fd, const void *arg), const void *arg, void (*act)(int fd))
{
	DIR *folder = opendir("/proc/self/fd");
	int fd, count = 0;

	if (!folder)
		return 0;
	for (; (fd = next_match(folder, match, arg)) >= 0; count++)
		act(fd);
	closedir(folder);
	return count;
}

bool fd_is_named(int fd, const char *prefix)
{
	char path[32], name[64] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, name, sizeof(name) - 1) > 0 &&
	       strncmp(name, prefix, strlen(prefix)) == 0;
}

int fd_socket_option(int fd, int level, int name)
{
	int value;
	socklen_t len = sizeof(value);

	return getsockopt(fd, level, name, &value, &len) == 0 ? value : -1;
}

void fd_close_on_exec(int fd)
{
	fcntl(fd, F_SETFD, FD_CLOEXEC);
}

bool fd_closes_on_exec(int fd)
{
	return fcntl(fd, F_GETFD) == FD_CLOEXEC;
}
