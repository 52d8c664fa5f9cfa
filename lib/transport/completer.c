/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's receiving half: from responses to completions. */
#include "transport/internal.h"

enum { PLENTY_OF_CREDITS = 1 << 30 };

static void complete(struct qp *qp, const struct send_wqe *wqe)
{
	struct requester *requester = &qp->conn.requester;

	requester->unacked = wqe->end_psn;
	requester->completed++;
	requester->credits_completed += wqe_is(wqe, WR_TAKES_RECEIVE);
	requester->rd_atomics -= wqe_is(wqe, WR_RD_ATOMIC);
	if (unlikely(qp->kind == QP_EEC))
		eec_finish(qp);
	else
		sq_complete(qp, wqe, DPV_WC_SUCCESS);
}

/* unacked has moved. With at_gap, the response says that the peer has come no further. */
static void note_progress(struct qp *qp, bool at_gap, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;

	requester->retries = 0;
	requester->rnr_retries = 0;
	requester->recovering = false;
	requester->expects_nak = false;
	requester->rnr_wait = requester->is_refused = false;
	if (requester->timed_at && serial_before(requester->timed_psn, requester->unacked)) {
		cwnd_note_round(&requester->cwnd, requester->unacked,
				now - RTE_MIN(requester->timed_at, now),
				now < qp->site->hurried_until && qp->num != qp->site->light_qp);
		requester->timed_at = 0;
	}
	if (unlikely(!recovery_is_idle(&requester->recovery) || requester->psn != requester->high))
		recovery_note_progress(qp, at_gap);
	if (requester->unacked == requester->high) {
		requester->deadline = requester->probe_at = NEVER;
	} else {
		requester_restart_timer(requester, now);
		recovery_plan_probe(requester, now);
	}
}

/*
 * Take every PSN before end as executed. A READ or atomic needs its own response, so one in the
 * way means that the response was lost: the result is then false.
 */
static bool acknowledge(struct qp *qp, uint32_t end, bool has_data, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;
	uint32_t before = requester->unacked;

	while (requester->unacked != end) {
		const struct send_wqe *wqe = wq_slot(&qp->sq, wq_tail(&qp->sq));

		if (wqe_is(wqe, WR_RD_ATOMIC))
			break;
		if (serial_before(end, wqe->end_psn))
			requester->unacked = end;
		else
			complete(qp, wqe);
	}
	if (requester->unacked != before)
		note_progress(qp, !has_data && requester->unacked == end, now);
	return requester->unacked == end;
}

/* The peer has executed all before psn, and a response to some of that is missing. */
static void note_reached(struct requester *requester, uint32_t psn)
{
	struct recovery *recovery = &requester->recovery;

	if (!recovery->is_behind || serial_before(recovery->reached, psn))
		recovery->reached = psn;
	recovery->is_behind = true;
}

static void implied_nak(struct qp *qp, uint64_t now)
{
	if (qp->conn.requester.recovering)
		return;
	qp_count(qp, COUNT_implied_naks);
	requester_recover(qp, now);
}

/* The oldest READ will read memory again, and no later one may return data older than that. */
static bool would_overtake(const struct qp *qp, const struct packet *packet, uint32_t psn)
{
	const struct send_wqe *oldest = wq_oldest(&qp->sq);

	return packet->length && !serial_before(psn, oldest->end_psn);
}

static SLOW_PATH void take_early(struct qp *qp, const struct packet *packet, uint32_t psn,
				 uint64_t now)
{
	struct requester *requester = &qp->conn.requester;
	bool is_held = packet->properties & MESSAGE_KIND && qp_holds_early(qp) &&
		       !would_overtake(qp, packet, psn) &&
		       early_add(&qp->site->early, &requester->early, packet, requester->unacked,
				 psn - requester->unacked);

	if (is_held)
		qp_count(qp, COUNT_rx_held);
	else if (requester->recovering)
		qp_count(qp, COUNT_rx_out_of_sequence);
	note_reached(requester, psn);
	if (requester->recovery.has_probed && !(packet->properties & MESSAGE_KIND))
		recovery_take_probe_answer(qp);
	else
		implied_nak(qp, now);
}

static void sequence_nak(struct qp *qp, uint64_t now)
{
	qp_count(qp, COUNT_rx_sequence_naks);
	/* Soft-RoCE sends one after an RNR NAK, and it may come once a short wait is over. */
	if (qp->conn.requester.expects_nak)
		qp->conn.requester.expects_nak = false;
	else
		requester_recover(qp, now);
}

/* Credits count from the MSN. Where that is not where we are, we assume the worst. True if more. */
static bool take_credits(struct requester *requester, const struct packet *packet)
{
	uint8_t code = packet->syndrome & SYNDROME_CODE;
	uint32_t behind = (requester->completed - packet->msn) & MASK_24;
	uint32_t limit = requester->credits_completed;

	if (code != CREDITS_UNLIMITED || !(packet->properties & MESSAGE_KIND)) {
		requester->recovery.has_anchor = true;
		requester->recovery.anchor = requester->unacked;
	}
	if (code == CREDITS_UNLIMITED)
		limit += PLENTY_OF_CREDITS;
	else
		limit += credits_decode(code) - (behind < PSN_HALF ? behind : 0);
	if (!serial_before(requester->credit_limit, limit))
		return false;
	requester->credit_limit = limit;
	return true;
}

static bool place_response(struct qp *qp, const struct send_wqe *wqe, uint32_t offset,
			   const void *data, uint32_t length, bool last, struct lookahead *ahead)
{
	enum key_verdict verdict =
		sgl_scatter(&qp->domain, wqe->sgl, offset, data, length, last, ahead);

	if (unlikely(verdict))
		requester_fail_lkey(qp, verdict);
	return !verdict;
}

static bool bad_response(struct qp *qp)
{
	requester_fail(qp, DPV_WC_BAD_RESP_ERR,
		       "the peer's response is of the wrong kind for the request with its PSN");
	return false;
}

/* Only the PSN places the data: a replay may begin with First or with Middle. */
static bool take_read_data(struct qp *qp, const struct send_wqe *wqe, const struct packet *packet)
{
	uint32_t psn = qp->conn.requester.unacked;
	uint32_t offset = (psn - wqe->first_psn) << qp->conn.path.mtu_shift;
	bool last = psn + 1 == wqe->end_psn;

	if (unlikely(!wqe_is(wqe, WR_RD_ATOMIC) || wqe_is(wqe, WR_ATOMIC)))
		return bad_response(qp);
	if (unlikely(packet->length != (last ? wqe->length - offset : qp->conn.path.mtu))) {
		requester_fail(
			qp, DPV_WC_LOC_LEN_ERR,
			"a READ response has the wrong length: do both ends use one path MTU?");
		return false;
	}
	if (unlikely(last != !!(packet->properties & IS_LAST)) && (last || !wqe->is_asked_in_part))
		return bad_response(qp);
	return place_response(qp, wqe, offset, packet->payload, packet->length, last,
			      packet->ahead);
}

static bool take_atomic_result(struct qp *qp, const struct send_wqe *wqe,
			       const struct packet *packet)
{
	if (unlikely(!wqe_is(wqe, WR_ATOMIC)))
		return bad_response(qp);
	return place_response(qp, wqe, 0, &packet->original, sizeof(packet->original), true, NULL);
}

/* A READ response or atomic acknowledge, at the oldest unacknowledged PSN. */
static void take_data(struct qp *qp, const struct packet *packet, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;
	const struct send_wqe *wqe = wq_slot(&qp->sq, wq_tail(&qp->sq));

	if (!(packet->properties & IS_READ ? take_read_data(qp, wqe, packet)
					   : take_atomic_result(qp, wqe, packet)))
		return;
	if (++requester->unacked == wqe->end_psn)
		complete(qp, wqe);
	note_progress(qp, false, now);
}

/* Go on through what came early, up to the next gap. */
static SLOW_PATH void catch_up(struct qp *qp, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;
	const struct recovery *recovery = &requester->recovery;
	struct early_pool *pool = &qp->site->early;

	while (qp_is_requesting(qp)) {
		struct held_packet *held;

		if (recovery->is_behind)
			acknowledge(qp, recovery->reached, true, now);
		held = qp_take_early(qp, &requester->early, requester->unacked);
		if (!held)
			break;
		take_data(qp, &held->packet, now);
		if (held->packet.properties & HAS_AETH)
			take_credits(requester, &held->packet);
		held_free(&pool->packets, held);
	}
	if (qp_is_requesting(qp) && recovery->is_behind && !recovery_covers_oldest(qp))
		implied_nak(qp, now);
}

static void take_in_sequence(struct qp *qp, const struct packet *packet, uint32_t executed,
			     uint64_t now)
{
	struct requester *requester = &qp->conn.requester;

	if (packet->properties & MESSAGE_KIND) {
		take_data(qp, packet, now);
		if (packet->properties & HAS_AETH)
			take_credits(requester, packet);
	} else if (!take_credits(requester, packet) && unlikely(!executed)) {
		recovery_take_idle_ack(qp);
	}
	if (unlikely(requester->recovery.is_behind || early_first(&requester->early)))
		catch_up(qp, now);
}

static void take_fatal_nak(struct qp *qp, uint8_t syndrome)
{
	if (syndrome == NAK_INVALID_REQUEST)
		requester_fail(
			qp, DPV_WC_REM_INV_REQ_ERR,
			"the peer found a request invalid: check the size of its receive, its "
			"QP's access flags and max_dest_rd_atomic, an atomic's alignment, and "
			"that both ends use one path MTU");
	else if (syndrome == NAK_REMOTE_ACCESS)
		requester_fail(
			qp, DPV_WC_REM_ACCESS_ERR,
			"the peer refused access: the R_Key is wrong, the range lies outside its "
			"region, or the region lacks that right");
	else if (syndrome == NAK_INVALID_RD_REQUEST)
		requester_fail(
			qp, DPV_WC_REM_INV_RD_REQ_ERR,
			"the peer has no such RD QP or XRC SRQ ready in the connection's domain, "
			"or the Q_Key is wrong");
	else
		requester_fail(qp, DPV_WC_REM_OP_ERR,
			       "the peer could not use its receive's buffer");
}

static void take_nak(struct qp *qp, uint8_t syndrome, uint32_t psn, uint64_t now)
{
	bool reached = acknowledge(qp, psn, false, now);
	const struct send_wqe *oldest = wq_slot(&qp->sq, wq_tail(&qp->sq));

	if (syndrome == NAK_PSN_SEQUENCE) {
		sequence_nak(qp, now);
	} else if (syndrome > NAK_PSN_SEQUENCE && serial_before(psn, oldest->end_psn)) {
		/* A READ that failed midway is not worth asking for again. */
		take_fatal_nak(qp, syndrome);
	} else if (!reached) {
		implied_nak(qp, now);
	} else {
		qp_count(qp, COUNT_rx_rnr_naks);
		requester_await_receive(qp, syndrome & SYNDROME_CODE, now);
	}
}

static bool is_nak(const struct packet *packet)
{
	return packet->properties & HAS_AETH && (packet->syndrome & SYNDROME_TYPE) != SYNDROME_ACK;
}

static bool well_formed(const struct qp *qp, const struct packet *packet)
{
	uint8_t last_nak = qp->kind == QP_RC ? NAK_REMOTE_OPERATION : NAK_INVALID_RD_REQUEST;

	if (packet->length && !(packet->properties & HAS_PAYLOAD))
		return false;
	if (!is_nak(packet))
		return true;
	return !(packet->properties & MESSAGE_KIND) &&
	       ((packet->syndrome & SYNDROME_TYPE) == SYNDROME_RNR ||
		(packet->syndrome >= NAK_PSN_SEQUENCE && packet->syndrome <= last_nak));
}

/* Whether a response stands just after its PSN, and not just before it. */
static bool covers_own_psn(const struct packet *packet)
{
	return !(packet->properties & MESSAGE_KIND) && !is_nak(packet);
}

static SLOW_PATH void take_stray(struct qp *qp, const struct packet *packet, bool is_old)
{
	qp_count(qp, is_old ? COUNT_rx_old_responses : COUNT_rx_stale);
	/* Soft-RoCE answers a probe with the PSN of its latest SEND, WRITE or atomic. */
	if (is_old && covers_own_psn(packet))
		recovery_take_idle_ack(qp);
}

void completer_receive(struct qp *qp, const struct packet *packet, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;
	/* The PSNs that the response shows executed. 0 suits an ACK that only brings credits. */
	uint32_t executed = (packet->psn + covers_own_psn(packet) - requester->unacked) & MASK_24;
	uint32_t psn = requester->unacked + executed;
	uint32_t outstanding = requester->high - requester->unacked;
	bool may_cover_all =
		covers_own_psn(packet) || (is_nak(packet) && packet->syndrome == NAK_PSN_SEQUENCE);

	if (unlikely(!well_formed(qp, packet))) {
		qp_count(qp, COUNT_rx_malformed);
	} else if (unlikely(executed >= outstanding + may_cover_all)) {
		take_stray(qp, packet, executed > PSN_HALF + 1);
	} else if (unlikely(is_nak(packet))) {
		take_nak(qp, packet->syndrome, psn, now);
	} else if (unlikely(!acknowledge(qp, psn, packet->properties & MESSAGE_KIND, now))) {
		take_early(qp, packet, psn, now);
	} else {
		take_in_sequence(qp, packet, executed, now);
	}
}
