/* SPDX-License-Identifier: BSD-3-Clause */
/* libFuzzer's entry points. FUZZ_TARGET names the target. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"
#include "script.h"
#include "wire/icrc.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
const char *__asan_default_options(void);

static const struct target {
	const char *name;
	void (*run)(void);
} targets[] = {
	{ "parser", fuzz_parser }, { "rc", fuzz_rc },     { "uc", fuzz_uc },
	{ "ud", fuzz_ud },         { "rd", fuzz_rd },     { "xrc", fuzz_xrc },
	{ "srd", fuzz_srd },       { "raw", fuzz_raw },   { "cm", fuzz_cm },
	{ "ip", fuzz_ip },         { "host", fuzz_host }, { "net", fuzz_net },
	{ "disk", fuzz_disk }, { "options", fuzz_options },
}, *target;

void finding(const char *format, ...)
{
	va_list args;

	fputs("FINDING: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	abort();
}

/* No allocation outlives its input, and a small quarantine stays in the cache. */
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=8:malloc_context_size=8";
}

/* A run must depend on its input alone. */
static void forget_settings(void)
{
	for (char **entry = environ; *entry;) {
		char *name = strndup(*entry, strcspn(*entry, "="));

		if (strncmp(name, "DPV_", strlen("DPV_")) != 0 || unsetenv(name))
			entry++;
		free(name);
	}
}

/* Without a target, it lists them. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("FUZZ_TARGET");

	(void)argc;
	(void)argv;
	for (size_t i = 0; i < RTE_DIM(targets); i++) {
		if (!name)
			puts(targets[i].name);
		else if (!strcmp(name, targets[i].name))
			target = &targets[i];
	}
	if (name && !target)
		fprintf(stderr, "there is no target '%s'\n", name);
	if (!target)
		exit(name ? 2 : 0);
	forget_settings();
	icrc_init();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	script_begin(data, size);
	machine_begin();
	target->run();
	machine_end();
	return 0;
}
