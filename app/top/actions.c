/* SPDX-License-Identifier: BSD-3-Clause */
#include "top/actions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/clock.h"
#include "cli/failure.h"
#include "cli/interrupt.h"
#include "cli/util.h"
#include "top/views.h"

#define CLEAR_SCREEN "\033[H\033[J"

static int find(const struct top_flags *flags, struct processes *processes)
{
	if (processes_find(processes, flags->pid))
		return -1;
	if (flags->pid && !processes->count)
		return fail("process %d has no dpverbs device open, or has DPV_MONITOR=off",
			    flags->pid);
	return 0;
}

static int take(const struct top_flags *flags, struct samples *samples, bool must_exist)
{
	struct processes processes;
	int error = must_exist ? find(flags, &processes) : processes_find(&processes, flags->pid);

	*samples = (struct samples){ 0 };
	if (!error)
		error = samples_take(samples, &processes);
	processes_close(&processes);
	return error;
}

/* False if a signal came first, or the other end of fd went. fd may be -1. */
static bool wait_until(uint64_t deadline_ns, int fd)
{
	struct pollfd gone = { .fd = fd };

	while (!interrupt_take()) {
		uint64_t now = clock_ns();

		if (now >= deadline_ns)
			return true;
		if (poll(&gone, 1, (int)min((deadline_ns - now) / MILLISECOND + 1, WAIT_MS)) > 0)
			break;
	}
	return false;
}

static uint64_t end_of(const struct top_flags *flags)
{
	return flags->duration_ns ? clock_ns() + flags->duration_ns : UINT64_MAX;
}

/* Only a view that goes on and on is cut to fit the terminal. */
static int draw(const struct top_flags *flags, const struct samples *samples,
		const struct samples *earlier)
{
	struct winsize size;
	size_t lines = SIZE_MAX;

	if (flags->tables != 1 && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row) {
		fputs(CLEAR_SCREEN, stdout);
		lines = size.ws_row - 1;
	}
	return show_table(samples, earlier, lines) ? -1 : flush_output();
}

int top_watch(const struct top_flags *flags)
{
	struct samples earlier, samples;
	uint64_t end = end_of(flags);
	int error = take(flags, &earlier, true);

	interrupt_catch();
	for (uint64_t shown = 1; !error; shown++) {
		if (!wait_until(min(clock_ns() + flags->interval_ns, end), -1))
			break;
		error = take(flags, &samples, false);
		if (!error && flags->pid && !samples.count) {
			printf("process %d has ended, or has closed its devices\n", flags->pid);
			end = 0;
		} else if (!error) {
			error = draw(flags, &samples, &earlier);
		}
		samples_free(&earlier);
		earlier = samples;
		if (shown == flags->tables || clock_ns() >= end)
			break;
	}
	samples_free(&earlier);
	return error;
}

/* A process that does not answer must not hide the others from a script. */
int top_export(const struct top_flags *flags)
{
	struct samples samples;
	int error = take(flags, &samples, true);

	if (flags->prometheus)
		show_prometheus(&samples);
	else
		show_json(&samples);
	FOR_EACH_SAMPLE(sample, &samples) {
		if (!sample->count && flags->pid)
			error = process_fail(&sample->process);
		else if (!sample->count)
			fprintf(stderr, "dpv: leaving out process %d: %s\n", sample->process.pid,
				sample->process.refusal);
	}
	samples_free(&samples);
	return error;
}

static int choose_device(const struct sample *sample, uint64_t *device)
{
	size_t count = 0;

	if (!sample->count)
		return process_fail(&sample->process);
	FOR_EACH_RECORD(record, sample) {
		if (record->kind == DEVICE) {
			*device = record_number(record, "device");
			count++;
		}
	}
	if (count == 1)
		return 0;
	return fail_usage("process %d has %zu devices: choose one with --device",
			  sample->process.pid, count);
}

/* Find the one process, and its one device, unless the flags name them. */
static int aim(const struct top_flags *flags, struct processes *processes, uint64_t *device)
{
	struct samples samples;
	int error;

	*device = flags->device;
	if (find(flags, processes))
		return -1;
	if (!processes->count)
		return fail("no process has a dpverbs device open");
	if (processes->count > 1)
		return fail_usage("%zu processes have a device open: name one by its id",
				  processes->count);
	if (flags->names_device)
		return 0;
	if (samples_take(&samples, processes))
		return -1;
	error = choose_device(samples.each, device);
	samples_free(&samples);
	return error;
}

/* Prints the answer. */
static int tell(struct process *process, const char *request, int file)
{
	char *answer = process_ask(process, request, file);

	if (!answer)
		return process_fail(process);
	fputs(answer, stdout);
	free(answer);
	return 0;
}

int top_dump(const struct top_flags *flags)
{
	struct processes processes;
	char request[64];
	uint64_t device;
	int error = aim(flags, &processes, &device);

	snprintf(request, sizeof(request), "dump %" PRIu64 " %" PRIu64, device, flags->qp_num);
	if (!error)
		error = tell(processes.each, request, -1);
	processes_close(&processes);
	return error;
}

/* The process empties the file once it agrees, so that a refusal loses nothing. */
static int start_capture(struct process *process, uint64_t device, const char *path)
{
	const int mode = O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK;
	int file = open(path, mode | O_EXCL, 0600), error;
	bool is_new = file >= 0;
	struct stat status;
	char request[256];

	if (!is_new)
		file = open(path, mode, 0600);
	if (file < 0)
		return fail("cannot create the capture file %s: %m", path);
	snprintf(request, sizeof(request), "capture %" PRIu64 " %.200s", device, path);
	if (fstat(file, &status) || !S_ISREG(status.st_mode))
		error = fail_usage("--capture takes a regular file, and %s is not one", path);
	else if (status.st_mode & 077 && fchmod(file, 0600))
		error = fail("cannot make the capture file %s private: %m", path);
	else
		error = tell(process, request, file);
	if (error && is_new)
		unlink(path);
	close(file);
	return error;
}

/* As a device's own setting does, it takes %p for the process id. */
static int name_capture(char path[PATH_MAX], const char *pattern, pid_t pid)
{
	const char *mark = strstr(pattern, "%p");
	int length = mark ? snprintf(path, PATH_MAX, "%.*s%d%s", (int)(mark - pattern), pattern,
				     pid, mark + 2)
			  : snprintf(path, PATH_MAX, "%s", pattern);

	return length < PATH_MAX ? 0 : fail_usage("the capture file's name is too long");
}

/* A process that ends has finished the file itself. */
static int finish_capture(struct process *process)
{
	struct pollfd gone = { .fd = process->fd };

	return poll(&gone, 1, 0) > 0 ? 0 : tell(process, "stop", -1);
}

int top_capture(const struct top_flags *flags)
{
	struct processes processes;
	char path[PATH_MAX];
	uint64_t device;
	int error;

	interrupt_catch();
	/* While we are stopped, nothing would end the capture. */
	if (flags->duration_ns)
		signal(SIGTSTP, SIG_IGN);
	error = aim(flags, &processes, &device);
	if (!error)
		error = name_capture(path, flags->capture, processes.each->pid);
	if (!error)
		error = start_capture(processes.each, device, path);
	if (!error) {
		printf("capturing device %" PRIu64 " of process %d to %s\n", device,
		       processes.each->pid, path);
		error = flush_output();
	}
	if (!error) {
		wait_until(end_of(flags), processes.each->fd);
		error = finish_capture(processes.each);
	}
	processes_close(&processes);
	return error;
}
