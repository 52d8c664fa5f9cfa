/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's workers, and what they share. A control call holds every role, so what it changes
 * needs no other lock. The little that steps change, the IP host, the CM and windows, is behind
 * worker->commons.
 */
#ifndef DPV_WORKER_CREW_H
#define DPV_WORKER_CREW_H

#include "cm/cm.h"
#include "worker/worker.h"

struct crew_config {
	unsigned int size;
	struct worker_config worker;
	struct ip_config ip;
	struct pkey_table pkeys;
	bool announces; /* Its addresses, whenever the link comes up. */
	bool is_promiscuous;
	cpu_set_t cpus; /* Empty leaves the choice to the crew. */
};

struct crew {
	unsigned int size;
	struct worker *workers;
	uint8_t *owners;  /* By qp_index(), a worker's index. 0 for a number that is not in use. */
	uint32_t qp_base; /* The slot's bits. */
	uint32_t qp_index_end; /* No QP has ever had this index, or a higher one. */
	bool announces;
	bool is_promiscuous; /* Every frame is for the raw QP of RAW_EVERYTHING. */
	struct mailbox events;
	struct ip_host ip;
	struct cm cm;
	struct map *raw_qps; /* By protocol. NULL until there is one. */
	atomic_uint stand_ins;
	alignas(RTE_CACHE_LINE_SIZE) atomic_bool commons_taken;
	atomic_bool link_is_up; /* As the first worker last saw it. */
};

#define FOR_EACH_WORKER(each, crew) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */         \
	for (struct worker *each = (crew)->workers; (each) < (crew)->workers + (crew)->size; \
	     (each)++)

/* A QP number without its slot. QP_NUMS or more if that is not ours. */
static inline uint32_t qp_index(const struct crew *crew, uint32_t qp_num)
{
	return qp_num ^ crew->qp_base;
}

/* Whichever worker has it. Any role will do, since the tables change only under all of them. */
static inline struct worker_qp *crew_find_qp(const struct crew *crew, uint32_t qp_num)
{
	uint32_t index = qp_index(crew, qp_num);

	return index < QP_NUMS ? crew->workers[crew->owners[index]].qps[index] : NULL;
}

static inline uint64_t crew_now(const struct crew *crew)
{
	return crew->workers->clock ? *crew->workers->clock : clock_now();
}

/* Takes a link for each worker, which stay the caller's to close. Returns 0 or fail(). */
int crew_start(struct crew *crew, struct link *const *links, const struct crew_config *config);
void crew_stop(struct crew *crew);

/* Wait for the end of all steps in progress, and hold every role for a control operation. */
void crew_lock(struct crew *crew);
void crew_unlock(struct crew *crew);

/*
 * The same for a thread of the library's, which a single-threaded application knows nothing of.
 * Returns 0 or fail().
 */
int crew_visit(struct crew *crew);
void crew_end_visit(struct crew *crew);

/* worker_poll() for each. */
bool crew_poll(struct crew *crew);

/* worker_summon() for each, since any may be the one to receive what is awaited. */
void crew_summon(struct crew *crew);

/* worker_wait(), for mail that any of them may bring. */
int crew_wait(struct crew *crew, struct mailbox *mailbox, uint64_t deadline);

/* The rest need crew_lock(). */

/* Take any news of other processes, such as a new address, without waiting for a step. */
void crew_refresh(struct crew *crew);

/* Have crew_unlock() send what a call to the CM has made due. */
void crew_run_cm(struct crew *crew);

/* The worker with the fewest QPs. */
struct worker *crew_idlest(const struct crew *crew);

/* Let the frames that are inside the device arrive, so that a QP that moves overtakes none. */
void crew_settle(struct crew *crew);

/* Add to sum what a worker and its link have counted. The first has what they share too. */
void worker_count(const struct worker *worker, struct counters *sum);
void crew_count(const struct crew *crew, struct counters *sum);

#endif
