/* SPDX-License-Identifier: BSD-3-Clause */
/* The model at a sender: success means that a message has run, and a failure has its own cause. */
#include "services.h"

static const struct {
	const char *name;
	enum dpv_wc_opcode completion;
} operations[] = {
	[DPV_WR_RDMA_WRITE] = { "WRITE", DPV_WC_RDMA_WRITE },
	[DPV_WR_RDMA_WRITE_WITH_IMM] = { "WRITE with immediate", DPV_WC_RDMA_WRITE },
	[DPV_WR_SEND] = { "SEND", DPV_WC_SEND },
	[DPV_WR_SEND_WITH_IMM] = { "SEND with immediate", DPV_WC_SEND },
	[DPV_WR_RDMA_READ] = { "READ", DPV_WC_RDMA_READ },
	[DPV_WR_ATOMIC_CMP_AND_SWP] = { "Compare-and-swap", DPV_WC_COMP_SWAP },
	[DPV_WR_ATOMIC_FETCH_AND_ADD] = { "Fetch-and-add", DPV_WC_FETCH_ADD },
	[DPV_WR_LOCAL_INV] = { "local invalidate", DPV_WC_LOCAL_INV },
	[DPV_WR_BIND_MW] = { "bind", DPV_WC_BIND_MW },
	[DPV_WR_FLUSH] = { "FLUSH", DPV_WC_FLUSH },
	[DPV_WR_ATOMIC_WRITE] = { "ATOMIC WRITE", DPV_WC_ATOMIC_WRITE },
};

uint32_t excuses_now(const struct message *message)
{
	const struct party *from = message->from, *to = message->to;
	uint32_t excuses = stage.service->excuses ? stage.service->excuses(message) : 0;

	if (from->down || (from->poisoned && from->qp))
		excuses |= STATUS(WR_FLUSH_ERR);
	if (to->down || (to->poisoned && to->qp))
		excuses |= STATUS(REM_INV_RD_REQ_ERR);
	/* If it is back in time, it finds the rest of a message out of place. */
	if (to->down && !stage.service->datagrams && opcode_in(message, SENDS | WRITES) &&
	    message->length > stage.mtu)
		excuses |= STATUS(REM_INV_REQ_ERR);
	/* Its keys die with it. */
	if (!to->node->device)
		excuses |= STATUS(REM_ACCESS_ERR);
	if (to->poisoned && opcode_in(message, RECEIVED))
		excuses |= STATUS(REM_OP_ERR);
	if (message->starved && stage.timers.rnr_retry != RNR_FOR_EVER)
		excuses |= STATUS(RNR_RETRY_EXC_ERR);
	if (stage.timers.timeout &&
	    (stage.scenario.climate == CLIMATE_HARSH || stage.network.dead ||
	     port_of(from->node)->unplugged || port_of(to->node)->unplugged))
		excuses |= STATUS(RETRY_EXC_ERR);
	return excuses;
}

void note_excuses(void)
{
	FOR_EACH_PARTY(party)
		FOR_EACH_PENDING(message, party) {
			message->starved |= opcode_in(message, RECEIVED) &&
					    message->to->claimed > message->to->offered;
			message->excuses |= excuses_now(message);
		}
}

/* A failed message may still be on its way, so its target stays to the end of the run. */
static void retire(struct message *message, enum fate fate)
{
	struct party *party = message->from;

	if (opcode_in(message, FETCHES))
		EXPECT_OF(message,
			  (fate == SUCCEEDED ? buffer_holds : buffer_holds_part)(
				  &message->local, message->data, message->length),
			  "it fetched wrong bytes");
	buffer_release(&message->local);
	if (fate == SUCCEEDED)
		release_remote(message);
	message->fate = fate;
	party->pending--;
	while (party->oldest < party->next && party->oldest->fate != PENDING)
		party->oldest++;
	if (party->pending && !party->oldest->first_at)
		party->oldest->first_at = sim_now;
	stage.progress_at = sim_now;
}

/* A message that waits for the same context, and for nothing else, may be passed only once. */
static void check_turns(const struct message *message)
{
	FOR_EACH_PARTY(other) {
		struct message *waiting = other->oldest;

		if (other == message->from || other->node != message->from->node ||
		    !other->pending || waiting->line != message->line ||
		    waiting->first_at >= message->posted_at ||
		    !(waiting->flags & DPV_SEND_SIGNALED) || waiting->starved)
			continue;
		tally("turn checked");
		if (++waiting->overtaken[message->from->index] > 1)
			waiting->is_overdue = true;
	}
}

static void succeed(struct message *message)
{
	EXPECT_OF(message, !message->flaw, "it succeeded in spite of: %s",
		  flaw_types[message->flaw].name);
	EXPECT_OF(message, has_run(message), "it was acknowledged, and has not run");
	tally(operations[message->opcode].name);
	if (message->length > 256 * stage.mtu)
		tally(opcode_in(message, FETCHES) ? "long READ" : "long WRITE");
	if (message != message->from->oldest)
		tally("completed out of order");
	retire(message, SUCCEEDED);
}

static void fail_send(struct message *message, enum dpv_wc_status status)
{
	struct party *party = message->from;
	bool as_planned = message->flaw && status == flaw_types[message->flaw].status;

	message->excuses |= excuses_now(message);
	EXPECT_OF(message,
		  party->send_failed ? status == DPV_WC_WR_FLUSH_ERR
				     : as_planned || message->excuses >> status & 1,
		  "it ended in %s without cause (%s)", dpv_wc_status_str(status),
		  dpv_qp_error(party->qp) ?: "the QP is sound");
	tally(dpv_wc_status_str(status));
	if (as_planned)
		tally(flaw_types[message->flaw].name);
	party->send_failed = !stage.service->datagrams;
	retire(message, FAILED);
}

static void complete(struct message *message, const struct dpv_wc *wc)
{
	struct party *party = message->from;

	while (!stage.service->datagrams && party->oldest < message) {
		EXPECT_OF(message,
			  !(party->oldest->flags & DPV_SEND_SIGNALED) && !party->send_failed,
			  "it completed before m%u", party->oldest->id);
		succeed(party->oldest);
	}
	if (wc->status) {
		fail_send(message, wc->status);
		return;
	}
	EXPECT_OF(message, !party->send_failed, "it succeeded after a failure");
	EXPECT_OF(message,
		  message->flags & DPV_SEND_SIGNALED &&
			  wc->opcode == operations[message->opcode].completion &&
			  (!opcode_in(message, FETCHES) || wc->byte_len == message->length),
		  "its completion is wrong, or was not asked for");
	succeed(message);
	if (stage.service->takes_turns && !opcode_in(message, LOCALS))
		check_turns(message);
}

bool poll_send(struct party *party)
{
	struct dpv_wc wc;
	int count = party->send_cq ? dpv_poll_cq(party->send_cq, 1, &wc) : 0;

	MUST(count >= 0);
	if (!count) {
		if (party->pending)
			EXPECT_OF(party->oldest, !party->oldest->is_overdue,
				  "it has missed its turn");
		return false;
	}
	trace("p%u: m%u ends in %s", party->index, (uint32_t)wc.wr_id,
	      dpv_wc_status_str(wc.status));
	EXPECT(wc.wr_id < stage.message_count && stage.messages[wc.wr_id].from == party &&
		       stage.messages[wc.wr_id].fate == PENDING && wc.qp_num == party->number,
	       "p%u: a send completed that was not pending", party->index);
	complete(&stage.messages[wc.wr_id], &wc);
	return true;
}

void drop_sends(struct party *party)
{
	if (party->pending)
		party->oldest->is_overdue = false;
	while (poll_send(party))
		;
	while (party->pending) {
		tally("send dropped");
		retire(party->oldest, FAILED);
	}
	party->send_failed = false;
	party->epoch++;
}
