/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <isa-l/crc64.h>

/* SIGALRM ends a run that is stuck inside one call, where virtual time cannot. */
static const int fatal_signals[] = { SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV };

enum {
	FATAL_SIGNALS = sizeof(fatal_signals) / sizeof(fatal_signals[0]),
	WATCHDOG_SECONDS = 120,
};

uint64_t sim_now;

static struct {
	enum trace_mode mode;
	uint64_t hash;
	uint64_t latest;
	char replay[512];
	struct sigaction displaced[FATAL_SIGNALS];
} record;

static void restore_signals(void)
{
	for (int i = 0; i < FATAL_SIGNALS; i++)
		sigaction(fatal_signals[i], &record.displaced[i], NULL);
}

static void print_replay(int number)
{
	restore_signals();
	if (write(STDERR_FILENO, record.replay, strlen(record.replay)) < 0)
		_exit(EXIT_FAILURE);
	raise(number);
}

void trace_begin(const char *options, uint64_t seed, enum trace_mode mode)
{
	const struct sigaction action = { .sa_handler = print_replay };

	sim_now = SEC;
	record.mode = mode;
	record.hash = 0;
	record.latest = sim_now;
	snprintf(record.replay, sizeof(record.replay),
		 "seed %" PRIu64 " failed; replay it with: %s%s --seed %" PRIu64 " --trace\n", seed,
		 SIM_PROGRAM, options, seed);
	for (int i = 0; i < FATAL_SIGNALS; i++)
		sigaction(fatal_signals[i], &action, &record.displaced[i]);
	if (mode != TRACE_PRINT)
		alarm(WATCHDOG_SECONDS);
}

uint64_t trace_end(void)
{
	alarm(0);
	restore_signals();
	return record.hash;
}

__attribute__((format(printf, 3, 0))) static void format_line(char *line, size_t size,
							      const char *format, va_list args)
{
	int used = snprintf(line, size, "%" PRIu64 ".%09" PRIu64 " ", sim_now / SEC, sim_now % SEC);

	vsnprintf(line + used, size - used, format, args);
}

void trace(const char *format, ...)
{
	char line[256];
	va_list args;

	record.latest = sim_now;
	if (record.mode == TRACE_OFF)
		return;
	va_start(args, format);
	format_line(line, sizeof(line), format, args);
	va_end(args);
	record.hash = crc64_ecma_refl(record.hash, (const uint8_t *)line, strlen(line));
	if (record.mode == TRACE_PRINT)
		puts(line);
}

uint64_t trace_latest(void)
{
	return record.latest;
}

void sim_fail(const char *format, ...)
{
	char line[512];
	va_list args;

	va_start(args, format);
	format_line(line, sizeof(line), format, args);
	va_end(args);
	fflush(stdout);
	fprintf(stderr, "%s\n", line);
	abort();
}

void *sim_alloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	EXPECT(memory, "out of memory");
	return memory;
}
