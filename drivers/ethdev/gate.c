/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The callback hangs on a descriptor that stays readable while there are passes. Unlike an alarm,
 * that brings the interrupt thread back without a sleep, so the gate is closed for microseconds.
 */
#include "ethdev/gate.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "ethdev/interrupt.h"
#include "util/clock.h"
#include "util/error.h"

/* How long other events wait. A handshake takes about ten of them. */
#define PARK_WHILE_UP   (40 * MSEC)
#define PARK_WHILE_DOWN (5 * MSEC)
/* A peer that has not come in this many turns may never come, and each turn costs CPU time. */
#define HOPEFUL_TURNS    200
#define PARK_WHILE_ALONE (20 * MSEC)
#define WAIT_FOR_BURST   (10 * USEC)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_parked = PTHREAD_COND_INITIALIZER;
static pthread_cond_t hurry = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, gate_pass) passes;
static bool parked;
static unsigned int turns;
static unsigned int turns_down;
static bool has_membarrier;
static int summons = -1;

static void set_open(bool open)
{
	struct gate_pass *pass;

	LIST_FOREACH(pass, &passes, entry)
		atomic_store(&pass->open, open);
}

static void close_gate(void)
{
	const struct timespec nap = clock_timespec(WAIT_FOR_BURST);
	struct gate_pass *pass;

	set_open(false);
	if (has_membarrier)
		syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	/* No spinning: we may have taken the CPU from the very burst that we wait for. */
	LIST_FOREACH(pass, &passes, entry)
		while (atomic_load(&pass->inside))
			nanosleep(&nap, NULL);
}

static bool all_links_are_up(void)
{
	struct rte_eth_link link;
	struct gate_pass *pass;

	LIST_FOREACH(pass, &passes, entry)
		if (!rte_eth_dev_is_valid_port(pass->port_id) ||
		    rte_eth_link_get_nowait(pass->port_id, &link) || !link.link_status)
			return false;
	return true;
}

static uint64_t park_time(void)
{
	if (all_links_are_up()) {
		turns_down = 0;
		return PARK_WHILE_UP;
	}
	turns_down += turns_down < HOPEFUL_TURNS;
	return turns_down < HOPEFUL_TURNS ? PARK_WHILE_DOWN : PARK_WHILE_ALONE;
}

static void doze(uint64_t duration)
{
	const struct timespec deadline = clock_timespec(clock_read(CLOCK_MONOTONIC) + duration);

	pthread_cond_clockwait(&hurry, &lock, CLOCK_MONOTONIC, &deadline);
}

static void park(void *unused)
{
	static bool just_woke;

	(void)unused;
	/* We come first in a batch of events, so let one batch by before parking again. */
	just_woke = !just_woke;
	if (!just_woke)
		return;
	pthread_mutex_lock(&lock);
	if (!LIST_EMPTY(&passes)) {
		parked = true;
		pthread_cond_broadcast(&has_parked);
		set_open(true);
		doze(park_time());
		close_gate();
		parked = false;
		turns++;
	}
	pthread_mutex_unlock(&lock);
}

static int install(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int error = fd < 0 ? -errno : interrupt_watch(fd, park, NULL);

	if (error) {
		if (fd >= 0)
			close(fd);
		return fail(ENOMEM, "cannot call on EAL's interrupt thread: %s", strerror(-error));
	}
	summons = fd;
	has_membarrier =
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
	return 0;
}

int gate_join(struct gate_pass *pass, uint16_t port_id)
{
	int error = summons < 0 ? install() : 0;

	if (error)
		return error;
	pass->needs_fence = !has_membarrier;
	pass->port_id = port_id;
	pthread_mutex_lock(&lock);
	atomic_store(&pass->open, parked);
	LIST_INSERT_HEAD(&passes, pass, entry);
	turns_down = 0;
	eventfd_write(summons, 1);
	pthread_cond_signal(&hurry);
	pthread_mutex_unlock(&lock);
	return 0;
}

void gate_quit(struct gate_pass *pass)
{
	eventfd_t count;

	pthread_mutex_lock(&lock);
	LIST_REMOVE(pass, entry);
	if (LIST_EMPTY(&passes))
		eventfd_read(summons, &count);
	pthread_cond_signal(&hurry);
	pthread_mutex_unlock(&lock);
}

void gate_hold(void)
{
	pthread_mutex_lock(&lock);
	while (!parked)
		pthread_cond_wait(&has_parked, &lock);
}

void gate_release(void)
{
	pthread_mutex_unlock(&lock);
}

void gate_take_turn(void)
{
	unsigned int turn = turns;

	pthread_cond_signal(&hurry);
	while (turns == turn || !parked)
		pthread_cond_wait(&has_parked, &lock);
}
