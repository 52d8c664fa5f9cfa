/* SPDX-License-Identifier: BSD-3-Clause */
/* An object for each process. */
#include "cli/json.h"
#include "top/views.h"

static void put_facts(const struct sample *sample, const struct record *record)
{
	FOR_EACH_FIELD(field, record) {
		if (field->text)
			json_string(field->key, field->text);
		else if (!sample_counter(sample, field->key))
			json_integer(field->key, (int64_t)field->number);
	}
}

/* A report leaves out a QP's counters that are 0, and scripts should not have to know. */
static void put_counters(const struct sample *sample, const struct record *record)
{
	json_open("counters", '{');
	FOR_EACH_RECORD(counter, sample) {
		const char *name = record_text(counter, "name");

		if (counter->kind == DEVICE)
			break;
		if (counter->kind == COUNTER &&
		    (record->kind != QP || record_number(counter, "per_qp")))
			json_integer(name, (int64_t)record_number(record, name));
	}
	json_close('}');
}

static void put_parts(const char *key, const struct sample *sample, const struct record *device,
		      enum kind kind)
{
	const struct record *end = device_end(sample, device);

	json_open(key, '[');
	for (const struct record *part = device; part < end; part++) {
		if (part->kind != kind)
			continue;
		json_open(NULL, '{');
		put_facts(sample, part);
		put_counters(sample, part);
		json_close('}');
	}
	json_close(']');
}

static void put_process(const struct sample *sample)
{
	json_open(NULL, '{');
	json_integer("pid", sample->process.pid);
	put_facts(sample, sample->records);
	json_open("devices", '[');
	FOR_EACH_RECORD(device, sample) {
		if (device->kind != DEVICE)
			continue;
		json_open(NULL, '{');
		put_facts(sample, device);
		put_counters(sample, device);
		put_parts("workers", sample, device, WORKER);
		put_parts("qps", sample, device, QP);
		json_close('}');
	}
	json_close(']');
	json_close('}');
}

void show_json(const struct samples *samples)
{
	FOR_EACH_SAMPLE(sample, samples)
		if (sample->count)
			put_process(sample);
}
