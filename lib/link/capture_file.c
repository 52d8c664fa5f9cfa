/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/log.h"

static LIST_HEAD(, capture_file) open_files;
static pthread_mutex_t open_files_lock = PTHREAD_MUTEX_INITIALIZER;

static int write_all(int fd, const uint8_t *bytes, const uint8_t *end)
{
	while (bytes < end) {
		ssize_t written = write(fd, bytes, end - bytes);

		if (written >= 0)
			bytes += written;
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

/* A pipe with no reader, or a limit on file size, must not kill the application. */
static int write_without_signals(int fd, const uint8_t *bytes, const uint8_t *end)
{
	sigset_t fatal, saved;
	int error;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &saved);
	error = write_all(fd, bytes, end);
	if (error == EPIPE || error == EFBIG)
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return error;
}

static void flush(struct capture_file *file)
{
	if (file->end > file->buffer && !file->error) {
		file->error = write_without_signals(file->fd, file->buffer, file->end);
		if (file->error)
			log_line(LEVEL_ERROR, "the capture stops here: cannot write %s: %s",
				 file->path, strerror(file->error));
	}
	file->end = file->buffer;
}

/* The holder may be the very thread whose signal handler calls exit(). */
static bool lock_at_exit(pthread_mutex_t *lock)
{
	const struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + SEC);

	return !pthread_mutex_timedlock(lock, &deadline);
}

/* Many programs exit without closing their device. */
static __attribute__((destructor)) void flush_all(void)
{
	struct capture_file *file;

	if (!lock_at_exit(&open_files_lock))
		return;
	LIST_FOREACH(file, &open_files, entry) {
		if (file->owner != getpid() || !lock_at_exit(&file->lock))
			continue;
		flush(file);
		pthread_mutex_unlock(&file->lock);
	}
	pthread_mutex_unlock(&open_files_lock);
}

uint64_t capture_file_begin(struct capture_file *file)
{
	pthread_mutex_lock(&file->lock);
	if (file->end - file->buffer > BURST_BYTES)
		flush(file);
	return clock_read(CLOCK_REALTIME);
}

void capture_file_flush(struct capture_file *file)
{
	pthread_mutex_lock(&file->lock);
	flush(file);
	pthread_mutex_unlock(&file->lock);
}

/* The open file of this process that fd is too, or NULL. The list must be locked. */
static const struct capture_file *twin_of(int fd)
{
	const struct capture_file *file;
	struct stat ours, theirs;

	if (fstat(fd, &ours) || !S_ISREG(ours.st_mode))
		return NULL;
	LIST_FOREACH(file, &open_files, entry)
		if (file->owner == getpid() && !fstat(file->fd, &theirs) &&
		    theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino)
			return file;
	return NULL;
}

/*
 * The lock is of the kind that a forked child does not inherit. That kind does not keep out our own
 * process, and goes when that closes any descriptor of the file. Returns 0 or fail().
 */
static int claim(struct capture_file *file)
{
	const struct capture_file *twin = twin_of(file->fd);
	const char *path = file->path;
	struct stat status;
	int fd = file->fd;

	if (twin) {
		close(fd);
		file->fd = -1;
		fcntl(twin->fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK });
		return fail(EBUSY, "another device of this process writes the capture file %s",
			    path);
	}
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return 0;
	if (lockf(fd, F_TLOCK, 0) && (errno == EAGAIN || errno == EACCES))
		return fail(EBUSY,
			    "another process writes the capture file %s: put %%p in its name",
			    path);
	if (ftruncate(fd, 0))
		return fail(errno, "cannot empty the capture file %s: %s", path, strerror(errno));
	return 0;
}

static void name_file(char *path, size_t size, const char *pattern)
{
	const char *mark = strstr(pattern, "%p");

	if (mark)
		snprintf(path, size, "%.*s%d%s", (int)(mark - pattern), pattern, getpid(),
			 mark + 2);
	else
		snprintf(path, size, "%s", pattern);
}

static int begin_file(struct capture_file *file, const struct link_info *info)
{
	int error;

	if (file->fd < 0)
		file->fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (file->fd < 0)
		return fail(errno, "cannot create the capture file %s: %s", file->path,
			    strerror(errno));
	pthread_mutex_init(&file->lock, NULL);
	file->owner = getpid();
	file->end = pcapng_put_header(file->buffer, info);
	pthread_mutex_lock(&open_files_lock);
	error = claim(file);
	if (!error)
		LIST_INSERT_HEAD(&open_files, file, entry);
	pthread_mutex_unlock(&open_files_lock);
	if (!error)
		capture_file_flush(file);
	return error;
}

struct capture_file *capture_file_open(const char *pattern, int fd, const struct link_info *info)
{
	size_t path_size = strlen(pattern) + sizeof("2147483647");
	struct capture_file *file = calloc(1, sizeof(*file) + path_size);
	int error;

	if (file) {
		name_file(file->path, path_size, pattern);
		file->fd = fd;
		error = begin_file(file, info);
		if (!error)
			return file;
		fd = file->fd;
	} else {
		error = fail(ENOMEM, "no memory to capture the port %s", info->name);
	}
	if (fd >= 0)
		close(fd);
	free(file);
	errno = -error;
	return NULL;
}

int capture_file_close(struct capture_file *file)
{
	int result = 0;

	pthread_mutex_lock(&open_files_lock);
	LIST_REMOVE(file, entry);
	pthread_mutex_unlock(&open_files_lock);
	flush(file);
	if (close(file->fd) && !file->error)
		file->error = errno;
	if (file->error)
		result = fail(EIO, "the capture file %s is incomplete: %s", file->path,
			      strerror(file->error));
	free(file);
	return result;
}
