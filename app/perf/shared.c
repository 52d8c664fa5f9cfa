/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/shared.h"

#include "cli/util.h"

static uint32_t depth(const struct run *run)
{
	return run->plan.receives * run->test.qps;
}

int shared_open(struct run *run)
{
	struct dpv_srq_init_attr attr = { .attr.max_wr = depth(run),
					  .xrcd = run->xrcds[0],
					  .cq = run->xrcd_count ? run->cqs[0] : NULL };
	struct shared *shared = &run->shared;

	if (!run->test.srq || !run->responds)
		return 0;
	while (shared->mask < 2 * run->test.qps)
		shared->mask = 2 * shared->mask + 1;
	shared->by_number = (struct lane **)calloc(shared->mask + 1, sizeof(struct lane *));
	if (!shared->by_number)
		return fail_errno("allocate the queue pairs' state");
	shared->srq = dpv_create_srq(run->end->pd, &attr);
	return shared->srq ? 0 : fail_verb("make a shared receive queue");
}

static void enter_lane(struct shared *shared, struct lane *lane)
{
	uint32_t place = lane->qpn & shared->mask;

	while (shared->by_number[place])
		place = (place + 1) & shared->mask;
	shared->by_number[place] = lane;
}

int shared_start(struct run *run)
{
	if (!run->shared.srq)
		return 0;
	for (uint32_t i = 0; i < run->test.qps; i++)
		enter_lane(&run->shared, &run->lanes[i]);
	for (uint32_t slot = 0; slot < depth(run); slot++)
		if (shared_replace(run, slot))
			return -1;
	return shared_flush(run);
}

int shared_close(struct run *run)
{
	free((void *)run->shared.by_number);
	return run->shared.srq ? dpv_destroy_srq(run->shared.srq) : 0;
}

int shared_replace(struct run *run, uint64_t slot)
{
	struct shared *shared = &run->shared;
	uint32_t i = shared->gathered++;

	/* Receives end in any order, so only the slot just checked is known to be free. */
	if (!run->plan.own_slots) {
		slot = shared->next_slot++;
		if (shared->next_slot == (uint64_t)run->plan.slots * run->test.qps)
			shared->next_slot = 0;
	}
	run->receives[i].wr_id = slot;
	run->receive_sges[i].addr = (uintptr_t)shared_payload(run, slot) - run->header;
	return shared->gathered == MAX_BATCH ? shared_flush(run) : 0;
}

int shared_flush(struct run *run)
{
	struct dpv_recv_wr *last, *rest;
	int failed;

	if (!run->shared.gathered)
		return 0;
	last = &run->receives[run->shared.gathered - 1];
	rest = last->next;
	last->next = NULL;
	failed = dpv_post_srq_recv(run->shared.srq, run->receives, NULL);
	last->next = rest;
	run->shared.gathered = 0;
	return unlikely(failed) ? fail_verb("post a receive") : 0;
}
