/* SPDX-License-Identifier: BSD-3-Clause */
/* The sender's receiving half: from answers and from silence to completions and losses. */
#include <rte_common.h>

#include "transport/srd/srd.h"

#define MIN_PROBE   (1 * MSEC)
#define FIRST_PAUSE (20 * USEC)

enum { MAX_PAUSE_DOUBLINGS = 6, MAX_PROBE_DOUBLINGS = 10 };

static const enum dpv_wc_status statuses[VERDICTS] = {
	[VERDICT_EXECUTED] = DPV_WC_SUCCESS,
	[VERDICT_NO_RECEIVE] = DPV_WC_RNR_RETRY_EXC_ERR,
	[VERDICT_NO_QP] = DPV_WC_REM_INV_RD_REQ_ERR,
	[VERDICT_INVALID] = DPV_WC_REM_INV_REQ_ERR,
	[VERDICT_NO_ACCESS] = DPV_WC_REM_ACCESS_ERR,
	[VERDICT_BROKEN] = DPV_WC_REM_OP_ERR,
	[VERDICT_FORGOTTEN] = DPV_WC_REM_ABORT_ERR,
};

struct answer {
	struct qp *qp;
	struct flow *flow;
	const struct packet *packet;
	uint64_t now;
};

static struct segment *find_segment(const struct flow *flow, uint32_t psn)
{
	struct segment *segment = TAILQ_FIRST(&flow->segments);

	while (segment && (segment->psn ^ psn) & MASK_24)
		segment = TAILQ_NEXT(segment, entry);
	return segment;
}

/* Of a segment that was sent again, only an answer that names the attempt tells which arrived. */
static bool names_sending(const struct packet *packet, const struct segment *segment)
{
	return !((segment->psn ^ packet->psn) & MASK_24) &&
	       ((const struct srdeth *)packet->vendor)->attempt == (uint8_t)segment->resends;
}

static void note_arrival(const struct answer *answer, const struct segment *segment)
{
	struct flow *flow = answer->flow;

	flow->progress_at = answer->now;
	flow->silences = 0;
	if (segment->resends && !names_sending(answer->packet, segment))
		return;
	flow->answered_serial = RTE_MAX(flow->answered_serial, segment->serial);
	congestion_note_answer(answer->qp, flow, segment, answer->now);
}

static bool await_receive(const struct answer *answer, struct segment *segment)
{
	uint8_t limit = answer->qp->conn.requester.rnr_retry;
	struct flow *flow = answer->flow;

	qp_count(answer->qp, COUNT_rx_rnr_naks);
	if (!segment->operation->is_closing ||
	    (limit != RNR_RETRY_FOREVER && segment->operation->rnr_retries++ == limit))
		return false;
	if (flow->refused_until <= answer->now) {
		flow->refused_until = answer->now + (FIRST_PAUSE << flow->refusals);
		flow->refusals += flow->refusals < MAX_PAUSE_DOUBLINGS;
	}
	segment_put_off(answer->qp, segment);
	return true;
}

static void take_verdict(const struct answer *answer, struct segment *segment, uint8_t verdict)
{
	const struct srd_operation *operation = segment->operation;

	if (verdict >= VERDICTS ||
	    (verdict <= VERDICT_EXECUTED && wqe_is(operation->wqe, WR_RD_ATOMIC)))
		return;
	if (verdict == VERDICT_NONE) {
		/* It arrived and was not judged, so it counts as overtaken. */
		if (unlikely(names_sending(answer->packet, segment)))
			answer->flow->answered_serial =
				RTE_MAX(answer->flow->answered_serial, segment->serial + 1);
		return;
	}
	note_arrival(answer, segment);
	if (unlikely(verdict == VERDICT_NO_RECEIVE) && await_receive(answer, segment))
		return;
	if (operation->is_closing && verdict == VERDICT_EXECUTED)
		answer->flow->refusals = 0;
	segment_finish(answer->qp, segment, statuses[verdict]);
}

static void take_verdicts(const struct answer *answer)
{
	const struct packet *packet = answer->packet;
	uint32_t first = packet->psn - ((const struct srdeth *)packet->vendor)->offset;
	struct segment *segment = TAILQ_FIRST(&answer->flow->segments), *next;

	for (; segment; segment = next) {
		uint32_t index = (segment->psn - first) & MASK_24;

		next = TAILQ_NEXT(segment, entry);
		if (index < packet->length)
			take_verdict(answer, segment, packet->payload[index]);
	}
}

static enum dpv_wc_status place_data(const struct answer *answer, const struct segment *segment)
{
	const struct send_wqe *wqe = segment->operation->wqe;

	if (unlikely(!wqe_is(wqe, WR_RD_ATOMIC)))
		return DPV_WC_BAD_RESP_ERR;
	if (unlikely(answer->packet->length != segment->length))
		return DPV_WC_LOC_LEN_ERR;
	return sgl_scatter(&answer->qp->domain, wqe->sgl, segment->offset, answer->packet->payload,
			   segment->length, false, answer->packet->ahead)
		       ? DPV_WC_LOC_PROT_ERR
		       : DPV_WC_SUCCESS;
}

static struct segment *first_in_flight(const struct flow *flow)
{
	struct segment *segment = TAILQ_FIRST(&flow->segments);

	while (segment && segment->is_lost)
		segment = TAILQ_NEXT(segment, entry);
	return segment;
}

/* When it counts as lost, given that paths differ in length; NEVER unless it was overtaken. */
static uint64_t loss_time(const struct flow *flow, const struct segment *segment)
{
	if (segment->serial >= flow->answered_serial)
		return NEVER;
	return segment->sent_at + 2 * flow->congestion.rtt;
}

static void lose(struct flow *flow, struct segment *segment)
{
	segment->is_lost = true;
	flow->in_flight--;
	flow->lost++;
}

static void find_losses(struct qp *qp, struct flow *flow, uint64_t now)
{
	for (struct segment *segment = first_in_flight(flow);
	     segment && loss_time(flow, segment) <= now; segment = TAILQ_NEXT(segment, entry)) {
		congestion_note_loss(qp, flow, segment);
		lose(flow, segment);
	}
}

void recovery_take_response(struct qp *qp, const struct packet *packet, uint64_t now)
{
	const struct srdeth *header = packet->vendor;
	struct flow *flow =
		flow_find(qp->srd, &packet->dest_ip, &packet->source_ip, packet->source_qp);
	const struct answer answer = { qp, flow, packet, now };
	struct segment *named;

	if (unlikely(!flow || flow->session != be32toh(header->session) || !flow->operations)) {
		qp_count(qp, COUNT_rx_stale);
		return;
	}
	named = find_segment(flow, packet->psn);
	if (named && names_sending(packet, named))
		congestion_measure(&flow->congestion, now - named->sent_at);
	if (!(packet->properties & IS_READ)) {
		take_verdicts(&answer);
	} else if (named) {
		note_arrival(&answer, named);
		segment_finish(qp, named, place_data(&answer, named));
	}
	find_losses(qp, flow, now);
	flow_update(qp, flow, now);
}

static uint64_t ack_timeout(const struct qp *qp)
{
	uint8_t timeout = qp->conn.requester.timeout;

	return timeout ? timeout_ns(timeout) : NEVER;
}

static uint64_t probe_time(const struct qp *qp, const struct flow *flow,
			   const struct segment *oldest)
{
	const struct congestion *congestion = &flow->congestion;
	uint64_t first = RTE_MAX(congestion->rtt + 4 * congestion->deviation, MIN_PROBE);
	uint64_t wait = first << RTE_MIN(flow->silences, (uint32_t)MAX_PROBE_DOUBLINGS);
	uint64_t since = RTE_MAX(flow->progress_at, flow->probed_at);

	wait = RTE_MIN(wait, ack_timeout(qp));
	return RTE_MAX(since, oldest->sent_at) + RTE_MAX(wait, first);
}

uint64_t recovery_deadline(const struct qp *qp, const struct flow *flow, uint64_t now)
{
	const struct segment *oldest = first_in_flight(flow);
	uint64_t deadline = flow->resume_at > now ? flow->resume_at : NEVER;

	if (flow->refused_until > now)
		deadline = RTE_MIN(deadline, flow->refused_until);
	if (!oldest)
		return deadline;
	deadline = RTE_MIN(deadline, loss_time(flow, oldest));
	return RTE_MIN(deadline, probe_time(qp, flow, oldest));
}

bool recovery_note_silence(struct qp *qp, struct flow *flow, uint64_t now)
{
	uint32_t retry_cnt = qp->conn.requester.retry_cnt;

	if (flow->silences++ <= retry_cnt ||
	    (now - flow->progress_at) / 4 / (retry_cnt + 1) < ack_timeout(qp))
		return true;
	operations_end(qp, flow, DPV_WC_RETRY_EXC_ERR);
	flow_forget(qp->srd, flow);
	return false;
}

/* One packet asks what has become of the rest. Its answer shows which of them are lost. */
static bool probe(struct qp *qp, struct flow *flow, struct segment *oldest, uint64_t now)
{
	qp_count(qp, COUNT_timeouts);
	if (!recovery_note_silence(qp, flow, now))
		return false;
	congestion_note_silence(flow);
	lose(flow, oldest);
	flow->probed_at = now;
	flow->owes_probe = true;
	return true;
}

void recovery_expire(struct qp *qp, struct flow *flow, uint64_t now)
{
	uint64_t due = flow->timer.when;
	struct segment *oldest;

	find_losses(qp, flow, due);
	oldest = first_in_flight(flow);
	if (!oldest || probe_time(qp, flow, oldest) > due || probe(qp, flow, oldest, now))
		flow_update(qp, flow, now);
}
