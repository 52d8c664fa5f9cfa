/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a requester sends again, and how it finds a loss that no NAK reports.
 *
 * A NAK names one packet, so that one is sent. If the answer then jumps past it, the peer holds
 * early packets. If not, it has dropped them, and the requester goes back N.
 */
#include <rte_common.h>

#include "transport/internal.h"

/* A run of losses that is longer than this is not worth finding by doubling. */
enum { MAX_SPAN = 16, MAX_PROBE_SHIFT = 24, MAX_OLD_PROBES = 4 };

#define FIRST_PROBE (1 * MSEC)
#define PROBE_SLACK (10 * USEC)

static void resend(struct qp *qp, enum repair repair, uint32_t end)
{
	struct requester *requester = &qp->conn.requester;
	struct recovery *recovery = &requester->recovery;

	requester->psn = requester->unacked;
	requester->current = wq_tail(&qp->sq);
	requester->timed_at = 0;
	recovery->repair = repair;
	recovery->end = serial_before(end, requester->high) ? end : requester->high;
	recovery->gap_end = recovery->end;
	recovery->high = requester->high;
	recovery->leeway = 0;
	recovery->is_sent = recovery->is_paused = recovery->is_free = false;
	recovery->owes_probe = recovery->has_probed = false;
}

void recovery_go_back(struct qp *qp)
{
	resend(qp, REPAIR_ALL, qp->conn.requester.high);
}

static void resend_span(struct qp *qp, uint8_t span)
{
	qp->conn.requester.recovery.span = span;
	resend(qp, REPAIR_REQUESTS, qp->conn.requester.unacked + span);
}

void recovery_repair(struct qp *qp)
{
	struct requester *requester = &qp->conn.requester;
	const struct packet *held = early_first(&requester->early);
	const struct send_wqe *oldest = wq_oldest(&qp->sq);

	cwnd_note_loss(&requester->cwnd, requester->unacked);
	if (requester->recovery.is_behind)
		resend(qp, REPAIR_RESPONSES, held ? held->psn : oldest->end_psn);
	/* A READ's answer cannot show what else the peer has, and more requests cost little. */
	else if (wqe_is(oldest, WR_RD_ATOMIC) || qp->kind == QP_EEC)
		recovery_go_back(qp);
	else
		resend_span(qp, 1);
}

static void skip_to_new(struct qp *qp)
{
	struct requester *requester = &qp->conn.requester;
	const struct send_wqe *newest = wq_slot(&qp->sq, requester->unstarted - 1);
	bool is_midway = qp_is_sending(qp) && newest->end_psn != requester->high;

	requester->psn = requester->high;
	requester->current = requester->unstarted - is_midway;
}

/* Whether what would follow the resent packets is bound to be dropped as early. */
static bool must_pause(const struct qp *qp)
{
	const struct requester *requester = &qp->conn.requester;
	const struct recovery *recovery = &requester->recovery;
	const struct send_wqe *oldest = wq_oldest(&qp->sq);
	uint32_t next_gap;

	if (recovery->repair == REPAIR_REQUESTS)
		return !recovery->peer_holds;
	if (recovery->repair != REPAIR_RESPONSES || recovery->end != recovery->gap_end)
		return false;
	/* We drop the data of later READs while the oldest has a gap. */
	next_gap = early_run_end(&requester->early, recovery->gap_end);
	return serial_before(next_gap, oldest->end_psn) &&
	       serial_before(next_gap, recovery->reached);
}

/* Data of later READs was not kept, so the repair goes on with the next. False if none is left. */
static bool skip_to_read(struct qp *qp)
{
	struct requester *requester = &qp->conn.requester;

	for (uint32_t index = requester->current; index != requester->unstarted; index++) {
		const struct send_wqe *wqe = wq_slot(&qp->sq, index);

		if (wqe->opcode != DPV_WR_RDMA_READ ||
		    serial_before(wqe->first_psn, requester->psn))
			continue;
		requester->current = index;
		requester->psn = wqe->first_psn;
		requester->recovery.end = wqe->end_psn;
		return true;
	}
	return false;
}

void recovery_note_resend(struct qp *qp)
{
	struct requester *requester = &qp->conn.requester;
	struct recovery *recovery = &requester->recovery;

	qp_count(qp, recovery->repair == REPAIR_PROBE ? COUNT_tx_probes : COUNT_retransmits);
	if (recovery->repair == REPAIR_NONE || serial_before(requester->psn, recovery->end))
		return;
	recovery->is_sent = true;
	if (must_pause(qp)) {
		recovery->is_paused = true;
		return;
	}
	if (recovery->repair != REPAIR_RESPONSES || !skip_to_read(qp))
		skip_to_new(qp);
	if (recovery->repair == REPAIR_REQUESTS || recovery->repair == REPAIR_RESPONSES)
		recovery->leeway = cwnd_leeway(&requester->cwnd);
}

bool recovery_covers_oldest(const struct qp *qp)
{
	const struct recovery *recovery = &qp->conn.requester.recovery;
	const struct send_wqe *oldest = wq_oldest(&qp->sq);

	if (recovery->repair != REPAIR_RESPONSES)
		return recovery->repair != REPAIR_NONE;
	return serial_before(qp->conn.requester.unacked, recovery->gap_end) ||
	       (oldest->opcode == DPV_WR_RDMA_READ &&
		!serial_before(oldest->first_psn, recovery->gap_end));
}

/* The peer has what was sent again, and lacks the next as well. */
static void widen(struct qp *qp)
{
	struct requester *requester = &qp->conn.requester;
	struct recovery *recovery = &requester->recovery;

	if (recovery->peer_holds)
		cwnd_note_loss(&requester->cwnd, requester->unacked);
	recovery->peer_holds &= recovery->span < MAX_SPAN;
	if (recovery->peer_holds)
		resend_span(qp, 2 * recovery->span);
	else
		recovery_go_back(qp);
	/* New packets that were on their way may draw a NAK for this same gap. */
	requester->expects_nak = true;
}

static void end_repair(struct qp *qp, bool at_gap)
{
	struct requester *requester = &qp->conn.requester;
	struct recovery *recovery = &requester->recovery;
	bool tells = recovery->repair == REPAIR_REQUESTS && recovery->is_sent &&
		     serial_before(recovery->end, recovery->high);
	bool may_skip = recovery->repair == REPAIR_RESPONSES || recovery->repair == REPAIR_PROBE ||
			recovery->peer_holds;

	recovery->repair = REPAIR_NONE;
	recovery->is_paused = false;
	recovery->leeway = 0;
	if (tells && at_gap && requester->unacked == recovery->end) {
		widen(qp);
		return;
	}
	recovery->peer_holds |= tells;
	if (tells || may_skip)
		skip_to_new(qp);
}

void recovery_note_progress(struct qp *qp, bool at_gap)
{
	struct requester *requester = &qp->conn.requester;
	struct recovery *recovery = &requester->recovery;

	/* An ACK may jump over packets that we were about to resend. */
	if (serial_before(requester->psn, requester->unacked)) {
		requester->psn = requester->unacked;
		requester->current = wq_tail(&qp->sq);
	}
	recovery->is_behind &= serial_before(requester->unacked, recovery->reached);
	recovery->owes_probe = recovery->has_probed = recovery->is_free = false;
	recovery->old_probes =
		serial_before(recovery->probed_high, requester->unacked)
			? 0
			: RTE_MIN(recovery->old_probes + recovery->probes, MAX_OLD_PROBES);
	recovery->probes = 0;
	if (recovery->repair != REPAIR_NONE && !serial_before(requester->unacked, recovery->end))
		end_repair(qp, at_gap);
}

static uint64_t probe_interval(const struct requester *requester)
{
	uint64_t rtt = requester->cwnd.rtt;

	return (rtt ? 2 * rtt + PROBE_SLACK : FIRST_PROBE) << requester->recovery.probes;
}

void recovery_plan_probe(struct requester *requester, uint64_t now)
{
	requester->probe_at = requester->recovery.probes < MAX_PROBE_SHIFT
				      ? now + probe_interval(requester)
				      : NEVER;
}

uint64_t recovery_echo_time(const struct requester *requester)
{
	return requester->recovery.repair == REPAIR_PROBE ? probe_interval(requester) : 0;
}

/*
 * Soft-RoCE answers a duplicate with the PSN of its latest SEND, WRITE or atomic. If that was long
 * ago, or in an earlier life of its QP, the answer could pass for the ACK of a packet that was
 * lost. A recent ACK rules that out, and so does a count of credits, which Soft-RoCE never gives.
 */
static bool may_probe_empty(const struct requester *requester)
{
	return requester->recovery.has_anchor &&
	       requester->high - requester->recovery.anchor < PSN_HALF;
}

void recovery_probe_is_due(struct qp *qp, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;
	const struct send_wqe *oldest = wq_oldest(&qp->sq);

	if (requester->psn == requester->unacked) {
		requester->probe_at = NEVER;
		return;
	}
	/* Before a RESYNC the peer may be far behind, and take an empty probe for a new request. */
	if (may_probe_empty(requester) && oldest->opcode != WR_RESYNC) {
		requester->recovery.owes_probe = true;
	} else if (requester->timeout) {
		resend(qp, REPAIR_PROBE, requester->unacked + 1);
		requester->recovery.is_free = true;
	}
	requester->recovery.probes++;
	recovery_plan_probe(requester, now);
}

void recovery_take_probe_answer(struct qp *qp)
{
	struct recovery *recovery = &qp->conn.requester.recovery;

	qp->conn.requester.recovering = true;
	recovery_repair(qp);
	recovery->is_free = true;
}

void recovery_take_idle_ack(struct qp *qp)
{
	struct recovery *recovery = &qp->conn.requester.recovery;

	if (recovery->old_probes)
		recovery->old_probes--;
	else if (recovery->has_probed)
		recovery_take_probe_answer(qp);
}
