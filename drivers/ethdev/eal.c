/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/eal.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_random.h>

#include "ethdev/eal_args.h"
#include "ethdev/eal_folder.h"
#include "ethdev/eal_log.h"
#include "ethdev/fds.h"
#include "util/dpdk.h"
#include "util/error.h"
#include "util/log.h"
#include "util/thread.h"

enum { CAUSE_SIZE = 256 };

struct attempt {
	struct eal_args args;
	int error;
	char cause[CAUSE_SIZE];
};

static pid_t owner;
static char first_cause[CAUSE_SIZE]; /* Why the first attempt failed, if it did. */
static int fatal_error;              /* EAL is half started, and cannot be tried again. */

bool eal_is_running(void)
{
	/* EAL has no call for this. Timing the TSC is one of the last steps of its start-up. */
	return !fatal_error && rte_get_tsc_hz() != 0;
}

bool eal_is_inherited(void)
{
	return owner && owner != getpid();
}

/* EAL makes the folder even when it has nothing to put there. One that is in use stays. */
static void remove_runtime_folder(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", rte_eal_get_runtime_dir());
	if (rmdir(path) == 0)
		rmdir(dirname(path));
}

/* After an error, getopt may keep a pointer into the arguments that we are about to free. */
static void reset_getopt(char **argv)
{
	int saved = optind;

	optind = 0;
	(void)getopt(1, argv, "");
	optind = saved;
}

/* EAL pins the thread that starts it and makes it an lcore: so this one is thrown away. */
static void *initialise(void *arg)
{
	struct attempt *attempt = arg;
	struct eal_args *args = &attempt->args;
	bool divert = args->has_extra || *first_cause;
	sigset_t bus_error;
	int used;

	/* EAL learns from SIGBUS that a hugepage cannot be had. */
	sigemptyset(&bus_error);
	sigaddset(&bus_error, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus_error, NULL);

	if (divert)
		eal_log_divert_stdio();
	/* With a seed from when DPDK was loaded, forked processes would draw the same MACs. */
	if (!EAL_SEEDS_RANDOM)
		rte_srand((uint64_t)arc4random() << 32 | arc4random());
	used = rte_eal_init(args->count, args->words);
	if (used < 0) {
		attempt->error = rte_errno ? rte_errno : EINVAL;
		snprintf(attempt->cause, sizeof(attempt->cause), "%s",
			 eal_log_cause(attempt->error));
		reset_getopt(args->words);
	}
	if (divert)
		eal_log_restore_stdio();
	if (used >= 0 && used + 1 < args->count)
		log_line(LEVEL_WARNING, "EAL ignores '%s', which is not an option",
			 args->words[used + 1]);
	if (args->needs_no_folder)
		remove_runtime_folder();
	return NULL;
}

static int given_up(void)
{
	return fail(fatal_error, "EAL failed earlier (%s) and cannot start again in this process",
		    first_cause);
}

/* EAL keeps the lcores of an attempt that failed, and objects to any others. */
static bool remembers_failure(const struct attempt *attempt)
{
	return strstr(attempt->cause, "is ignored") || attempt->error == EALREADY ||
	       (EAL_KEEPS_OPTIONS && strcmp(attempt->cause, first_cause) == 0);
}

static int explain(const struct attempt *attempt, const char *extra)
{
	int error = attempt->error == ENOMEM ? ENOMEM : EINVAL;

	if (*first_cause && remembers_failure(attempt)) {
		fatal_error = error;
		return given_up();
	}
	if (!*first_cause)
		memcpy(first_cause, attempt->cause, sizeof(first_cause));
	if (attempt->error != EINVAL && attempt->error != ENODEV)
		fatal_error = error;
	if (attempt->args.has_extra)
		return fail(error, "EAL cannot start with the arguments '%s' (%s); correct them",
			    extra, attempt->cause);
	return fail(error, "EAL cannot start (%s); DPV_LOG=debug shows its log", attempt->cause);
}

static int attempt_start(const char *extra, bool physical)
{
	struct attempt attempt = { 0 };
	pthread_t thread;
	int error = eal_args_build(&attempt.args, extra, physical);

	if (!error)
		error = eal_log_take_over();
	if (!error)
		error = thread_start(&thread, "dpv-eal-init", NULL, initialise, &attempt);
	if (error)
		return error;
	pthread_join(thread, NULL);
	return attempt.error ? explain(&attempt, extra) : 0;
}

static bool is_in_folder(int fd, const void *folder)
{
	struct sockaddr_un address = { 0 };
	socklen_t len = sizeof(address) - 1;

	return getsockname(fd, (struct sockaddr *)&address, &len) == 0 &&
	       address.sun_family == AF_UNIX && *address.sun_path &&
	       strncmp(address.sun_path, folder, strlen(folder)) == 0;
}

static int start(const char *extra, bool physical)
{
	int error = attempt_start(extra, physical);

	if (error) {
		eal_folder_remove();
		return error;
	}
	/* Or a child that outlives us would take telemetry's connections, and never answer. */
	if (*rte_eal_get_runtime_dir())
		fds_apply(is_in_folder, rte_eal_get_runtime_dir(), fd_close_on_exec);
	eal_folder_publish();
	return 0;
}

int eal_start(const char *extra, bool physical)
{
	int error;

	if (fatal_error)
		return given_up();
	error = eal_is_running() ? 0 : start(extra, physical);
	if (!error)
		owner = getpid();
	return error;
}
