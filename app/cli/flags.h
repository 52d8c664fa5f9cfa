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

/*
 * getopt_long(), but a long flag must be spelled out, since a prefix that is unique today would be
 * ambiguous once a flag is added. A mistake is explained with fail_usage(), and gives '?'.
 */
int next_flag(int argc, char **argv, const char *short_flags, const struct option *long_flags);

/* Take a result of next_flag() that the subcommand does not know, its errors included. */
int common_flag(struct common_flags *flags, int flag, char **argv);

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
