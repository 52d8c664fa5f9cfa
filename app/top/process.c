/* SPDX-License-Identifier: BSD-3-Clause */
#include "top/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/failure.h"

#define SOCKET_PREFIX "@dpverbs-monitor/"

enum { PATIENCE_MS = 3000, MAX_ANSWER = 1 << 28 };

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

/* Returns 0, also if we are in it already, or -1 with errno. */
static int enter(pid_t pid, const char *kind)
{
	struct stat ours, theirs;
	char path[64];
	int fd, result;

	snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
	if (stat(path, &ours))
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	result = !fstat(fd, &theirs) && theirs.st_ino == ours.st_ino ? 0 : setns(fd, 0);
	close(fd);
	return result;
}

int process_approach(pid_t pid)
{
	if (!enter(pid, "net") || (errno == EPERM && !enter(pid, "user") && !enter(pid, "net")))
		return 0;
	if (errno == ENOENT)
		return fail("there is no process %d", pid);
	return fail("cannot look into process %d, which may need root: %m", pid);
}

/* A line of /proc/net/unix. Only a listener has that flag. */
static const char *monitor_name(char *line)
{
	char *name = strstr(line, " " SOCKET_PREFIX);

	if (!name || !strstr(line, " 00010000 "))
		return NULL;
	name[strcspn(name, "\n")] = '\0';
	return name + strlen(" @");
}

static int connect_to(const char *name, struct ucred *owner)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strnlen(name, sizeof(address.sun_path) - 1);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*owner);

	if (fd < 0)
		return -1;
	memcpy(address.sun_path + 1, name, length);
	if (!connect(fd, (struct sockaddr *)&address,
		     offsetof(struct sockaddr_un, sun_path) + 1 + length) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, owner, &size))
		return fd;
	close(fd);
	return -1;
}

static int consider(struct processes *processes, const char *name, pid_t pid)
{
	struct ucred owner;
	struct process *larger;
	int fd = connect_to(name, &owner);

	/* It may just have ended. */
	if (fd < 0)
		return errno == EMFILE ? fail_errno("connect to another process") : 0;
	if (pid ? owner.pid != pid : !owner.pid || (geteuid() && owner.uid != geteuid())) {
		close(fd);
		return 0;
	}
	larger = reallocarray(processes->each, processes->count + 1, sizeof(*larger));
	if (!larger) {
		close(fd);
		return fail_errno("list the processes");
	}
	processes->each = larger;
	larger[processes->count++] = (struct process){ .pid = owner.pid, .fd = fd };
	return 0;
}

static int compare_pids(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

int processes_find(struct processes *processes, pid_t pid)
{
	FILE *sockets = fopen("/proc/self/net/unix", "re");
	char line[512];
	int error = 0;

	*processes = (struct processes){ 0 };
	if (!sockets)
		return fail_errno("read /proc/self/net/unix");
	while (!error && fgets(line, sizeof(line), sockets)) {
		const char *name = monitor_name(line);

		if (name)
			error = consider(processes, name, pid);
	}
	fclose(sockets);
	if (error)
		processes_close(processes);
	else if (processes->count)
		qsort(processes->each, processes->count, sizeof(struct process), compare_pids);
	return error;
}

void processes_close(struct processes *processes)
{
	for (size_t i = 0; i < processes->count; i++)
		close(processes->each[i].fd);
	free(processes->each);
	*processes = (struct processes){ 0 };
}

static bool send_request(int fd, const char *request, int file)
{
	union control control = { .bytes = { 0 } };
	struct iovec part = { (void *)request, strlen(request) };
	const struct msghdr whole = { .msg_iov = &part,
				      .msg_iovlen = 1,
				      .msg_control = &control,
				      .msg_controllen = file < 0 ? 0 : sizeof(control) };

	control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(file)),
					   .cmsg_level = SOL_SOCKET,
					   .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), &file, sizeof(file));
	return sendmsg(fd, &whole, MSG_NOSIGNAL) >= 0;
}

static bool await_answer(int fd)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	int ready;

	do
		ready = poll(&readable, 1, PATIENCE_MS);
	while (ready < 0 && errno == EINTR);
	return ready > 0;
}

/* Returns the file that it brings, or -1. Its text goes to the refusal. */
static int receive_answer(struct process *process)
{
	union control control;
	struct iovec part = { process->refusal, sizeof(process->refusal) - 1 };
	struct msghdr whole = { .msg_iov = &part,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t length = recvmsg(process->fd, &whole, MSG_CMSG_CLOEXEC);
	int file = -1;

	if (length <= 0)
		return -1;
	process->refusal[length] = '\0';
	if (whole.msg_controllen >= CMSG_LEN(sizeof(int)) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&file, CMSG_DATA(&control.header), sizeof(file));
	return file;
}

/* Root may be reading what any user wrote, on a terminal. */
static char *disarm(char *text)
{
	for (char *c = text; *c; c++)
		if ((*c < ' ' || *c > '~') && *c != '\t' && *c != '\n')
			*c = '?';
	return text;
}

/* Only a memfd has seals, and only a memfd is sure not to block. */
static char *read_answer(int file)
{
	struct stat status;
	char *text;

	if (fcntl(file, F_GET_SEALS) < 0 || fstat(file, &status) || status.st_size > MAX_ANSWER)
		return NULL;
	text = calloc(1, status.st_size + 1);
	if (text && pread(file, text, status.st_size, 0) == status.st_size)
		return disarm(text);
	free(text);
	return NULL;
}

static char *refuse(struct process *process, const char *why)
{
	snprintf(process->refusal, sizeof(process->refusal), "%s", why);
	return NULL;
}

char *process_ask(struct process *process, const char *request, int file)
{
	char *text;

	refuse(process, "it has ended, or it answers only to root");
	if (!send_request(process->fd, request, file))
		return NULL;
	if (!await_answer(process->fd))
		return refuse(
			process,
			"it does not answer: is it stopped, in a debugger, or out of descriptors?");
	file = receive_answer(process);
	disarm(process->refusal);
	if (file < 0)
		return NULL;
	text = read_answer(file);
	close(file);
	return text ? text : refuse(process, "its answer cannot be read");
}

int process_fail(const struct process *process)
{
	return fail("process %d: %s", process->pid, process->refusal);
}
