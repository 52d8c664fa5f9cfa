/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/eal_log.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rte_log.h>

#include "util/dpdk.h"
#include "util/error.h"
#include "util/log.h"

/* A stand-in for stdout or stderr. Never closed, since another thread may still hold it. */
struct diversion {
	FILE *original;
	FILE *stand_in;
};

static FILE *dpdk_log;
static struct diversion output, errors;
static _Thread_local bool diverted;
static _Thread_local char complaint[256];

/* EAL reports a runtime folder that it cannot make, although it needs none. */
static bool is_red_herring(const char *text, size_t size)
{
	static const char words[] = "Error creating '";

	return memmem(text, size, words, strlen(words)) != NULL;
}

/* Drivers call much that is harmless an error, so only EAL's last words show by default. */
static enum log_level our_level(const char *text, size_t size, uint32_t level)
{
	static const char parser[] = "ARGPARSE: ";

	if (EAL_EXITS_AT_BAD_OPTION && level <= RTE_LOG_ERR &&
	    memmem(text, size, parser, strlen(parser)))
		return LEVEL_ERROR;
	return level <= RTE_LOG_WARNING ? LEVEL_INFO : LEVEL_DEBUG;
}

static void record(const char *text, size_t size, uint32_t level)
{
	bool was_diverted = diverted;

	while (size && strchr("\n. ", text[size - 1]))
		size--;
	if (!size)
		return;
	diverted = false; /* Our own line goes to stderr too, and must get through. */
	log_line(our_level(text, size, level), "DPDK: %.*s", (int)size, text);
	diverted = was_diverted;
	if (level <= RTE_LOG_ERR && !*complaint && !is_red_herring(text, size))
		snprintf(complaint, sizeof(complaint), "%.*s", (int)size, text);
}

static ssize_t write_log(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	record(text, size, rte_log_cur_msg_loglevel());
	return (ssize_t)size;
}

static ssize_t write_diverted(void *cookie, const char *text, size_t size)
{
	struct diversion *diversion = cookie;

	if (!diverted)
		return (ssize_t)fwrite(text, 1, size, diversion->original);
	if (diversion == &errors)
		record(text, size, RTE_LOG_ERR);
	return (ssize_t)size;
}

static FILE *open_stream(void *cookie, cookie_write_function_t *write)
{
	FILE *stream = fopencookie(cookie, "w", (cookie_io_functions_t){ .write = write });

	if (stream)
		setvbuf(stream, NULL, _IONBF, 0);
	return stream;
}

int eal_log_take_over(void)
{
	if (!dpdk_log)
		dpdk_log = open_stream(NULL, write_log);
	if (!output.stand_in)
		output.stand_in = open_stream(&output, write_diverted);
	if (!errors.stand_in)
		errors.stand_in = open_stream(&errors, write_diverted);
	if (!dpdk_log || !output.stand_in || !errors.stand_in)
		return fail(ENOMEM, "no memory for DPDK's log");
	rte_openlog_stream(dpdk_log);
	return 0;
}

/*
 * A bad argument makes EAL print its usage with printf(). Moving the descriptors would swallow
 * the application's output as well, while these streams pass on what other threads write.
 */
void eal_log_divert_stdio(void)
{
	output.original = stdout;
	errors.original = stderr;
	stdout = output.stand_in;
	stderr = errors.stand_in;
	diverted = true;
}

void eal_log_restore_stdio(void)
{
	diverted = false;
	stdout = output.original;
	stderr = errors.original;
}

const char *eal_log_cause(int error)
{
	return *complaint ? complaint : strerror(error);
}

void eal_log_forget(void)
{
	*complaint = '\0';
}
