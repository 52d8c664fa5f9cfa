/* SPDX-License-Identifier: BSD-3-Clause */
/* The flags that every subcommand has: the device's, --json, --help and --version. */
#ifndef DPV_APP_CLI_FLAGS_H
#define DPV_APP_CLI_FLAGS_H

#include <getopt.h>
#include <stdbool.h>

#include <dpverbs/verbs.h>

enum { MAX_WORKERS = 16 };

enum common_flag {
	FLAG_PORT = 256,
	FLAG_IP,
	FLAG_GATEWAY,
	FLAG_PKEYS,
	FLAG_PROGRESS,
	FLAG_CPUS,
	FLAG_WORKERS,
	FLAG_FAULTS,
	FLAG_CAPTURE,
	FLAG_EAL,
	FLAG_LOG,
	FLAG_JSON,
	FLAG_FIRST_FREE,
};

/* clang-format off */
#define COMMON_SHORT_FLAGS ":hV"
#define COMMON_LONG_FLAGS                                       \
	{ "port", required_argument, NULL, FLAG_PORT },         \
	{ "ip", required_argument, NULL, FLAG_IP },             \
	{ "gateway", required_argument, NULL, FLAG_GATEWAY },   \
	{ "pkeys", required_argument, NULL, FLAG_PKEYS },       \
	{ "progress", required_argument, NULL, FLAG_PROGRESS }, \
	{ "cpus", required_argument, NULL, FLAG_CPUS },         \
	{ "workers", required_argument, NULL, FLAG_WORKERS },   \
	{ "faults", required_argument, NULL, FLAG_FAULTS },     \
	{ "capture", required_argument, NULL, FLAG_CAPTURE },   \
	{ "eal", required_argument, NULL, FLAG_EAL },           \
	{ "log", required_argument, NULL, FLAG_LOG },           \
	{ "json", no_argument, NULL, FLAG_JSON },               \
	{ "help", no_argument, NULL, 'h' },                     \
	{ "version", no_argument, NULL, 'V' }
/* clang-format on */

struct common_flags {
	struct dpv_device_config device;
	bool json;
	bool help;
	bool version;
};

/* A subcommand's flags. A long one must be spelled out, so that adding another breaks no script. */
struct syntax {
	const char *short_flags; /* NULL for COMMON_SHORT_FLAGS alone. */
	const struct option *long_flags;
	/* Take one that is not common, with its value in optarg. Returns 0 or fail(). */
	int (*take_flag)(void *context, int flag);
};

/* Read all the flags, and leave optind at the first other word. Returns 0 or fail(). */
int read_flags(const struct syntax *syntax, struct common_flags *common, void *context, int argc,
	       char **argv);

struct subcommand {
	struct syntax syntax;
	const char *help;
	bool opens_no_device; /* So print_common_help() does not follow its help. */
	bool has_no_output;   /* So only the device's part of that does. */
	/* words are what is not a flag, and end with NULL. Returns 0 or fail(). */
	int (*run)(void *context, int count, char **words);
};

/* Read the flags, and then answer --help or --version, or else run it. */
int run_subcommand(const struct subcommand *command, struct common_flags *common, void *context,
		   int argc, char **argv);

/* Fill in what no flag has set from the DPV_ variables, for commands that must see the result. */
int device_config_from_environment(struct dpv_device_config *config);

/* dpv_open_device(), with a bad setting as a usage error. */
struct dpv_device *open_threaded_device(const struct dpv_device_config *config);

/* The same for one thread that keeps polling. */
struct dpv_device *open_device(const struct dpv_device_config *config);

const char *progress_name(enum dpv_progress_mode mode);
void print_common_help(void);
void print_version(void);

#endif
