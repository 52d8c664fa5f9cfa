/* SPDX-License-Identifier: BSD-3-Clause */
/* The course of one test, which is the same at both ends. */
#ifndef DPV_APP_PERF_MEASURE_H
#define DPV_APP_PERF_MEASURE_H

#include "perf/end.h"
#include "perf/histogram.h"

struct result {
	struct tally tally;
	struct percentiles latency;
	uint64_t lost;
	bool started; /* Traffic began, so that even a failure has figures. */
	bool hugepages;
	uint32_t depth;
};

/* Run the test, and give what this end saw. */
int measure(struct end *end, const struct test *test, struct result *result);

/* Add what the server saw to what the client did. */
void result_merge(struct result *result, const struct test *test, const struct tally *server);

#endif
