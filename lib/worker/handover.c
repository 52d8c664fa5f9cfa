/* SPDX-License-Identifier: BSD-3-Clause */
/* ThreadSanitizer understands only this version of the ring. On x86 it is the same code. */
#define RTE_USE_C11_MEM_MODEL

#include "worker/handover.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_ring.h>

#include "worker/internal.h"
#include "worker/schedule.h"

/* All that a worker may lend fits in any one ring, so adding to a ring never fails. */
static struct rte_ring *ring_new(void)
{
	size_t size = rte_ring_get_memsize_elem(sizeof(struct frame), LINK_LENT + 1);
	struct rte_ring *ring = aligned_alloc(RTE_CACHE_LINE_SIZE, size);

	if (ring)
		rte_ring_init(ring, "dpverbs", LINK_LENT + 1, RING_F_SP_ENQ | RING_F_SC_DEQ);
	return ring;
}

static void ring_put(struct rte_ring *ring, const struct frame *frames, unsigned int count)
{
	rte_ring_sp_enqueue_bulk_elem(ring, frames, sizeof(*frames), count, NULL);
}

static unsigned int ring_take(struct rte_ring *ring, struct frame frames[LINK_BURST])
{
	return rte_ring_sc_dequeue_burst_elem(ring, frames, sizeof(*frames), LINK_BURST, NULL);
}

int handover_init(struct worker *worker)
{
	struct handover *handover = &worker->handover;

	FOR_EACH_WORKER(other, worker->crew) {
		if (other == worker)
			continue;
		handover->out[other->index] = ring_new();
		handover->back[other->index] = ring_new();
		if (!handover->out[other->index] || !handover->back[other->index])
			return -ENOMEM;
	}
	return 0;
}

void handover_fini(struct worker *worker)
{
	for (unsigned int i = 0; i < MAX_WORKERS; i++) {
		free(worker->handover.out[i]);
		free(worker->handover.back[i]);
	}
}

static void release_all(struct worker *worker, struct rte_ring *ring)
{
	struct frame frames[LINK_BURST];
	unsigned int count;

	while (worker->handover.lent && ring && (count = ring_take(ring, frames))) {
		link_release(worker->link, frames, count);
		worker->handover.lent -= count;
	}
}

void handover_recall(struct worker *worker)
{
	for (unsigned int i = 0; i < MAX_WORKERS; i++) {
		release_all(worker, worker->handover.out[i]);
		release_all(worker, worker->handover.back[i]);
	}
}

unsigned int handover_room(const struct worker *worker)
{
	unsigned int others = worker->crew->size - 1;

	if (likely(!others))
		return LINK_BURST;
	return RTE_MIN((LINK_LENT - worker->handover.lent) / others, (unsigned int)LINK_BURST);
}

static void lend(struct worker *worker, struct worker *to, struct frame *frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		frames[i].arrived_after = worker->site.arrived_after;
	ring_put(worker->handover.out[to->index], frames, count);
	worker->handover.lent += count;
	worker->counters.value[COUNT_rx_handed_over] += count;
	worker_nudge(to);
}

/* A frame that names no QP is for whoever has it. */
static unsigned int owner_of(const struct worker *worker, const struct frame *frame)
{
	uint32_t num = frame_dest_qp(frame);

	return num > GSI_QP && qp_index(worker->crew, num) < QP_NUMS
		       ? worker->crew->owners[num % QP_NUMS]
		       : worker->index;
}

/* The ICRC is left to the owner, who must read the payload anyway. */
unsigned int handover_sort(struct worker *worker, struct frame *frames, unsigned int count)
{
	struct frame batch[LINK_BURST];
	uint8_t owners[LINK_BURST];
	unsigned int kept = 0;
	uint32_t others = 0;

	for (unsigned int i = 0; i < count; i++) {
		owners[i] = owner_of(worker, &frames[i]);
		others |= 1U << owners[i];
	}
	for (others &= ~(1U << worker->index); others; others &= others - 1) {
		unsigned int owner = rte_bsf32(others), batched = 0;

		for (unsigned int i = 0; i < count; i++)
			if (owners[i] == owner)
				batch[batched++] = frames[i];
		lend(worker, &worker->crew->workers[owner], batch, batched);
	}
	for (unsigned int i = 0; i < count; i++)
		if (owners[i] == worker->index)
			frames[kept++] = frames[i];
	return kept;
}

void handover_copy(struct worker *worker, struct worker *to, const struct frame *frame)
{
	struct frame copy;

	if (worker->handover.lent == LINK_LENT || !link_reserve(worker->link, &copy, 1)) {
		worker->counters.value[COUNT_rx_worker_behind]++;
		return;
	}
	memcpy(copy.data, frame_bytes(frame), frame->len);
	/* The link may have changed the MACs in its own copy of the head. */
	memcpy(copy.data, frame->data, ETHER_LEN);
	copy.len = frame->len;
	lend(worker, to, &copy, 1);
}

static bool borrow(struct worker *worker, struct worker *from)
{
	struct frame frames[LINK_BURST];
	unsigned int count = ring_take(from->handover.out[worker->index], frames);

	if (!count)
		return false;
	worker->site.arrived_after = frames[0].arrived_after;
	worker_receive(worker, frames, count, FROM_WORKER);
	ring_put(from->handover.back[worker->index], frames, count);
	worker_nudge(from);
	if (count == LINK_BURST)
		worker->nudged = true;
	return true;
}

bool handover_serve(struct worker *worker)
{
	bool busy = false;

	FOR_EACH_WORKER(other, worker->crew) {
		if (other == worker)
			continue;
		busy |= borrow(worker, other);
		release_all(worker, worker->handover.back[other->index]);
	}
	return busy;
}
