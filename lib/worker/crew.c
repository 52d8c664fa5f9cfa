/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker/crew.h"

#include <errno.h>
#include <stdlib.h>

#include "util/error.h"
#include "wire/icrc.h"
#include "worker/cpus.h"
#include "worker/internal.h"

/* Frames go home before any worker's rings do. */
static void free_state(struct crew *crew)
{
	FOR_EACH_WORKER(worker, crew)
		handover_recall(worker);
	FOR_EACH_WORKER(worker, crew)
		worker_fini(worker);
	cm_fini(&crew->cm);
	map_destroy(crew->raw_qps);
	ip_host_fini(&crew->ip);
	mailbox_fini(&crew->events);
	free(crew->workers);
	free(crew->owners);
}

static int make_state(struct crew *crew, struct link *const *links,
		      const struct crew_config *config)
{
	crew->workers = aligned_alloc(alignof(struct worker), config->size * sizeof(struct worker));
	crew->owners = calloc(QP_NUMS, sizeof(*crew->owners));
	if (!crew->workers || !crew->owners ||
	    ip_host_init(&crew->ip, &config->ip, &links[0]->info))
		return fail(ENOMEM, "there is no memory for the workers' tables");
	if (links[0]->info.fabric && links[0]->info.fabric->has_new_uplink)
		ip_host_follow(&crew->ip, &links[0]->info.fabric->uplink);
	cm_init(&crew->cm, &crew->ip, &config->pkeys, &worker_cm_hooks);
	for (; crew->size < config->size; crew->size++) {
		if (worker_init(&crew->workers[crew->size], crew, links[crew->size],
				&config->worker))
			return -errno;
	}
	FOR_EACH_WORKER(worker, crew)
		if (handover_init(worker))
			return fail(ENOMEM, "there is no memory for the workers' rings");
	return 0;
}

static int start_threads(struct crew *crew, const cpu_set_t *named)
{
	int cpus[MAX_WORKERS];

	if (crew->workers->mode != DPV_PROGRESS_DEDICATED) {
		FOR_EACH_WORKER(worker, crew)
			if (worker_start_background(worker, CPU_COUNT(named) ? named : NULL))
				return -errno;
		return 0;
	}
	if (cpus_choose(named, crew->ip.link->numa_node, cpus, crew->size))
		return -errno;
	FOR_EACH_WORKER(worker, crew)
		if (worker_start_dedicated(worker, cpus[worker->index]))
			return -errno;
	return 0;
}

int crew_start(struct crew *crew, struct link *const *links, const struct crew_config *config)
{
	int error;

	clock_init();
	icrc_init();
	*crew = (struct crew){ .qp_base = link_slot(&links[0]->info) << QP_SLOT_SHIFT,
			       .announces = config->announces,
			       .is_promiscuous = config->is_promiscuous,
			       .link_is_up = link_is_up(links[0]) };
	error = mailbox_init(&crew->events);
	if (error)
		return error;
	error = make_state(crew, links, config);
	if (!error)
		error = start_threads(crew, &config->cpus);
	if (error)
		crew_stop(crew);
	return error;
}

void crew_stop(struct crew *crew)
{
	FOR_EACH_WORKER(worker, crew)
		worker_stop_thread(worker);
	free_state(crew);
}

void crew_lock(struct crew *crew)
{
	FOR_EACH_WORKER(worker, crew)
		worker_lock(worker);
}

/* The first goes last, so that the next control call finds none held by this one. */
void crew_unlock(struct crew *crew)
{
	for (unsigned int i = crew->size; i--;)
		worker_unlock(&crew->workers[i]);
}

int crew_visit(struct crew *crew)
{
	if (crew->workers->alone)
		return worker_visit(crew->workers);
	crew_lock(crew);
	return 0;
}

void crew_end_visit(struct crew *crew)
{
	if (crew->workers->alone)
		worker_end_visit(crew->workers);
	else
		crew_unlock(crew);
}

bool crew_poll(struct crew *crew)
{
	bool busy = false;

	FOR_EACH_WORKER(worker, crew)
		busy |= worker_poll(worker);
	return busy;
}

void crew_summon(struct crew *crew)
{
	FOR_EACH_WORKER(worker, crew)
		worker_summon(worker);
}

int crew_wait(struct crew *crew, struct mailbox *mailbox, uint64_t deadline)
{
	if (crew->size > 1 && !mailbox->has_mail)
		crew_summon(crew);
	return worker_wait(crew->workers, mailbox, deadline);
}

void crew_refresh(struct crew *crew)
{
	struct fabric *fabric = crew->workers->fabric;

	if (!fabric)
		return;
	fabric->ops->refresh(fabric);
	if (!fabric->has_news)
		return;
	worker_take_news(crew->workers);
	lazy_lock_drop(&crew->workers->commons);
	crew_run_cm(crew);
}

void crew_run_cm(struct crew *crew)
{
	crew->workers->cm_at = cm_deadline(&crew->cm);
	if (crew->workers->cm_at != NEVER)
		crew->workers->step_wanted = true;
}

struct worker *crew_idlest(const struct crew *crew)
{
	struct worker *idlest = crew->workers;

	FOR_EACH_WORKER(worker, crew)
		if (worker->qp_count < idlest->qp_count)
			idlest = worker;
	return idlest;
}

void crew_settle(struct crew *crew)
{
	/* Enough for a port that loops back. One with outside traffic may never be quiet. */
	enum { MAX_ROUNDS = 256 };
	bool busy = true;

	for (int round = 0; busy && round < MAX_ROUNDS; round++) {
		busy = false;
		FOR_EACH_WORKER(worker, crew)
			busy |= worker_settle(worker, true);
	}
	FOR_EACH_WORKER(worker, crew)
		worker_settle(worker, false);
}

void worker_count(const struct worker *worker, struct counters *sum)
{
	counters_add(sum, &worker->counters);
	link_count(worker->link, sum);
	if (!worker->index)
		counters_add(sum, &worker->crew->ip.counters);
}

void crew_count(const struct crew *crew, struct counters *sum)
{
	FOR_EACH_WORKER(worker, crew)
		worker_count(worker, sum);
}
