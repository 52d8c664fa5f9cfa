/* SPDX-License-Identifier: BSD-3-Clause */
/* All buffers lie in one region, so only the work requests keep the device out of the rest. */
#include "grants.h"
#include "guard.h"
#include "rig.h"

enum { MAX_TICKETS = 512 };

static const uint32_t lengths[] = { 8, 61, 300, 1064, 4136, 4214, 17001, 17000 };

static struct slot {
	struct range *range;
	uint32_t users, writers;
} slots[RTE_DIM(lengths)];

static struct ticket {
	const void *queue; /* NULL once it is over. */
	bool is_written, is_signalled;
	uint32_t length;
	uint32_t slot_count;
	struct slot *slots[MAX_PIECES];
} tickets[MAX_TICKETS];

static uint32_t issued;
static struct dpv_mr *mr;

void tickets_open(void)
{
	const struct range *last = NULL;

	for (size_t i = 0; i < RTE_DIM(slots); i++) {
		slots[i] = (struct slot){ .range = guard_carve(lengths[i], MAY_NOTHING) };
		last = slots[i].range;
	}
	mr = dpv_reg_mr(pd, slots->range->start,
			last->start + last->length + GUARD_GAP - slots->range->start,
			DPV_ACCESS_LOCAL_WRITE);
	MUST(mr);
	script_learn(dpv_mr_lkey(mr));
	script_learn(dpv_mr_iova(mr));
	issued = 0;
}

void tickets_close(void)
{
	MUST(!dpv_dereg_mr(mr));
}

struct ticket *ticket_issue(const void *queue, bool is_written, bool is_signalled)
{
	if (issued == MAX_TICKETS)
		return NULL;
	tickets[issued] = (struct ticket){ .queue = queue,
					   .is_written = is_written,
					   .is_signalled = is_signalled };
	return &tickets[issued++];
}

uint64_t ticket_id(const struct ticket *ticket)
{
	return ticket - tickets;
}

static void count_use(struct slot *slot, const struct ticket *ticket, int change)
{
	slot->users += change;
	slot->writers += ticket->is_written ? change : 0;
	guard_grant(slot->range, slot->writers ? MAY_BOTH : slot->users ? MAY_READ : MAY_NOTHING);
}

/* A piece ends where its slot does, so that one byte more is seen. */
static struct dpv_sge piece_of_slot(struct ticket *ticket, uint32_t length)
{
	struct slot *slot = &slots[pick(RTE_DIM(slots))];

	while (slot->range->length < length && slot < &slots[RTE_DIM(slots) - 1])
		slot++;
	length = RTE_MIN(length, slot->range->length);
	ticket->slots[ticket->slot_count++] = slot;
	count_use(slot, ticket, 1);
	return (struct dpv_sge){ (uintptr_t)slot->range->start + slot->range->length - length,
				 length, dpv_mr_lkey(mr) };
}

struct dpv_sge ticket_add(struct ticket *ticket, uint32_t length, bool needs_no_key)
{
	struct dpv_sge sge = !needs_no_key && take(1) >= 0xf8 ? grants_aim_locally(length)
							      : piece_of_slot(ticket, length);

	ticket->length += sge.length;
	return sge;
}

void ticket_cancel(struct ticket *ticket)
{
	while (ticket->slot_count)
		count_use(ticket->slots[--ticket->slot_count], ticket, -1);
	ticket->queue = NULL;
}

void ticket_complete(const struct dpv_wc *wc)
{
	struct ticket *ticket = &tickets[wc->wr_id % MAX_TICKETS];

	EXPECT(wc->wr_id < issued && ticket->queue, "request %u completed, but was not outstanding",
	       (unsigned int)wc->wr_id);
	EXPECT(wc->status || wc->opcode != DPV_WC_RECV || wc->byte_len <= ticket->length,
	       "a receive of %u bytes took %u", ticket->length, wc->byte_len);
	ticket_cancel(ticket);
}

void tickets_drop(const void *queue)
{
	for (struct ticket *ticket = tickets; ticket < tickets + issued; ticket++)
		if (ticket->queue == queue)
			ticket_cancel(ticket);
}

bool tickets_are_due(const void *queue)
{
	for (const struct ticket *ticket = tickets; ticket < tickets + issued; ticket++)
		if (ticket->queue == queue && ticket->is_signalled)
			return true;
	return false;
}
