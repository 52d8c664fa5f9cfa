/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The values of flags, which may have spaces around them. Each returns 0, or fail_usage() with a
 * sentence that names the flag.
 */
#ifndef DPV_APP_CLI_PARSE_H
#define DPV_APP_CLI_PARSE_H

#include <sched.h>
#include <stdint.h>

#include <dpverbs/cm.h>

/* "1000", "1e6", "1.5M". K is 1000, and Ki 1024. */
int parse_count(const char *flag, const char *text, uint64_t low, uint64_t high, uint64_t *count);

/* The same, from 1. */
int parse_positive(const char *flag, const char *text, uint32_t high, uint32_t *count);

/* "4096", "64K", "64 kb", "1.5MiB". Every unit is a power of 1024. */
int parse_size(const char *flag, const char *text, uint64_t high, uint64_t *bytes);

/* "2.5", "500ms", "2min". */
int parse_seconds(const char *flag, const char *text, uint64_t *nanoseconds);

/* One of a list of names that ends with NULL, in any letter case. */
int parse_name(const char *flag, const char *text, const char *const *names, uint32_t *index);

/* "2" or "0,4-7". */
int parse_cpus(const char *flag, const char *text, cpu_set_t *cpus);

/* "192.0.2.1:7480", "name" or ":7480". A name that is not known is a fail(), and no bad usage. */
int parse_host_port(const char *text, uint16_t default_port, struct dpv_cm_addr *address);

#endif
