/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK unlinks its sockets at any exit(), even a forked child's. Renaming the folder puts them out
 * of its reach. A process holds a lock on its folder, so one that is unlocked is litter.
 */
#include "ethdev/eal_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/log.h"

#define PREFIX      "dpverbs-"
#define SOCKET      "dpdk_telemetry.v2"
#define OLD_SOCKET  "telemetry"
#define FOLDER_ROOM (sizeof(((struct sockaddr_un *)0)->sun_path) - sizeof(SOCKET))

enum { ATTEMPTS = 3 };

static char parent[FOLDER_ROOM], path[FOLDER_ROOM];
static int folder = -1;
static pid_t maker;

/* The rule that EAL and dpdk-telemetry.py share. */
static const char *runtime_root(void)
{
	const char *root = getenv("RUNTIME_DIRECTORY");

	if (!root)
		root = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return root ? root : "/tmp";
}

static int open_folder(int within, const char *name)
{
	return openat(within, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_folder(int fd, int within, const char *name)
{
	unlinkat(fd, SOCKET, 0);
	unlinkat(fd, OLD_SOCKET, 0);
	unlinkat(within, name, AT_REMOVEDIR);
}

static bool is_published(const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;
	name += strlen(PREFIX);
	return *name && !name[strspn(name, "0123456789")];
}

static void sweep(void)
{
	DIR *all = opendir(parent);
	const struct dirent *entry;

	if (!all)
		return;
	while ((entry = readdir(all))) {
		int fd = is_published(entry->d_name) ? open_folder(dirfd(all), entry->d_name) : -1;

		if (fd < 0)
			continue;
		if (flock(fd, LOCK_EX | LOCK_NB) == 0)
			remove_folder(fd, dirfd(all), entry->d_name);
		close(fd);
	}
	closedir(all);
}

/* Returns 0 or an errno. */
static int make_draft(void)
{
	struct stat status;

	if (snprintf(path, sizeof(path), "%s/" PREFIX "%d.XXXXXX", parent, getpid()) >=
	    (int)sizeof(path))
		return ENAMETOOLONG;
	if ((mkdir(parent, 0700) && errno != EEXIST) || lstat(parent, &status))
		return errno;
	/* In /tmp, another user may have got there first. */
	if (status.st_uid != geteuid() && status.st_uid != 0)
		return EACCES;
	return mkdtemp(path) ? 0 : errno;
}

const char *eal_folder_make(void)
{
	int error = ENOENT;

	snprintf(parent, sizeof(parent), "%s/dpdk", runtime_root());
	/* A process that exits takes the parent with it, if that is empty. */
	for (int i = 0; i < ATTEMPTS && error == ENOENT; i++)
		error = make_draft();
	if (error) {
		log_line(LEVEL_INFO,
			 "no telemetry: cannot make a folder in %s (%s); name another place in "
			 "RUNTIME_DIRECTORY",
			 parent, strerror(error));
		return NULL;
	}
	maker = getpid();
	folder = open_folder(AT_FDCWD, path);
	flock(folder, LOCK_EX);
	sweep();
	return strrchr(path, '/') + 1;
}

void eal_folder_publish(void)
{
	char name[sizeof(path)];

	if (maker != getpid())
		return;
	memcpy(name, path, sizeof(name));
	*strrchr(name, '.') = '\0';
	/* A process of another PID namespace may have the name. The draft then has to do. */
	if (rename(path, name) == 0)
		memcpy(path, name, sizeof(path));
	atexit(eal_folder_remove);
}

void eal_folder_remove(void)
{
	if (maker != getpid())
		return;
	remove_folder(folder, AT_FDCWD, path);
	rmdir(parent);
	close(folder);
	maker = 0;
}
