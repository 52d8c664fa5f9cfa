/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv run: become a program, with libibverbs and librdmacm leading to dpverbs. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/handover.h"
#include "commands.h"

enum { FLAG_COUNTERS = FLAG_FIRST_FREE };

/* As a shell says it. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct run_flags {
	struct common_flags common;
	const char *counters;
};

static const char help[] =
	"usage: dpv run [FLAGS] -- PROGRAM [ARGUMENT...]\n\n"
	"Run a libibverbs or librdmacm program, and its children, on the device dpv0. The exit\n"
	"status is the program's, or 126 or 127 if it cannot be run. There is no caller mode.\n\n"
	"Run:\n"
	"      --counters FILE     each process adds its counters as it exits, as a JSON line\n"
	"  -h, --help\n"
	"  -V, --version";

static int take_flag(void *context, int flag)
{
	struct run_flags *flags = context;

	if (flag == FLAG_COUNTERS)
		flags->counters = optarg;
	return 0;
}

/* Put a word at the front of a variable's list. */
static int prepend(const char *variable, const char *word)
{
	const char *old = getenv(variable);
	char *list;
	int failed;

	if (asprintf(&list, "%s%s%s", word, old && *old ? ":" : "", old ? old : "") < 0)
		return fail_errno("extend the environment");
	failed = setenv(variable, list, true);
	free(list);
	return failed ? fail_errno("extend the environment") : 0;
}

/* In a build with ASan, its runtime must come first. Other programs' leaks are not our concern. */
static int preload_sanitizer(void)
{
	void *function = dlsym(RTLD_DEFAULT, "__asan_init");
	Dl_info runtime;

	if (!function || !dladdr(function, &runtime))
		return 0;
	return prepend("LD_PRELOAD", runtime.dli_fname) || prepend("ASAN_OPTIONS", "detect_leaks=0")
		       ? -1
		       : 0;
}

static int preload(void)
{
	char path[PATH_MAX];

	if (find_own_file("libdpverbs-preload.so", "../lib/compat", "dpverbs", path))
		return -1;
	if (strpbrk(path, ": "))
		return fail("cannot preload %s: the loader takes no space or colon in a path",
			    path);
	return prepend("LD_PRELOAD", path) ? -1 : preload_sanitizer();
}

/* The program may change its folder before it writes the file. */
static int export_path(const char *variable, const char *path)
{
	char folder[PATH_MAX], full[2 * PATH_MAX];

	if (*path != '/' && getcwd(folder, sizeof(folder))) {
		snprintf(full, sizeof(full), "%s/%s", folder, path);
		path = full;
	}
	return setenv(variable, path, true) ? fail_errno("extend the environment") : 0;
}

static int export_counters(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);

	if (fd < 0)
		return fail("cannot write the counters to '%s': %m", path);
	close(fd);
	return export_path("DPV_COUNTERS", path);
}

static int run(void *context, int count, char **words)
{
	const struct run_flags *flags = context;
	const struct dpv_device_config *device = &flags->common.device;
	struct dpv_device_config settled = *device;

	if (!count)
		return fail_usage("name a program to run");
	if (flags->common.json)
		return fail_usage("the output is the program's own, so there is no --json");
	if (device_config_from_environment(&settled))
		return -1;
	if (settled.progress == DPV_PROGRESS_CALLER)
		return fail_usage("a verbs program may wait without calling us, so it needs the "
				  "progress mode auto or dedicated");
	if (export_device(device))
		return fail_errno("extend the environment");
	if ((device->capture && export_path("DPV_CAPTURE", device->capture)) ||
	    (flags->counters && export_counters(flags->counters)) || preload())
		return -1;
	execvp(*words, words);
	failure_set(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s': %m",
		    *words);
	return -1;
}

int run_command(int argc, char **argv)
{
	static const struct option long_flags[] = {
		COMMON_LONG_FLAGS,
		{ "counters", required_argument, NULL, FLAG_COUNTERS },
		{ 0 },
	};
	/* The plus stops at the program's name, so that its flags stay its own. */
	static const struct subcommand command = {
		.syntax = { .short_flags = "+" COMMON_SHORT_FLAGS,
			    .long_flags = long_flags,
			    .take_flag = take_flag },
		.help = help,
		.has_no_output = true,
		.run = run,
	};
	struct run_flags flags = { 0 };

	return run_subcommand(&command, &flags.common, &flags, argc, argv);
}
