/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's timers and retry counts. */
#include <rte_common.h>

#include "transport/internal.h"

enum { MAX_BACKOFF_SHIFT = 2 };

/* The timer may fire from T to 4T. Repeats use that range, to outlast a peer that is stalled. */
void requester_restart_timer(struct requester *requester, uint64_t now)
{
	unsigned int shift = requester->timeout + RTE_MIN(requester->retries, MAX_BACKOFF_SHIFT);

	requester->deadline = requester->timeout ? now + timeout_ns(shift) : NEVER;
}

void requester_fail(struct qp *qp, enum dpv_wc_status status, const char *why)
{
	if (qp->kind == QP_EEC) {
		eec_fail(qp, status, why);
		return;
	}
	qp_fail_send(qp, why);
	sq_complete(qp, wq_oldest(&qp->sq), status);
	qp_flush(qp);
}

void requester_fail_lkey(struct qp *qp, enum key_verdict verdict)
{
	static const char *const why[KEY_VERDICTS] =
		KEY_SENTENCES(KEY_AS_IS, "a send request's L_Key");

	requester_fail(qp, DPV_WC_LOC_PROT_ERR, why[verdict]);
}

const char no_mac_cause[] =
	"the peer or gateway did not answer ARP or neighbour discovery within retry_cnt timeouts: "
	"it is absent or the link is down, so check the address, its prefix, the gateway and the "
	"VLAN";

/* One stray ACK may be a needless probe's. A NAK, or an ACK for every resend, is no accident. */
static bool has_answered_astray(const struct qp *qp)
{
	const struct psns psns = qp_psns(qp);
	const struct journal_entry *entry;

	for (uint32_t age = 0; (entry = journal_entry(qp->journal, age)); age++) {
		if (entry->event == NOTE_RESET || entry->psns.unacked != psns.unacked ||
		    entry->psns.next == psns.unacked)
			break;
		if ((entry->event == COUNT_rx_old_responses || entry->event == COUNT_rx_stale) &&
		    opcode_table[entry->packet.opcode].properties & IS_RESPONSE &&
		    (entry->packet.syndrome == NAK_PSN_SEQUENCE ||
		     entry->times > RTE_MAX(qp->conn.requester.retry_cnt, 1U)))
			return true;
	}
	return false;
}

static const char *silence_cause(const struct qp *qp)
{
	if (!qp->conn.path.resolved)
		return no_mac_cause;
	if (has_answered_astray(qp))
		return "the peer answered only with PSNs that no request had, until retry_cnt ran "
		       "out: check that its rq_psn is this end's sq_psn";
	return "the peer did not acknowledge a request within retry_cnt resends: it is gone or not "
	       "connected to this QP, or the network drops frames of this size, so check its QP "
	       "number and PSN, and the path MTU";
}

/* False if none was left, and the request has failed. */
static bool spend_retry(struct qp *qp, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;

	if (requester->retries == requester->retry_cnt) {
		requester_fail(qp, DPV_WC_RETRY_EXC_ERR, silence_cause(qp));
		return false;
	}
	requester->retries++;
	requester_restart_timer(requester, now);
	return true;
}

void requester_recover(struct qp *qp, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;

	/* Nothing is outstanding, or we have gone back already and not resent yet. */
	if (requester->psn == requester->unacked &&
	    (requester->psn == requester->high || requester->recovery.repair != REPAIR_PROBE))
		return;
	requester->recovering = true;
	if (spend_retry(qp, now))
		recovery_repair(qp);
}

void requester_await_receive(struct qp *qp, uint8_t timer_code, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;
	struct qp *waiter = qp->kind == QP_EEC ? qp->eec.sender : qp;

	if (requester->rnr_wait || !waiter)
		return;
	if (requester->rnr_retry != RNR_RETRY_FOREVER &&
	    waiter->conn.requester.rnr_retries++ == requester->rnr_retry) {
		requester_fail(qp, DPV_WC_RNR_RETRY_EXC_ERR,
			       "the peer posted no receive within rnr_retry resends: have it post "
			       "earlier, or raise rnr_retry or its min_rnr_timer");
		return;
	}
	if (waiter != qp) {
		eec_suspend(qp, timer_code, now);
		return;
	}
	requester->rnr_wait = requester->is_refused = true;
	requester->deadline = now + rnr_timer_ns(timer_code) + recovery_echo_time(requester);
	recovery_go_back(qp);
	/* The peer is alive, so the odd loss in a long wait must not add up to a failure. */
	requester->retries = 0;
	requester->expects_nak = true;
}

enum expiry requester_expire(struct qp *qp, uint64_t now)
{
	struct requester *requester = &qp->conn.requester;

	if (requester->rnr_wait) {
		requester->rnr_wait = false;
		requester_restart_timer(requester, now);
		return EXPIRY_ROUTINE;
	}
	/* The timer was for a MAC, and the wait for it is over or no longer matters. */
	if (requester->unacked == requester->high &&
	    (qp->conn.path.resolved || !requester_has_work(qp))) {
		requester->deadline = NEVER;
		requester->retries = 0;
		return EXPIRY_ROUTINE;
	}
	/* Our own rate limit has kept the resend back, which is no fault of the peer's. */
	if (qp_owes_resend(qp) && qp->conn.paced_until != NEVER) {
		requester_restart_timer(requester, now);
		return EXPIRY_ROUTINE;
	}
	qp_count(qp, COUNT_timeouts);
	requester->recovering = requester->is_refused = false;
	requester->expects_nak = false;
	if (requester->unacked != requester->high)
		cwnd_note_loss(&requester->cwnd, requester->unacked);
	if (spend_retry(qp, now))
		recovery_go_back(qp);
	return EXPIRY_SILENCE;
}
