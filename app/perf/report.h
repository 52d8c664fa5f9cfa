/* SPDX-License-Identifier: BSD-3-Clause */
/* Results, as a table for people or as JSON. */
#ifndef DPV_APP_PERF_REPORT_H
#define DPV_APP_PERF_REPORT_H

#include "perf/measure.h"

void report_heading(const struct end *end, const struct test *test);
void report_row(const struct end *end, const struct test *test, const struct result *result);

/* error is NULL unless the test failed. */
void report_json(const struct end *end, const struct test *test, const struct result *result,
		 const char *error);

#endif
