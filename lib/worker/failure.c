/* SPDX-License-Identifier: BSD-3-Clause */
/* The log line of a QP, or an SRD send, that has failed. */
#include <stdlib.h>

#include "util/log.h"
#include "worker/internal.h"
#include "worker/status.h"

/* A lost peer may fail thousands of QPs at once, all for one cause. */
enum { LINES_A_SECOND = 10, MAX_LINE = 512 };

/* Returns the failures of this second so far, in the whole process. A race only adds a line. */
static unsigned int count_failure(void)
{
	static _Atomic uint64_t began_at;
	static atomic_uint failures;
	uint64_t now = clock_now();

	if (!failures || now > began_at + SEC) {
		began_at = now;
		failures = 0;
	}
	return ++failures;
}

static const struct packet_digest *refused_request(const struct qp *qp)
{
	const struct journal_entry *entry;

	for (uint32_t age = 0; (entry = journal_entry(qp->journal, age)); age++) {
		if (entry->event == NOTE_REFUSAL)
			return &entry->packet;
		if (entry->event == NOTE_RESET)
			break;
	}
	return NULL;
}

static void print_failure(FILE *out, struct qp *qp, const struct send_wqe *send)
{
	const struct packet_digest *request = refused_request(qp);
	struct qp_status status;

	qp_take_status(worker_qp_of(qp), &status, NULL);
	print_qp_name(out, &status);
	fprintf(out, " went to %s: %s", status.state, status.error);
	if (send) {
		fputs(" [", out);
		print_send(out, send);
		fputc(']', out);
	} else if (request) {
		fputs(" [", out);
		print_packet(out, request);
		fputc(']', out);
	}
}

static bool may_log(void)
{
	unsigned int failures;

	if (!log_enabled(LEVEL_WARNING))
		return false;
	failures = count_failure();
	if (failures == LINES_A_SECOND + 1)
		log_line(LEVEL_WARNING, "more QPs have failed, and are not logged for a second");
	return failures <= LINES_A_SECOND;
}

void worker_log_failure(struct qp *qp, const struct send_wqe *send)
{
	char line[MAX_LINE] = "";
	FILE *out;

	if (!may_log())
		return;
	out = fmemopen(line, sizeof(line) - 1, "w");
	if (out) {
		print_failure(out, qp, send);
		fclose(out);
	}
	log_line(LEVEL_WARNING, "%s", out ? line : qp->error);
}

void worker_log_failed_send(struct qp *qp, const struct send_wqe *send, enum dpv_wc_status status,
			    const char *why)
{
	char line[MAX_LINE] = "";
	FILE *out;

	if (!may_log())
		return;
	out = fmemopen(line, sizeof(line) - 1, "w");
	if (out) {
		fprintf(out, "SRD QP 0x%06x: a send to QP 0x%06x", qp->num, send->ud.dest_qp);
		if (send->ud.path)
			fprintf(out, " at %s", GID_TEXT(&send->ud.path->peer_ip));
		fprintf(out, " ended in %s: %s [", dpv_wc_status_str(status), why);
		print_send(out, send);
		fputc(']', out);
		fclose(out);
	}
	log_line(LEVEL_WARNING, "%s", out ? line : why);
}
