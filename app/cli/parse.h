/* SPDX-License-Identifier: BSD-3-Clause */
/* The values of flags. Each returns 0, or fail_usage() with a sentence that names the flag. */
#ifndef DPV_APP_CLI_PARSE_H
#define DPV_APP_CLI_PARSE_H

#include <sched.h>
#include <stdint.h>

int parse_count(const char *flag, const char *text, uint64_t low, uint64_t high, uint64_t *count);

/* "4096", "64K", "64k", "1MiB". Every unit is a power of 1024. */
int parse_size(const char *flag, const char *text, uint64_t high, uint64_t *bytes);

int parse_seconds(const char *flag, const char *text, uint64_t *nanoseconds);

/* One of a list of names that ends with NULL, in any letter case. */
int parse_name(const char *flag, const char *text, const char *const *names, uint32_t *index);

/* "2" or "0,4-7". */
int parse_cpus(const char *flag, const char *text, cpu_set_t *cpus);

#endif
