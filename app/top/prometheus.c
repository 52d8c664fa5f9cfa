/* SPDX-License-Identifier: BSD-3-Clause */
/* Prometheus's text format, in which all the lines of a metric must stand together. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/util.h"
#include "top/views.h"

static const char *const scopes[KINDS] = { [DEVICE] = "device", [WORKER] = "worker", [QP] = "qp" };

struct metric {
	enum kind kind;
	const char *key; /* "info" is always 1, and has the record's texts as labels. */
	const char *help;
	bool is_counter;
	const char *name; /* If not the key. Prometheus keeps names in _count for histograms. */
};

static const struct metric gauges[] = {
	{ DEVICE, "info", .help = "a device's process, port and settings" },
	{ DEVICE, "qp_count", "QPs, EE contexts and XRC SRQs", .name = "qps" },
	{ WORKER, "qp_count", "QPs, EE contexts and XRC SRQs", .name = "qps" },
	{ QP, "info", .help = "a QP's type, state and peer, and what it waits for" },
	{ QP, "posted_sends", .help = "sends posted and not done" },
	{ QP, "posted_receives", .help = "receives posted and not done" },
};

static void put_escaped(const char *text, const char *special)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			putchar('\\');
		putchar(*text);
	}
}

static void put_name(const struct metric *metric)
{
	printf("dpverbs_%s_%s%s", scopes[metric->kind], metric->name ? metric->name : metric->key,
	       metric->is_counter ? "_total" : "");
}

static void put_heading(const struct metric *metric)
{
	fputs("# HELP ", stdout);
	put_name(metric);
	putchar(' ');
	put_escaped(metric->help, "\\");
	fputs("\n# TYPE ", stdout);
	put_name(metric);
	puts(metric->is_counter ? " counter" : " gauge");
}

static void put_texts(const struct record *record)
{
	FOR_EACH_FIELD(field, record) {
		if (!field->text || !*field->text || !strcmp(field->key, "error"))
			continue;
		printf(",%s=\"", field->key);
		put_escaped(field->text, "\\\"");
		putchar('"');
	}
}

static void put_line(const struct metric *metric, const struct sample *sample,
		     const struct record *record)
{
	bool is_info = !strcmp(metric->key, "info");

	put_name(metric);
	printf("{pid=\"%d\",device=\"%" PRIu64 "\"", sample->process.pid, record->id >> 32);
	if (record->kind == WORKER)
		printf(",worker=\"%" PRIu64 "\"", record_number(record, "worker"));
	if (record->kind == QP)
		printf(",qp_num=\"%" PRIu64 "\"", record_number(record, "qp_num"));
	if (is_info && record->kind == DEVICE)
		put_texts(sample->records);
	if (is_info && *record_text(record, "peer_ip"))
		printf(",peer_qp_num=\"%" PRIu64 "\"", record_number(record, "peer_qp_num"));
	if (is_info)
		put_texts(record);
	printf("} %" PRIu64 "\n", is_info ? 1 : record_number(record, metric->key));
}

/* Thousands of QPs would have dozens of series each, so their counters appear once they count. */
static void put_metric(const struct samples *samples, const struct metric *metric)
{
	bool has_heading = false;

	FOR_EACH_SAMPLE(sample, samples) {
		FOR_EACH_RECORD(record, sample) {
			if (record->kind != metric->kind ||
			    (metric->is_counter && record->kind == QP &&
			     !record_number(record, metric->key)))
				continue;
			if (!has_heading)
				put_heading(metric);
			has_heading = true;
			put_line(metric, sample, record);
		}
	}
}

/* Processes may be of different releases, and so have different counters. */
static bool is_first_to_have(const struct samples *samples, const struct sample *sample,
			     const char *name)
{
	for (const struct sample *other = samples->each; other < sample; other++)
		if (sample_counter(other, name))
			return false;
	return true;
}

static void put_counter(const struct samples *samples, const struct record *counter)
{
	struct metric metric = { DEVICE, record_text(counter, "name"),
				 record_text(counter, "description"), .is_counter = true };

	for (; metric.kind <= QP; metric.kind++)
		put_metric(samples, &metric);
}

void show_prometheus(const struct samples *samples)
{
	for (size_t i = 0; i < ARRAY_SIZE(gauges); i++)
		put_metric(samples, &gauges[i]);
	FOR_EACH_SAMPLE(sample, samples)
		FOR_EACH_RECORD(record, sample)
			if (record->kind == COUNTER &&
			    is_first_to_have(samples, sample, record_text(record, "name")))
				put_counter(samples, record);
}
