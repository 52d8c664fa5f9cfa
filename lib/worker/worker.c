/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting a worker up. */
#include <errno.h>
#include <stdlib.h>

#include "util/error.h"
#include "wire/icrc.h"
#include "worker/internal.h"

static void free_state(struct worker *worker)
{
	notifier_fini(&worker->notifier);
	outbox_fini(&worker->outbox, worker->link);
	ip_host_fini(&worker->ip);
	timers_fini(&worker->timers);
	free(worker->qps);
}

int worker_start(struct worker *worker, struct link *link, const struct worker_config *config)
{
	int error;

	clock_init();
	icrc_init();
	*worker = (struct worker){
		.mode = config->mode,
		.alone = config->one_caller && config->mode == DPV_PROGRESS_CALLER,
		.holds_acks = config->late_ack && config->mode != DPV_PROGRESS_DEDICATED,
		.link = link,
		.clock = config->clock,
		.unpark_at = NEVER,
		/* A link with no outside has no state to watch. */
		.check_link_at = link->info.wait_fd == LINK_SILENT ? NEVER : 0,
		.link_was_up = link_is_up(link),
	};
	error = notifier_init(&worker->notifier);
	if (error)
		return error;
	event_source_init(&worker->port_events, &worker->notifier, NULL);
	worker->qps = calloc(QP_NUMS, sizeof(struct worker_qp *));
	TAILQ_INIT(&worker->ready);
	TAILQ_INIT(&worker->parked);
	outbox_init(&worker->outbox, link);
	if (!worker->qps || timers_init(&worker->timers, QP_NUMS) ||
	    ip_host_init(&worker->ip, &config->ip, &link->info, &worker->counters))
		error = fail(ENOMEM, "there is no memory for the worker's tables");
	else
		error = worker_thread_start(worker, &config->cpus);
	if (error)
		free_state(worker);
	return error;
}

void worker_stop(struct worker *worker)
{
	worker_thread_stop(worker);
	free_state(worker);
}
