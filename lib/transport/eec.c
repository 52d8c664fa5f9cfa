/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An EE context: RC's requester, whose send queue is a window onto one WQE at a time. That is the
 * oldest of the RD QP whose turn it is, or a RESYNC after a message that did not run to its end.
 */
#include "transport/internal.h"

static void load(struct qp *eec, struct send_wqe *wqe)
{
	wqe->context = eec->conn.responder.envelope.context;
	eec->sq.slots = (uint8_t *)wqe;
	wq_adopt(&eec->sq);
}

static bool may_give_turn(const struct qp *eec)
{
	return !TAILQ_EMPTY(&eec->eec.waiting) && !wq_oldest(&eec->sq) &&
	       qp_state(eec) == DPV_QPS_RTS;
}

static void give_turn(struct qp *eec)
{
	struct qp *sender = TAILQ_FIRST(&eec->eec.waiting);

	if (!may_give_turn(eec))
		return;
	TAILQ_REMOVE(&eec->eec.waiting, sender, rd.entry);
	eec->eec.sender = sender;
	eec->domain = sender->domain;
	eec->conn.requester.envelope = (struct envelope){
		.dest_qp = sender->rd.to.dest_qp,
		.source_qp = sender->num,
		.qkey = qkey_to_send(sender, sender->rd.to.qkey),
	};
	load(eec, wq_oldest(&sender->sq));
}

void eec_enlist(struct qp *eec, struct qp *sender)
{
	sender->rd.eec = eec;
	TAILQ_INSERT_TAIL(&eec->eec.waiting, sender, rd.entry);
	give_turn(eec);
	qp_wake(eec);
}

/* Returns whose turn it was, or NULL. */
static struct qp *end_turn(struct qp *eec)
{
	struct qp *sender = eec->eec.sender;

	if (wq_oldest(&eec->sq))
		wq_drop(&eec->sq);
	eec->eec.sender = NULL;
	if (sender)
		sender->rd.eec = NULL;
	return sender;
}

void eec_finish(struct qp *eec)
{
	struct qp *sender = end_turn(eec);

	if (sender) {
		sender->conn.requester.current++;
		sender->conn.requester.is_refused = false;
		sq_complete(sender, wq_oldest(&sender->sq), DPV_WC_SUCCESS);
		qp_wake(sender);
	}
	give_turn(eec);
}

/* End a turn before its message has ended. The peer learns of that by a RESYNC. */
static struct qp *break_off(struct qp *eec)
{
	struct requester *requester = &eec->conn.requester;
	bool has_started = qp_is_sending(eec);
	struct qp *sender = end_turn(eec);

	requester_skip_to(eec, requester->high);
	requester->deadline = NEVER;
	requester->rd_atomics = requester->retries = 0;
	requester->recovering = false;
	if (has_started) {
		qp_count(eec, COUNT_tx_resyncs);
		*eec->eec.resync = (struct send_wqe){ .opcode = WR_RESYNC };
		load(eec, eec->eec.resync);
	}
	give_turn(eec);
	qp_wake(eec);
	return sender;
}

void eec_withdraw(struct qp *sender)
{
	struct qp *eec = sender->rd.eec;

	if (eec->eec.sender == sender)
		break_off(eec);
	else
		TAILQ_REMOVE(&eec->eec.waiting, sender, rd.entry);
	sender->rd.eec = NULL;
}

void eec_suspend(struct qp *eec, uint8_t timer_code, uint64_t now)
{
	struct qp *sender = break_off(eec);

	sender->conn.requester.rnr_wait = sender->conn.requester.is_refused = true;
	sender->conn.requester.deadline = now + rnr_timer_ns(timer_code);
	qp_wake(sender);
}

static void fail_sender(struct qp *sender, enum dpv_wc_status status, const char *why)
{
	if (!sender)
		return;
	requester_fail(sender, status, why);
	qp_wake(sender);
}

void eec_fail(struct qp *eec, enum dpv_wc_status status, const char *why)
{
	if (eec->eec.sender && status != DPV_WC_RETRY_EXC_ERR && status != DPV_WC_BAD_RESP_ERR) {
		fail_sender(break_off(eec), status, why);
		return;
	}
	qp_fail_send(eec, why);
	event_raise(&eec->events, DPV_EVENT_EEC_FATAL);
	fail_sender(end_turn(eec), status, why);
	qp_flush(eec);
}

static void eec_stop(struct qp *eec)
{
	static const char why[] = "the EE context of a send has failed, or was reset or destroyed";

	fail_sender(end_turn(eec), DPV_WC_INV_EEC_STATE_ERR, why);
	/* Each leaves the queue as it fails. */
	while (!TAILQ_EMPTY(&eec->eec.waiting))
		fail_sender(TAILQ_FIRST(&eec->eec.waiting), DPV_WC_INV_EEC_STATE_ERR, why);
	rq_abort(eec, DPV_WC_REM_ABORT_ERR);
	qp_borrow_from(eec, eec);
}

static void eec_receive(struct qp *eec, const struct packet *packet, struct frame_supply *supply,
			uint64_t now)
{
	(void)supply;
	if (!qp_admit(eec, packet))
		return;
	if (!(packet->properties & HAS_RDETH))
		qp_count(eec, COUNT_rx_malformed);
	else if (packet->properties & IS_RESPONSE)
		completer_receive(eec, packet, now);
	else
		eec_take_request(eec, packet);
}

static bool eec_has_work(const struct qp *eec)
{
	return connection_has_work(eec) || may_give_turn(eec);
}

/* A WQE that fails gives way to another, of which the requester knows nothing. */
static void eec_transmit(struct qp *eec, struct frame_supply *supply, uint64_t now)
{
	do {
		give_turn(eec);
		connection_transmit(eec, supply, now);
	} while (supply_left(supply) && qp_is_receiving(eec) && eec_has_work(eec));
}

const struct service_ops eec_ops = {
	.receive = eec_receive,
	.aim = eec_aim,
	.has_work = eec_has_work,
	.transmit = eec_transmit,
	.stop = eec_stop,
};
