/* SPDX-License-Identifier: BSD-3-Clause */
/* One process's report, as records of named fields. lib/monitor/requests.c has its form. */
#ifndef DPV_APP_TOP_SAMPLE_H
#define DPV_APP_TOP_SAMPLE_H

#include <stdbool.h>
#include <stdint.h>

#include "top/process.h"

enum kind { PROCESS, COUNTER, DEVICE, WORKER, QP, KINDS };

struct field {
	const char *key;
	const char *text; /* NULL for a number. */
	uint64_t number;
};

struct record {
	enum kind kind;
	uint64_t id; /* Rises through a sample, and is the same in the next. */
	const struct field *fields;
	size_t field_count;
};

struct sample {
	struct process process; /* Its connection is not the sample's. */
	uint64_t taken_ns;
	struct record *records; /* None if the process refused. */
	size_t count;
	struct field *fields;
	char *text;
};

struct samples {
	struct sample *each;
	size_t count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH(type, name, array, count) \
	for (const struct type *name = (array); name && name < (array) + (count); name++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define FOR_EACH_SAMPLE(name, samples) FOR_EACH(sample, name, (samples)->each, (samples)->count)
#define FOR_EACH_RECORD(name, sample)  FOR_EACH(record, name, (sample)->records, (sample)->count)
#define FOR_EACH_FIELD(name, record)   FOR_EACH(field, name, (record)->fields, (record)->field_count)

/* Ask each process. One that refuses is no failure. Returns 0 or fail(). */
int samples_take(struct samples *samples, const struct processes *processes);
void samples_free(struct samples *samples);

/* What a record of a sample was in earlier ones, or NULL; and how long ago that was. */
const struct record *samples_recall(const struct samples *earlier, const struct sample *sample,
				    const struct record *record, double *seconds);

/* Past a device's last worker and QP. */
const struct record *device_end(const struct sample *sample, const struct record *device);

/* The record of the counter with that name, or NULL. */
const struct record *sample_counter(const struct sample *sample, const char *name);

/* A field that is missing is "" or 0. */
const char *record_text(const struct record *record, const char *key);
uint64_t record_number(const struct record *record, const char *key);

/* Whether a counter's record is that of a reason to drop. */
bool counts_drops(const struct record *counter);

#endif
