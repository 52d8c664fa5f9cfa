/* SPDX-License-Identifier: BSD-3-Clause */
#include "process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <dpvtext/word.h>

enum { MAX_COUNTERS = 128, FAREWELL_SECONDS = 2 };

struct process process;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t acked = PTHREAD_COND_INITIALIZER;
static _Thread_local unsigned int lock_depth;

static int exiting_fd = -1;
static sem_t has_left;

int process_lock(void)
{
	int state = cancel_disable();

	if (!lock_depth++)
		pthread_mutex_lock(&lock);
	return state;
}

void process_unlock(const int *cancel_state)
{
	if (!--lock_depth)
		pthread_mutex_unlock(&lock);
	cancel_restore(cancel_state);
}

void process_ack(unacked_t *unacked, unsigned int count)
{
	*unacked -= count;
	pthread_cond_broadcast(&acked);
}

void process_await_acks(const unacked_t *unacked)
{
	while (*unacked > 0)
		pthread_cond_wait(&acked, &lock);
}

static bool log_level_is(const char *name)
{
	const char *level = getenv("DPV_LOG");

	return level && word_is(word_of(level), name);
}

static int print_failure(bool is_wanted, const char *level)
{
	int saved_errno = errno;

	if (is_wanted)
		fprintf(stderr, "dpverbs: %s: %s\n", level, dpv_last_error());
	return errno = saved_errno;
}

int log_failure(void)
{
	return print_failure(log_level_is("info") || log_level_is("debug"), "info");
}

int warn_of_failure(void)
{
	return print_failure(!log_level_is("off") && !log_level_is("error"), "warning");
}

/* In one write, since other processes append to the same file. */
static void save_counters(const char *path)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_counters(process.device, counters, MAX_COUNTERS);
	char buffer[MAX_COUNTERS * 64];
	FILE *file = fopen(path, "ae");

	if (file) {
		setvbuf(file, buffer, _IOFBF, sizeof(buffer));
		fprintf(file, "{\"pid\":%d,\"counters\":{", getpid());
		for (int i = 0; i < count && i < MAX_COUNTERS; i++)
			fprintf(file, "%s\"%s\":%" PRIu64, i ? "," : "", counters[i].name,
				counters[i].value);
		fputs("}}\n", file);
	}
	if (!file || fclose(file)) {
		dpv_set_error(errno, "cannot write the counters to %s: %m", path);
		warn_of_failure();
	}
}

/* What a kernel would do for a process that has gone. */
static void leave(void)
{
	const char *path = getenv("DPV_COUNTERS");

	cm_hang_up();
	if (path && *path)
		save_counters(path);
	sem_post(&has_left);
}

static void *hand_out_events(void *unused)
{
	struct pollfd fds[] = { { .fd = dpv_async_fd(process.device), .events = POLLIN },
				{ .fd = dpv_cm_channel_fd(process.cm_channel), .events = POLLIN },
				{ .fd = exiting_fd, .events = POLLIN } };

	while (poll(fds, ARRAY_SIZE(fds), -1) >= 0 || errno == EINTR) {
		LOCKED;

		if (fds[0].revents)
			async_dispatch();
		if (fds[1].revents)
			cm_dispatch();
		if (fds[2].revents) {
			leave();
			fds[2].fd = -1;
		}
		/* The program has closed descriptors that are not its own. */
		if ((fds[0].revents | fds[1].revents) & POLLNVAL)
			break;
	}
	return unused;
}

/* Not on this thread, whose exit() may come from a signal handler in the midst of a verb. */
static __attribute__((destructor)) void take_leave(void)
{
	struct timespec deadline;

	if (!process.device || eventfd_write(exiting_fd, 1))
		return;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += FAREWELL_SECONDS;
	while (sem_clockwait(&has_left, CLOCK_MONOTONIC, &deadline) && errno == EINTR)
		;
}

static void forget_parent(void)
{
	process = (struct process){ .generation = process.generation + 1 };
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	acked = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	if (exiting_fd >= 0)
		close(exiting_fd);
	exiting_fd = -1;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_parent);
}

static int start_thread(void)
{
	pthread_t thread;

	if (exiting_fd < 0)
		exiting_fd = eventfd(0, EFD_CLOEXEC);
	if (exiting_fd < 0)
		return fail(errno, "cannot make a descriptor: %m");
	sem_init(&has_left, false, 0);
	if (thread_start(&thread, "dpv-events", hand_out_events, NULL))
		return -errno;
	pthread_detach(thread);
	return 0;
}

static int equip(void)
{
	dpv_query_device(process.device, &process.limits);
	if (process.limits.progress == DPV_PROGRESS_CALLER)
		return fail(EINVAL, "a verbs program may wait without calling us, so it needs the "
				    "progress mode auto or dedicated");
	process.cm_channel = dpv_cm_create_channel(process.device);
	return process.cm_channel ? start_thread() : -errno;
}

int process_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int error;

	if (process.device)
		return 0;
	pthread_once(&once, watch_forks);
	process.device = dpv_open_device(NULL);
	if (process.device && !equip())
		return 0;
	error = fail(errno, "cannot open " DEVICE_NAME ": %s", dpv_last_error());
	print_failure(!log_level_is("off"), "error");
	if (process.cm_channel)
		dpv_cm_destroy_channel(process.cm_channel);
	if (process.device)
		dpv_close_device(process.device);
	process = (struct process){ .generation = process.generation };
	errno = -error;
	return error;
}
