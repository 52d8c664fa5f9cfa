/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/histogram.h"

#include <math.h>
#include <string.h>

#include "cli/clock.h"
#include "cli/util.h"

void histogram_reset(struct histogram *histogram)
{
	memset(histogram, 0, sizeof(*histogram));
	histogram->start_ns = clock_ns();
	histogram->start_ticks = clock_ticks();
}

/* A bucket is a small floating-point number: how far the value was shifted, and what is left. */
void histogram_add(struct histogram *histogram, uint64_t ticks)
{
	unsigned int top_bit = 63 - __builtin_clzll(ticks | 1U << HISTOGRAM_PRECISION);
	unsigned int shift = top_bit - HISTOGRAM_PRECISION;

	histogram->buckets[(shift << HISTOGRAM_PRECISION) + (ticks >> shift)]++;
	histogram->samples++;
	histogram->total_ticks += ticks;
}

static double bucket_middle(unsigned int bucket)
{
	unsigned int shift = max(bucket >> HISTOGRAM_PRECISION, 1) - 1;
	uint64_t low = (uint64_t)(bucket - (shift << HISTOGRAM_PRECISION)) << shift;

	return low + ((UINT64_C(1) << shift) - 1) / 2.0;
}

/* The smallest sample that at least this many thousandths of all do not exceed. */
static double quantile(const struct histogram *histogram, unsigned int thousandths)
{
	uint64_t rank = max((histogram->samples * thousandths + 999) / 1000, 1), seen = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += histogram->buckets[i];
		if (seen >= rank)
			return bucket_middle(i);
	}
	return NAN;
}

/* The time since the reset tells how long a tick is, so nothing is calibrated beforehand. */
struct percentiles histogram_summary(const struct histogram *histogram, double scale)
{
	double elapsed_us = (clock_ns() - histogram->start_ns) / 1e3;
	double unit = scale * elapsed_us / (clock_ticks() - histogram->start_ticks);

	return (struct percentiles){
		.min = unit * quantile(histogram, 0),
		.p50 = unit * quantile(histogram, 500),
		.p99 = unit * quantile(histogram, 990),
		.p999 = unit * quantile(histogram, 999),
		.max = unit * quantile(histogram, 1000),
		.mean = histogram->samples ? unit * histogram->total_ticks / histogram->samples
					   : NAN,
	};
}
