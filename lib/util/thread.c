/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/thread.h"

#include <signal.h>
#include <string.h>

#include "util/error.h"

int thread_start(pthread_t *thread, const char *name, const cpu_set_t *cpus, void *(*run)(void *),
		 void *arg)
{
	sigset_t all, saved;
	pthread_attr_t attr;
	int error = 0;

	pthread_attr_init(&attr);
	if (cpus)
		error = pthread_attr_setaffinity_np(&attr, sizeof(*cpus), cpus);
	if (!error) {
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &saved);
		error = pthread_create(thread, &attr, run, arg);
		pthread_sigmask(SIG_SETMASK, &saved, NULL);
	}
	pthread_attr_destroy(&attr);
	if (error)
		return fail(error, "cannot start the thread %s%s: %s", name,
			    cpus ? " on the CPUs chosen" : "", strerror(error));
	pthread_setname_np(*thread, name);
	return 0;
}
