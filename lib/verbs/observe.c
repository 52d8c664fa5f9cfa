/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters, dumps and captures. */
#include <stdlib.h>

#include "verbs/args.h"
#include "verbs/objects.h"
#include "worker/status.h"

static int check_room(const struct dpv_counter *counters, int max)
{
	if (max < 0)
		return fail(EINVAL, "max is negative");
	return max && !counters ? fail(EINVAL, "counters is NULL, and max is not 0") : 0;
}

static int fill(struct dpv_counter *counters, int max, const uint64_t *values, int count)
{
	for (int i = 0; i < max && i < count; i++)
		counters[i] = (struct dpv_counter){
			.name = counter_texts[i].name,
			.description = counter_texts[i].description,
			.value = values[i],
		};
	return count;
}

int dpv_query_counters(struct dpv_device *device, struct dpv_counter *counters, int max)
{
	struct counters sum = { 0 };

	if (MISSING(device) || is_inherited(device) || check_room(counters, max))
		return -errno;
	crew_lock(&device->crew);
	crew_count(&device->crew, &sum);
	crew_unlock(&device->crew);
	return fill(counters, max, sum.value, COUNTER_COUNT);
}

int dpv_query_worker_counters(struct dpv_device *device, unsigned int worker,
			      struct dpv_counter *counters, int max)
{
	struct counters sum = { 0 };

	if (MISSING(device) || is_inherited(device) || check_room(counters, max) ||
	    check_range("worker", worker, 0, device->crew.size - 1))
		return -errno;
	crew_lock(&device->crew);
	worker_count(&device->crew.workers[worker], &sum);
	crew_unlock(&device->crew);
	return fill(counters, max, sum.value, COUNTER_COUNT);
}

static void take_status(struct dpv_qp *qp, struct qp_status *status, struct journal *journal)
{
	crew_lock(&qp->device->crew);
	qp_take_status(&qp->wqp, status, journal);
	crew_unlock(&qp->device->crew);
}

int dpv_query_qp_counters(struct dpv_qp *qp, struct dpv_counter *counters, int max)
{
	struct qp_status status;

	if (MISSING(qp) || is_inherited(qp->device) || check_room(counters, max))
		return -errno;
	take_status(qp, &status, NULL);
	return fill(counters, max, status.counts, QP_COUNTER_COUNT);
}

int dpv_query_eec_counters(struct dpv_eec *eec, struct dpv_counter *counters, int max)
{
	return MISSING(eec) ? -EINVAL : dpv_query_qp_counters(&eec->qp, counters, max);
}

int dpv_dump_qp(struct dpv_qp *qp, char *text, size_t size)
{
	struct qp_status status;
	struct journal journal;
	char *whole = NULL;
	size_t length;
	FILE *out;
	int result;

	if (MISSING(qp) || (size && MISSING(text)) || is_inherited(qp->device))
		return -errno;
	take_status(qp, &status, &journal);
	out = open_memstream(&whole, &length);
	if (out)
		print_qp(out, &status, &journal);
	if (out && !fclose(out) && whole)
		result = snprintf(text, size, "%s", whole);
	else
		result = fail(ENOMEM, "there is no memory for the dump");
	free(whole);
	return result;
}

int dpv_dump_eec(struct dpv_eec *eec, char *text, size_t size)
{
	return MISSING(eec) ? -EINVAL : dpv_dump_qp(&eec->qp, text, size);
}

int dpv_start_capture(struct dpv_device *device, const char *path)
{
	if (MISSING(device) || MISSING(path) || is_inherited(device))
		return -errno;
	return recorder_start(&device->links.recorder, &device->crew, path, -1, NULL);
}

int dpv_stop_capture(struct dpv_device *device)
{
	if (MISSING(device) || is_inherited(device))
		return -errno;
	return recorder_stop(&device->links.recorder, &device->crew, NULL);
}
