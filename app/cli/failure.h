/* SPDX-License-Identifier: BSD-3-Clause */
/* Why the command failed. Only the first cause is kept, since the rest follow from it. */
#ifndef DPV_APP_CLI_FAILURE_H
#define DPV_APP_CLI_FAILURE_H

#include <stdlib.h>

#define EXIT_USAGE   2
#define FAILURE_SIZE 512

void failure_set(int status, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

/* Add to the sentence, or start it. */
void failure_add(const char *detail);

/* Bad usage that came from another host is a plain failure here. */
void failure_excuse_usage(void);

/* The sentence, or "". */
const char *failure_text(void);

/* The exit status: 0 until something fails. */
int failure_status(void);

#define fail(...)       (failure_set(EXIT_FAILURE, __VA_ARGS__), -1)
#define fail_usage(...) (failure_set(EXIT_USAGE, __VA_ARGS__), -1)

/* "cannot ACTION", because of errno or of dpv_last_error(). */
#define fail_errno(action) fail("cannot %s: %m", action)
#define fail_verb(action)  fail("cannot %s: %s", action, dpv_last_error())

/* Results that did not reach stdout are a failure too. */
int flush_output(void);

#endif
