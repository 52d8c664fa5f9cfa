/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/base.h"

#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

int check_zero(const void *reserved, size_t size)
{
	for (const uint8_t *byte = reserved; size; byte++, size--)
		if (*byte)
			return fail(EINVAL, "a reserved field is not zero: zero the struct first");
	return 0;
}

uint64_t time_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

uint64_t random_id(void)
{
	uint64_t id = time_now();

	while (getrandom(&id, sizeof(id), 0) < 0 && errno == EINTR)
		;
	return id | 1;
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	sigset_t all, saved;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	error = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (error)
		return fail(error, "cannot start the thread %s: %s", name, strerror(error));
	pthread_setname_np(*thread, name);
	return 0;
}
