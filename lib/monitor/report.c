/* SPDX-License-Identifier: BSD-3-Clause */
/* What there is to tell of a device. It is copied during a short visit, and written out after. */
#include <errno.h>

#include "monitor/internal.h"
#include "util/error.h"

/* A visit holds up the traffic, so it takes only so many QPs, or looks at so many numbers. */
enum { QPS_A_VISIT = 32, NUMBERS_A_VISIT = 4096 };

static void report_counters(struct report *report, const struct counters *counters)
{
	for (int i = 0; i < COUNTER_COUNT; i++)
		report->number(report, counter_texts[i].name, counters->value[i]);
}

static uint32_t qp_count(const struct crew *crew)
{
	uint32_t count = 0;

	FOR_EACH_WORKER(worker, crew)
		count += worker->qp_count;
	return count;
}

static const char *progress_name(enum dpv_progress_mode mode)
{
	if (mode == DPV_PROGRESS_AUTO)
		return "auto";
	return mode == DPV_PROGRESS_CALLER ? "caller" : "dedicated";
}

int report_device(struct report *report, const struct subject *subject)
{
	struct crew *crew = subject->crew;
	const struct ip_config *config = ip_config(&crew->ip);
	struct counters counters = { 0 };
	uint32_t qps;

	if (crew_visit(crew))
		return -errno;
	crew_count(crew, &counters);
	qps = qp_count(crew);
	crew_end_visit(crew);
	report->number(report, "device", subject->number);
	report->text(report, "port", crew->ip.link->name);
	report->text(report, "driver", crew->ip.link->driver);
	report->text(report, "state", crew->link_is_up ? "active" : "down");
	report->text(report, "ip", config->count ? GID_TEXT(&config->addresses->gid) : "");
	report->number(report, "link_mtu", config->mtu);
	report->text(report, "progress", progress_name(crew->workers->mode));
	report->number(report, "worker_count", crew->size);
	report->number(report, "qp_count", qps);
	report_counters(report, &counters);
	return 0;
}

int report_worker(struct report *report, const struct subject *subject, uint32_t index)
{
	struct crew *crew = subject->crew;
	struct counters counters = { 0 };
	uint32_t qps;

	if (index >= crew->size)
		return fail(EINVAL, "its device has no worker %u", index);
	if (crew_visit(crew))
		return -errno;
	worker_count(&crew->workers[index], &counters);
	qps = crew->workers[index].qp_count;
	crew_end_visit(crew);
	report->number(report, "worker", index);
	report->number(report, "qp_count", qps);
	report_counters(report, &counters);
	return 0;
}

void report_qp(struct report *report, const struct qp_status *status, bool is_whole)
{
	report->number(report, "qp_num", status->num);
	report->text(report, "type", status->type);
	report->text(report, "state", status->state);
	report->number(report, "worker", status->worker);
	report->text(report, "peer_ip", status->has_peer ? GID_TEXT(&status->peer_ip) : "");
	report->number(report, "peer_qp_num", status->has_peer ? status->peer_qp : 0);
	report->number(report, "path_mtu", status->mtu);
	report->number(report, "posted_sends", status->sends);
	report->number(report, "posted_receives", status->receives);
	report->text(report, "waiting_for", wait_texts[status->wait].name);
	report->text(report, "error", status->error ? status->error : "");
	for (int i = 0; i < QP_COUNTER_COUNT; i++)
		if (is_whole || status->counts[i])
			report->number(report, counter_texts[i].name, status->counts[i]);
}

int subject_take_qp(const struct subject *subject, uint32_t num, struct qp_status *status,
		    struct journal *journal)
{
	const struct worker_qp *wqp;

	if (crew_visit(subject->crew))
		return -errno;
	wqp = crew_find_qp(subject->crew, num);
	if (wqp)
		qp_take_status(wqp, status, journal);
	crew_end_visit(subject->crew);
	return wqp ? 0 : fail(ENOENT, "it has no QP 0x%06x", num);
}

/* Returns how many it took, and moves *index past those that it looked at. */
static unsigned int take_some(const struct crew *crew, uint32_t *index, struct qp_status *statuses)
{
	uint32_t end = RTE_MIN(*index + NUMBERS_A_VISIT, crew->qp_index_end);
	unsigned int count = 0;

	for (; *index < end && count < QPS_A_VISIT; ++*index) {
		const struct worker_qp *wqp = crew_find_qp(crew, crew->qp_base | *index);

		if (wqp)
			qp_take_status(wqp, &statuses[count++], NULL);
	}
	if (*index >= crew->qp_index_end)
		*index = QP_NUMS;
	return count;
}

int subject_each_qp(const struct subject *subject, uint32_t first,
		    bool (*take)(const struct qp_status *status, void *context), void *context)
{
	struct crew *crew = subject->crew;

	for (uint32_t index = first - RTE_MIN(first, crew->qp_base); index < QP_NUMS;) {
		struct qp_status statuses[QPS_A_VISIT];
		unsigned int count;

		if (crew_visit(crew))
			return -errno;
		count = take_some(crew, &index, statuses);
		crew_end_visit(crew);
		for (unsigned int i = 0; i < count; i++)
			if (!take(&statuses[i], context))
				return 0;
	}
	return 0;
}
