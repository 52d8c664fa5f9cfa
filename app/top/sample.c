/* SPDX-License-Identifier: BSD-3-Clause */
#include "top/sample.h"

#include <string.h>

#include "cli/clock.h"
#include "cli/failure.h"

static const struct {
	const char *name;
	const char *key; /* Of its number. */
} kinds[KINDS] = {
	[PROCESS] = { "process", "" },     [COUNTER] = { "counter", "" },
	[DEVICE] = { "device", "device" }, [WORKER] = { "worker", "worker" },
	[QP] = { "qp", "qp_num" },
};

static const struct field *find_field(const struct record *record, const char *key)
{
	FOR_EACH_FIELD(field, record)
		if (!strcmp(field->key, key))
			return field;
	return NULL;
}

const char *record_text(const struct record *record, const char *key)
{
	const struct field *field = find_field(record, key);

	return field && field->text ? field->text : "";
}

uint64_t record_number(const struct record *record, const char *key)
{
	const struct field *field = find_field(record, key);

	return field ? field->number : 0;
}

static bool is_name(const char *text, size_t length)
{
	return length && strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_") == length;
}

/* False if it is of a form that we do not know. */
static bool read_field(char *text, struct field *field)
{
	char *mark = text + strcspn(text, "=#");

	if (!*mark || !is_name(text, mark - text))
		return false;
	*field = (struct field){ .key = text };
	if (*mark == '=')
		field->text = mark + 1;
	else
		field->number = strtoull(mark + 1, NULL, 10);
	*mark = '\0';
	return true;
}

static bool read_record(char *line, struct record *record, struct field *fields)
{
	const char *kind = strsep(&line, "\t"), *name;

	*record = (struct record){ .fields = fields };
	while (record->kind < KINDS && strcmp(kind, kinds[record->kind].name) != 0)
		record->kind++;
	while (line)
		record->field_count +=
			read_field(strsep(&line, "\t"), &fields[record->field_count]);
	name = record_text(record, "name");
	return record->kind == COUNTER ? is_name(name, strlen(name)) : record->kind < KINDS;
}

static size_t count_of(const char *text, char c)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == c;
	return count;
}

static int parse(struct sample *sample)
{
	char *rest = sample->text;
	struct field *fields = calloc(count_of(rest, '\t') + 1, sizeof(*fields));
	uint64_t device = 0;

	sample->fields = fields;
	sample->records = calloc(count_of(rest, '\n') + 1, sizeof(struct record));
	if (!fields || !sample->records)
		return fail_errno("keep a report");
	while (rest) {
		struct record *record = &sample->records[sample->count];
		uint32_t number;

		if (!read_record(strsep(&rest, "\n"), record, fields))
			continue;
		number = record_number(record, kinds[record->kind].key);
		if (record->kind == DEVICE)
			device = number;
		record->id = device << 32 | (uint64_t)record->kind << 24 | number;
		fields += record->field_count;
		sample->count++;
	}
	return 0;
}

int samples_take(struct samples *samples, const struct processes *processes)
{
	*samples = (struct samples){ calloc(processes->count + 1, sizeof(struct sample)), 0 };
	if (!samples->each)
		return fail_errno("keep the reports");
	while (samples->count < processes->count) {
		struct sample *sample = &samples->each[samples->count];

		sample->process = processes->each[samples->count++];
		sample->text = process_ask(&sample->process, "report", -1);
		sample->taken_ns = clock_ns();
		if (sample->text && parse(sample)) {
			samples_free(samples);
			return -1;
		}
	}
	return 0;
}

void samples_free(struct samples *samples)
{
	FOR_EACH_SAMPLE(sample, samples) {
		free(sample->records);
		free(sample->fields);
		free(sample->text);
	}
	free(samples->each);
	*samples = (struct samples){ 0 };
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t left = ((const struct record *)a)->id, right = ((const struct record *)b)->id;

	return (left > right) - (left < right);
}

const struct record *samples_recall(const struct samples *earlier, const struct sample *sample,
				    const struct record *record, double *seconds)
{
	FOR_EACH_SAMPLE(old, earlier) {
		if (old->process.pid != sample->process.pid || !old->count)
			continue;
		*seconds = (double)(sample->taken_ns - old->taken_ns) / SECOND;
		return bsearch(record, old->records, old->count, sizeof(*record), compare_ids);
	}
	return NULL;
}

const struct record *device_end(const struct sample *sample, const struct record *device)
{
	do
		device++;
	while (device < sample->records + sample->count && device->kind != DEVICE);
	return device;
}

const struct record *sample_counter(const struct sample *sample, const char *name)
{
	FOR_EACH_RECORD(record, sample) {
		if (record->kind == DEVICE)
			break;
		if (record->kind == COUNTER && !strcmp(record_text(record, "name"), name))
			return record;
	}
	return NULL;
}

bool counts_drops(const struct record *counter)
{
	return counter &&
	       !strncmp(record_text(counter, "description"), "dropped", strlen("dropped"));
}
