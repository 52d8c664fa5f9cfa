/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's own threads. */
#ifndef DPV_UTIL_THREAD_H
#define DPV_UTIL_THREAD_H

#include <pthread.h>
#include <sched.h>

/*
 * Start a thread with every signal blocked, so that the application's signals never land on it.
 * With no cpus it inherits the caller's affinity. Returns 0 or fail().
 */
int thread_start(pthread_t *thread, const char *name, const cpu_set_t *cpus, void *(*run)(void *),
		 void *arg);

#endif
