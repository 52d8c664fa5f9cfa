/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting a worker up. */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/error.h"
#include "worker/internal.h"

int worker_init(struct worker *worker, struct crew *crew, struct link *link,
		const struct worker_config *config)
{
	unsigned int index = (unsigned int)(worker - crew->workers);
	/* The first watches the link for all. One with no outside has no state to watch. */
	bool watches = !index && link->info.wait_fd != LINK_SILENT && !link->info.fabric;

	*worker = (struct worker){
		.crew = crew,
		.index = index,
		.mode = config->mode,
		.alone = config->one_caller && config->mode == DPV_PROGRESS_CALLER,
		.holds_acks = config->late_ack && config->mode != DPV_PROGRESS_DEDICATED,
		.link = link,
		.fabric = index ? NULL : link->info.fabric,
		.clock = config->clock,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.cpu = -1,
		.commons.taken = &crew->commons_taken,
		.site = worker_site,
		.rx_burst = LINK_BURST,
		.tx_burst = LINK_BURST,
		.unpark_at = NEVER,
		.cm_at = NEVER,
		.check_link_at = watches ? 0 : NEVER,
	};
	if (worker->wake_fd < 0)
		return fail(errno, "cannot make the worker's eventfd: %s", strerror(errno));
	worker->site.now = &worker->now;
	worker->site.has_siblings = link->info.fabric;
	early_pool_init(&worker->site.early, &worker->counters.value[COUNT_rx_no_room]);
	notifier_init(&worker->notifier, &crew->events);
	event_source_init(&worker->port_events, &worker->notifier, NULL);
	TAILQ_INIT(&worker->ready);
	TAILQ_INIT(&worker->parked);
	outbox_init(&worker->outbox, link);
	worker->qps = calloc(QP_NUMS, sizeof(struct worker_qp *));
	/* Other workers may each be making a stand-in as the limit is reached. */
	if (worker->qps && !timers_init(&worker->timers, QP_NUMS + MAX_STAND_INS + MAX_WORKERS))
		return 0;
	worker_fini(worker);
	return fail(ENOMEM, "there is no memory for the worker's tables");
}

void worker_fini(struct worker *worker)
{
	handover_fini(worker);
	outbox_fini(&worker->outbox, worker->link);
	early_pool_fini(&worker->site.early);
	timers_fini(&worker->timers);
	free(worker->qps);
	close(worker->wake_fd);
}
