/* SPDX-License-Identifier: BSD-3-Clause */
/* Any number of durations in constant space, each kept to one part in a thousand. */
#ifndef DPV_APP_PERF_HISTOGRAM_H
#define DPV_APP_PERF_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_PRECISION 10
#define HISTOGRAM_BUCKETS   ((64 - HISTOGRAM_PRECISION + 1) << HISTOGRAM_PRECISION)

struct histogram {
	uint64_t start_ns, start_ticks;
	uint64_t samples, total_ticks;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* In microseconds, or NAN without samples. */
struct percentiles {
	double min, p50, p99, p999, max, mean;
};

void histogram_reset(struct histogram *histogram);

/* Add a difference of clock_ticks(). */
void histogram_add(struct histogram *histogram, uint64_t ticks);

/* Summarise the durations, each multiplied by scale. */
struct percentiles histogram_summary(const struct histogram *histogram, double scale);

#endif
