/* SPDX-License-Identifier: BSD-3-Clause */
/* Each device, and below it its QPs: first those in trouble, and then the busiest. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/failure.h"
#include "cli/util.h"
#include "top/views.h"

enum { DEVICE_LINES = 6 };
enum rank { FAILED, STUCK, BUSY, IDLE };

struct row {
	const struct record *record;
	enum rank rank;
	double tx_gbps, rx_gbps, tx_mpps, rx_mpps;
};

struct view {
	const struct samples *earlier;
	const struct sample *sample;
	size_t rows; /* For each device. */
};

/* A QP's number may have passed to another since. */
static double rate(const struct view *view, const struct record *record, const char *key)
{
	double seconds = 0;
	const struct record *old = samples_recall(view->earlier, view->sample, record, &seconds);
	uint64_t now = record_number(record, key), then = old ? record_number(old, key) : 0;

	return seconds > 0 ? (double)(now - (then <= now ? then : 0)) / seconds : 0;
}

static enum rank rank_of(const struct row *row)
{
	const char *wait = record_text(row->record, "waiting_for");

	if (*record_text(row->record, "error"))
		return FAILED;
	if (strcmp(wait, "nothing") != 0 && strcmp(wait, "connect") != 0 &&
	    (!row->rx_mpps || strstr(wait, "receive")))
		return STUCK;
	return row->tx_mpps || row->rx_mpps ? BUSY : IDLE;
}

static struct row make_row(const struct view *view, const struct record *record)
{
	struct row row = {
		.record = record,
		.tx_gbps = rate(view, record, "tx_bytes") * 8 / 1e9,
		.rx_gbps = rate(view, record, "rx_bytes") * 8 / 1e9,
		.tx_mpps = rate(view, record, "tx_frames") / 1e6,
		.rx_mpps = rate(view, record, "rx_frames") / 1e6,
	};

	row.rank = rank_of(&row);
	return row;
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *left = a, *right = b;
	double lead = left->tx_gbps + left->rx_gbps - right->tx_gbps - right->rx_gbps;

	if (left->rank != right->rank)
		return (int)left->rank - (int)right->rank;
	if (lead)
		return lead > 0 ? -1 : 1;
	return left->record < right->record ? -1 : 1;
}

/* With names, it prints each reason. Returns the sum. */
static uint64_t count_drops(const struct view *view, const struct record *record, bool names)
{
	uint64_t sum = 0;

	FOR_EACH_FIELD(field, record) {
		if (!field->number || !counts_drops(sample_counter(view->sample, field->key)))
			continue;
		if (names)
			printf("%s %s %" PRIu64, sum ? "," : "", field->key, field->number);
		sum += field->number;
	}
	return sum;
}

static void print_device(const struct view *view, const struct record *device)
{
	struct row row = make_row(view, device);

	printf("%s[%d] device %" PRIu64 ": %s %s, %s, %s, workers %" PRIu64 ", QPs %" PRIu64 "\n",
	       record_text(view->sample->records, "name"), view->sample->process.pid,
	       record_number(device, "device"), record_text(device, "port"),
	       record_text(device, "ip"), record_text(device, "state"),
	       record_text(device, "progress"), record_number(device, "worker_count"),
	       record_number(device, "qp_count"));
	printf("  tx %.3f Gb/s %.3f Mpps, rx %.3f Gb/s %.3f Mpps, retransmits %" PRIu64
	       ", timeouts %" PRIu64 "\n  dropped:",
	       row.tx_gbps, row.tx_mpps, row.rx_gbps, row.rx_mpps,
	       record_number(device, "retransmits"), record_number(device, "timeouts"));
	puts(count_drops(view, device, true) ? "" : " nothing");
}

static void print_row(const struct view *view, const struct row *row)
{
	const struct record *qp = row->record;
	const char *peer_ip = record_text(qp, "peer_ip");
	char peer[80] = "-";

	if (*peer_ip)
		snprintf(peer, sizeof(peer), "0x%06" PRIx64 "@%s", record_number(qp, "peer_qp_num"),
			 peer_ip);
	printf("  0x%06" PRIx64 " %-8s %-5s %-20s %7.3f %7.3f %6.3f %7" PRIu64 " %6" PRIu64
	       " %6" PRIu64 " %5" PRIu64 " %5" PRIu64 " %s\n",
	       record_number(qp, "qp_num"), record_text(qp, "type"), record_text(qp, "state"), peer,
	       row->tx_gbps, row->rx_gbps, row->tx_mpps + row->rx_mpps,
	       record_number(qp, "retransmits"),
	       record_number(qp, "rx_rnr_naks") + record_number(qp, "tx_rnr_naks"),
	       count_drops(view, qp, false), record_number(qp, "posted_sends"),
	       record_number(qp, "posted_receives"), record_text(qp, "waiting_for"));
	if (row->rank == FAILED)
		printf("    %s\n", record_text(qp, "error"));
}

static void print_rows(const struct view *view, const struct row *rows, size_t count)
{
	/* A failure's sentence may wrap. */
	enum { FAILURE_LINES = 3 };
	size_t shown = 0;

	printf("  %-8s %-8s %-5s %-20s %7s %7s %6s %7s %6s %6s %5s %5s %s\n", "QP", "TYPE", "STATE",
	       "PEER", "TX Gb/s", "RX Gb/s", "Mpps", "RETRANS", "RNR", "DROPS", "SENDS", "RECVS",
	       "WAITS FOR");
	for (size_t lines = 0; shown < count && lines < view->rows; shown++) {
		print_row(view, &rows[shown]);
		lines += rows[shown].rank == FAILED ? FAILURE_LINES : 1;
	}
	if (shown < count)
		printf("  and %zu more\n", count - shown);
}

static int show_device(const struct view *view, const struct record *device)
{
	const struct record *end = device_end(view->sample, device);
	struct row *rows = calloc(end - device, sizeof(*rows));
	size_t count = 0;

	if (!rows)
		return fail_errno("sort the QPs");
	for (const struct record *record = device; record < end; record++)
		if (record->kind == QP)
			rows[count++] = make_row(view, record);
	qsort(rows, count, sizeof(*rows), compare_rows);
	print_device(view, device);
	if (count)
		print_rows(view, rows, count);
	putchar('\n');
	free(rows);
	return 0;
}

static size_t rows_for_each_device(const struct samples *samples, size_t lines)
{
	size_t devices = 0;

	FOR_EACH_SAMPLE(sample, samples)
		FOR_EACH_RECORD(record, sample)
			devices += record->kind == DEVICE;
	return max(lines / max(devices, 1), DEVICE_LINES + 1) - DEVICE_LINES;
}

int show_table(const struct samples *samples, const struct samples *earlier, size_t lines)
{
	struct view view = { earlier, NULL, rows_for_each_device(samples, lines) };

	if (!samples->count)
		puts("no process has a dpverbs device open");
	FOR_EACH_SAMPLE(sample, samples) {
		view.sample = sample;
		if (!sample->count)
			printf("process %d: %s\n\n", sample->process.pid, sample->process.refusal);
		FOR_EACH_RECORD(record, sample)
			if (record->kind == DEVICE && show_device(&view, record))
				return -1;
	}
	return 0;
}
