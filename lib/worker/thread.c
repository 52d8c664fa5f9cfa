/* SPDX-License-Identifier: BSD-3-Clause */
/* The worker's own thread: a dedicated poller, or the stand-in for an application that is away. */
#include <errno.h>
#include <numa.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <rte_common.h>

#include "util/error.h"
#include "util/thread.h"
#include "worker/internal.h"

/* Between looks at a polling application. It may stop just after one, so two must fit in 1 ms. */
#define MIN_WATCH (20 * USEC)
#define MAX_WATCH (450 * USEC)
/* How long to keep polling after the last work, since more tends to follow. */
#define LINGER (100 * USEC)
/* The longest sleep on a link that cannot wake us. */
#define MAX_NAP (900 * USEC)

/* Nearly free on a core of its own, and it keeps a shared one usable. */
enum { IDLE_STEPS_PER_YIELD = 64 };

static bool stopping(const struct worker *worker)
{
	return atomic_load_explicit(&worker->stopping, memory_order_relaxed);
}

static void *run_dedicated(void *arg)
{
	struct worker *worker = arg;
	unsigned int idle_steps = 0;

	while (!stopping(worker)) {
		if (!role_try(worker)) {
			sched_yield();
			continue;
		}
		do
			idle_steps = worker_step(worker) ? 0 : idle_steps + 1;
		while (idle_steps < IDLE_STEPS_PER_YIELD && !stopping(worker) &&
		       !atomic_load_explicit(&worker->lock_waiters, memory_order_relaxed));
		role_release(worker);
		if (idle_steps >= IDLE_STEPS_PER_YIELD) {
			idle_steps = 0;
			sched_yield();
		}
	}
	return NULL;
}

/* Naps grow with the idle time, so a short pause in traffic costs only a short delay. */
static uint64_t sleep_time(const struct worker *worker, uint64_t idle)
{
	uint64_t deadline = worker_next_deadline(worker);
	uint64_t time = deadline == NEVER ? NEVER : deadline - RTE_MIN(deadline, worker->now);
	uint64_t nap = RTE_MIN(idle / 4, MAX_NAP);

	return worker->link->info.wait_fd == LINK_POLL_ONLY ? RTE_MIN(time, nap) : time;
}

/* Called with the role, which it gives up. */
static void sleep_until_needed(struct worker *worker, uint64_t idle)
{
	struct pollfd fds[] = { { .fd = worker->wake_fd, .events = POLLIN },
				{ .fd = worker->link->info.wait_fd, .events = POLLIN } };
	uint64_t time = sleep_time(worker, idle);
	struct timespec timeout = clock_timespec(time);
	eventfd_t ignored;

	worker->asleep = true;
	role_release(worker);
	if (!atomic_load(&worker->doorbells) &&
	    ppoll(fds, RTE_DIM(fds), time == NEVER ? NULL : &timeout, NULL) > 0) {
		if (fds[0].revents)
			eventfd_read(worker->wake_fd, &ignored);
		/* A descriptor in error is always ready, and must not make us spin. */
		else if (!(fds[1].revents & POLLIN))
			usleep(MAX_NAP / USEC);
	}
	worker->asleep = false;
}

/* Do the work until the application polls again. Returns whether there was any. */
static bool stand_in(struct worker *worker, unsigned int polls)
{
	uint64_t last_work = 0;
	uint64_t since = clock_now();

	while (!stopping(worker) && worker->polls == polls && role_try(worker)) {
		bool busy = worker_step(worker);
		uint64_t idle;

		if (busy)
			last_work = since = worker->now;
		idle = worker->now - RTE_MIN(since, worker->now);
		if (idle > LINGER) {
			sleep_until_needed(worker, idle);
			continue;
		}
		role_release(worker);
		if (!busy)
			sched_yield();
	}
	return last_work;
}

/* Looks grow rarer while the application polls, and frequent again once it leaves us work. */
static void *run_background(void *arg)
{
	struct worker *worker = arg;
	uint64_t watch = MIN_WATCH;

	prctl(PR_SET_TIMERSLACK, USEC);
	while (!stopping(worker)) {
		unsigned int polls = worker->polls;
		struct timespec pause = clock_timespec(watch);

		nanosleep(&pause, NULL);
		watch = stand_in(worker, polls) ? MIN_WATCH : RTE_MIN(2 * watch, MAX_WATCH);
	}
	return NULL;
}

/* The highest CPU, as systems favour the lowest for their own work; near the port if one is. */
static int choose_cpu(const cpu_set_t *allowed, int numa_node)
{
	bool has_numa = numa_node >= 0 && numa_available() >= 0;
	int fallback = -1;

	for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--) {
		if (!CPU_ISSET(cpu, allowed))
			continue;
		if (!has_numa || numa_node_of_cpu(cpu) == numa_node)
			return cpu;
		if (fallback < 0)
			fallback = cpu;
	}
	return fallback;
}

static int start_dedicated(struct worker *worker, const cpu_set_t *cpus)
{
	cpu_set_t set = *cpus;

	if (!CPU_COUNT(&set) && sched_getaffinity(0, sizeof(set), &set) != 0)
		return fail(errno, "cannot tell which CPUs are allowed, so name one: %s",
			    strerror(errno));
	worker->cpu = choose_cpu(&set, worker->link->info.numa_node);
	CPU_ZERO(&set);
	CPU_SET(worker->cpu, &set);
	return thread_start(&worker->thread, "dpv-worker", &set, run_dedicated, worker);
}

static int start_background(struct worker *worker, const cpu_set_t *cpus)
{
	int error;

	worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->wake_fd < 0)
		return fail(errno, "cannot make the worker's eventfd: %s", strerror(errno));
	error = thread_start(&worker->thread, "dpv-worker", CPU_COUNT(cpus) ? cpus : NULL,
			     run_background, worker);
	if (error)
		close(worker->wake_fd);
	return error;
}

int worker_thread_start(struct worker *worker, const cpu_set_t *cpus)
{
	worker->cpu = -1;
	if (worker->mode == DPV_PROGRESS_DEDICATED)
		return start_dedicated(worker, cpus);
	return worker->mode == DPV_PROGRESS_AUTO ? start_background(worker, cpus) : 0;
}

void worker_thread_wake(struct worker *worker)
{
	eventfd_write(worker->wake_fd, 1);
}

void worker_thread_stop(struct worker *worker)
{
	if (worker->mode == DPV_PROGRESS_CALLER)
		return;
	worker->stopping = true;
	if (worker->mode == DPV_PROGRESS_AUTO)
		worker_thread_wake(worker);
	pthread_join(worker->thread, NULL);
	if (worker->mode == DPV_PROGRESS_AUTO)
		close(worker->wake_fd);
}
