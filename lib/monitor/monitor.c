/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of a process's devices. The server runs while there is any. */
#include <errno.h>

#include "monitor/internal.h"
#include "util/error.h"
#include "util/log.h"

/* Taken first. The server's thread never takes it, so its holder may wait for that thread. */
static pthread_mutex_t server_lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_serving;

static pthread_mutex_t subjects_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, subject) subjects = TAILQ_HEAD_INITIALIZER(subjects);
static uint32_t next_number;

void subjects_hold(void)
{
	pthread_mutex_lock(&subjects_lock);
}

void subjects_release(void)
{
	pthread_mutex_unlock(&subjects_lock);
}

struct subject *subject_from(uint32_t number)
{
	struct subject *subject = TAILQ_FIRST(&subjects);

	while (subject && subject->number < number)
		subject = TAILQ_NEXT(subject, entry);
	return subject;
}

struct subject *subject_find(uint32_t number)
{
	struct subject *subject = subject_from(number);

	if (subject && subject->number == number)
		return subject;
	return fail_null(ENODEV, "it has no device %u", number);
}

/* A child has neither the devices nor the threads that held the locks. */
static void forget_parent(void)
{
	server_lock = subjects_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	TAILQ_INIT(&subjects);
	next_number = 0;
	is_serving = false;
}

static void set_up(void)
{
	pthread_atfork(NULL, NULL, forget_parent);
	telemetry_register();
}

void monitor_add(struct subject *subject, struct crew *crew, struct recorder *recorder)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
	pthread_mutex_lock(&server_lock);
	subjects_hold();
	*subject = (struct subject){ .crew = crew, .recorder = recorder, .number = next_number++ };
	TAILQ_INSERT_TAIL(&subjects, subject, entry);
	subjects_release();
	is_serving = is_serving || !server_start();
	if (!is_serving)
		log_line(LEVEL_WARNING, "dpv top will not see this process: %s", dpv_last_error());
	pthread_mutex_unlock(&server_lock);
}

void monitor_remove(struct subject *subject)
{
	if (!subject->crew)
		return;
	pthread_mutex_lock(&server_lock);
	subjects_hold();
	TAILQ_REMOVE(&subjects, subject, entry);
	subjects_release();
	if (is_serving && TAILQ_EMPTY(&subjects)) {
		server_stop();
		is_serving = false;
	}
	pthread_mutex_unlock(&server_lock);
}
