/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's life, and the way in to its requester and responder. */
#include <stdlib.h>

#include <rte_common.h>

#include "transport/internal.h"
#include "transport/xrc/xrc.h"

void sq_complete(struct qp *qp, const struct send_wqe *wqe, enum dpv_wc_status status)
{
	struct dpv_wc wc;

	if (status == DPV_WC_SUCCESS && !(wqe->flags & DPV_SEND_SIGNALED)) {
		wq_drop(&qp->sq);
		return;
	}
	if (unlikely(status != DPV_WC_SUCCESS) && status != DPV_WC_WR_FLUSH_ERR)
		qp_note_send_error(qp, status);
	wc = (struct dpv_wc){
		.wr_id = wqe->wr_id,
		.status = status,
		.opcode = wr_table[wqe->opcode].wc_opcode,
		.byte_len = wqe->length,
		.qp_num = qp->num,
	};
	wq_complete(&qp->sq, &wc, false);
}

static void stop_service(struct qp *qp)
{
	if (qp->ops && qp->ops->stop)
		qp->ops->stop(qp);
}

void qp_flush(struct qp *qp)
{
	const struct send_wqe *send;

	stop_service(qp);
	while ((send = wq_oldest(&qp->sq)))
		sq_complete(qp, send, DPV_WC_WR_FLUSH_ERR);
	while (qp_state(qp) == DPV_QPS_ERR && wq_oldest(&qp->rq))
		rq_fail(qp, DPV_WC_WR_FLUSH_ERR);
}

void qp_drop_early(struct qp *qp)
{
	qp_clear_early(qp, &qp->conn.requester.early);
	qp_clear_early(qp, &qp->conn.responder.early);
}

static void set_error_state(struct qp *qp, const char *why)
{
	connection_stop_timers(&qp->conn);
	qp_drop_early(qp);
	qp->error = why;
	qp->state = DPV_QPS_ERR;
	/* Pairs with dpv_post_recv(): either we see its WQE or it sees this state. */
	atomic_thread_fence(memory_order_seq_cst);
	if (qp->srq)
		event_raise(&qp->events, DPV_EVENT_QP_LAST_WQE_REACHED);
}

void qp_enter_error(struct qp *qp, const char *why)
{
	if (qp_state(qp) != DPV_QPS_ERR)
		set_error_state(qp, why);
	qp_flush(qp);
}

static void fail_whole(struct qp *qp, const char *why, const struct send_wqe *send)
{
	qp_count(qp, COUNT_qp_errors);
	set_error_state(qp, why);
	qp->site->failed(qp, send);
}

void qp_fail(struct qp *qp, const char *why)
{
	fail_whole(qp, why, NULL);
}

void qp_fail_send(struct qp *qp, const char *why)
{
	if (qp_is_reliable(qp)) {
		qp->conn.responder.is_sound = true;
		fail_whole(qp, why, wq_oldest(&qp->sq));
		return;
	}
	qp->error = why;
	qp->state = DPV_QPS_SQE;
	qp->site->failed(qp, wq_oldest(&qp->sq));
}

void qp_reset(struct qp *qp)
{
	qp_drop_early(qp);
	if (qp->journal)
		qp_note(qp, NOTE_RESET, 1);
	qp->state = DPV_QPS_RESET;
	qp->error = NULL;
	stop_service(qp);
	while (wq_oldest(&qp->sq))
		wq_drop(&qp->sq);
	while (wq_oldest(&qp->rq))
		wq_drop(&qp->rq);
	free(qp->conn.responder.resources);
	qp->conn = (struct connection){ 0 };
	connection_stop_timers(&qp->conn);
	qp->access = 0;
	qp->has_heard = false;
	qp->owes_drained = false;
}

void qp_start_responder(struct qp *qp, uint32_t mtu, uint32_t psn)
{
	struct connection *conn = &qp->conn;

	conn->responder.expected_psn = psn;
	conn->responder.ack_psn = psn - 1;
	conn->path.mtu = mtu;
	conn->path.mtu_shift = (uint8_t)rte_bsf32(conn->path.mtu);
}

void requester_skip_to(struct qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->conn.requester;

	requester->unacked = requester->psn = requester->high = psn;
	requester->current = requester->unstarted = wq_tail(&qp->sq);
	requester->recovery = (struct recovery){ 0 };
	requester->probe_at = NEVER;
	requester->timed_at = 0;
}

void qp_start_requester(struct qp *qp, uint32_t psn)
{
	requester_skip_to(qp, psn);
	cwnd_init(&qp->conn.requester.cwnd, psn);
}

void qp_restart_requester(struct qp *qp)
{
	qp_flush(qp);
	qp_start_requester(qp, qp->conn.requester.high);
	qp->error = NULL;
}

void qp_settle(struct qp *qp)
{
	if (unlikely(cq_overflowed(qp->sq.cq) || cq_overflowed(qp->rq.cq)) && qp_is_receiving(qp) &&
	    !qp_outlives_faults(qp)) {
		qp_fail(qp, "a completion queue of this QP overflowed");
		event_raise(&qp->events, DPV_EVENT_QP_FATAL);
		qp_flush(qp);
	}
	if (unlikely(qp->owes_drained) && qp_state(qp) == DPV_QPS_SQD && !qp_is_sending(qp)) {
		qp->owes_drained = false;
		event_raise(&qp->events,
			    qp->kind == QP_EEC ? DPV_EVENT_EEC_DRAINED : DPV_EVENT_SQ_DRAINED);
	}
}

void qp_drain(struct qp *qp, bool wants_event)
{
	qp->state = DPV_QPS_SQD;
	qp->owes_drained = wants_event;
	qp_settle(qp);
}

static bool drop(struct qp *qp, enum counter reason)
{
	qp_count(qp, reason);
	return false;
}

static void note_first_packet(struct qp *qp)
{
	if (qp_state(qp) == DPV_QPS_RTR && qp_is_connected(qp))
		event_raise(&qp->events,
			    qp->kind == QP_EEC ? DPV_EVENT_EEC_COMM_EST : DPV_EVENT_COMM_EST);
	qp->has_heard = true;
}

bool qp_admit(struct qp *qp, const struct packet *packet)
{
	if (unlikely(packet->properties & IS_RESPONSE ? !qp_is_requesting(qp)
						      : !qp_is_receiving(qp)))
		return drop(qp, COUNT_rx_wrong_state);
	if (unlikely((packet->opcode & SERVICE_MASK) != qp->service))
		return drop(qp, COUNT_rx_wrong_service);
	if (qp_is_connected(qp) && unlikely(!is_on_path(&qp->conn.path, packet)))
		return drop(qp, COUNT_rx_wrong_source);
	if (unlikely(!pkeys_match(packet->pkey, qp->pkey)))
		return drop(qp, COUNT_rx_bad_pkey);
	if (unlikely(!atomic_load_explicit(&qp->has_heard, memory_order_relaxed)))
		note_first_packet(qp);
	return true;
}

static void receive_plain(struct qp *qp, const struct packet *packet, uint64_t now)
{
	if (packet->properties & IS_RESPONSE)
		completer_receive(qp, packet, now);
	else if (qp->kind == QP_RC)
		responder_receive(qp, packet);
	else if (qp->kind == QP_UD)
		datagram_receive(qp, packet);
	else if (qp->kind == QP_UC)
		unreliable_receive(qp, packet);
	else
		qp_count(qp, COUNT_rx_wrong_service);
}

static void time_gap(struct qp *qp, uint64_t now)
{
	if (unlikely(early_first(&qp->conn.responder.early)))
		responder_time_gap(qp, now);
}

void qp_receive(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
		uint64_t now)
{
	if (unlikely(packet->opcode == OPCODE_CNP)) {
		ecn_take_cnp(qp, packet, now);
		return;
	}
	if (unlikely(packet->is_marked))
		ecn_take_mark(qp, packet, supply, now);
	time_gap(qp, now);
	if (unlikely(qp->ops))
		qp->ops->receive(qp, packet, supply, now);
	else if (qp_admit(qp, packet))
		receive_plain(qp, packet, now);
	time_gap(qp, now);
	/* Before any ACK leaves, or a message that lost its completion would seem delivered. */
	qp_settle(qp);
}

void qp_turn_away(const struct packet *packet, struct frame_supply *supply)
{
	if (!supply_left(supply))
		return;
	if (packet->properties & HAS_SRDETH)
		srd_turn_away(packet, supply);
	else
		relay_turn_away(packet, supply);
}

static bool responder_has_work(const struct responder *responder)
{
	return responder->reply != REPLY_NONE || responder_has_responses(responder);
}

bool connection_has_work(const struct qp *qp)
{
	return (responder_has_work(&qp->conn.responder) ||
		(qp_is_requesting(qp) && requester_has_work(qp))) &&
	       likely(qp->conn.paced_until == NEVER);
}

bool qp_has_work(const struct qp *qp)
{
	if (unlikely(qp_has_failed(qp)))
		return wq_oldest(&qp->sq) || (qp_state(qp) == DPV_QPS_ERR && wq_oldest(&qp->rq));
	if (qp_is_datagram(qp))
		return qp_state(qp) == DPV_QPS_RTS && wq_oldest(&qp->sq);
	if (unlikely(qp->ops))
		return qp->ops->has_work && qp->ops->has_work(qp);
	return connection_has_work(qp);
}

void connection_build(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	bool responds = responder_has_work(&qp->conn.responder);

	if (responds && likely(qp_is_receiving(qp))) {
		/* Half at first, so that a long READ response does not starve our own requests. */
		struct frame_supply half = { supply->next, supply->end - supply_left(supply) / 2 };

		responder_transmit(qp, &half);
		supply->next = half.next;
	}
	if (likely(qp_is_requesting(qp)))
		requester_transmit(qp, supply, now);
	if (responds && likely(qp_is_receiving(qp)))
		responder_transmit(qp, supply);
}

void connection_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	if (unlikely(qp->conn.dcqcn.rate))
		ecn_transmit(qp, supply, now);
	else
		connection_build(qp, supply, now);
}

void qp_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	const struct frame *first = supply->next;

	if (unlikely(qp->ops)) {
		if (qp->ops->transmit && qp_is_receiving(qp))
			qp->ops->transmit(qp, supply, now);
	} else if (!qp_is_datagram(qp)) {
		connection_transmit(qp, supply, now);
	} else if (likely(qp_state(qp) == DPV_QPS_RTS)) {
		datagram_transmit(qp, supply);
	}
	qp_count_sent(qp, first, supply);
	if (unlikely(qp_has_failed(qp)))
		qp_flush(qp);
	qp_settle(qp);
}

void qp_await_path(struct qp *qp, uint64_t now)
{
	if (qp_is_datagram(qp) || !qp_is_requesting(qp))
		return;
	requester_run_locals(qp);
	qp_settle(qp);
	if (qp->conn.requester.deadline == NEVER && qp_is_requesting(qp) && requester_has_work(qp))
		requester_restart_timer(&qp->conn.requester, now);
}

enum expiry qp_expire(struct qp *qp, uint64_t now)
{
	enum expiry expiry = EXPIRY_ROUTINE;

	if (qp_deadline(qp) == qp->conn.paced_until)
		qp->conn.paced_until = NEVER;
	else if (qp_deadline(qp) != qp->conn.requester.deadline)
		recovery_probe_is_due(qp, now);
	else if (qp->ops && qp->ops->expire)
		expiry = qp->ops->expire(qp, now);
	else
		expiry = requester_expire(qp, now);
	qp_settle(qp);
	return expiry;
}
