/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's life, and the way in to its requester and responder. */
#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "transport/internal.h"

void sq_complete(struct qp *qp, const struct send_wqe *wqe, enum dpv_wc_status status)
{
	struct dpv_wc wc;

	if (status == DPV_WC_SUCCESS && !(wqe->flags & DPV_SEND_SIGNALED)) {
		wq_retire(&qp->sq, NULL);
		return;
	}
	wc = (struct dpv_wc){
		.wr_id = wqe->wr_id,
		.status = status,
		.opcode = wr_table[wqe->opcode].wc_opcode,
		.byte_len = wqe->length,
		.qp_num = qp->num,
	};
	wq_retire(&qp->sq, &wc);
}

void rq_complete(struct qp *qp, const struct recv_wqe *wqe, struct dpv_wc wc)
{
	wc.wr_id = wqe->wr_id;
	wc.qp_num = qp->num;
	wq_retire(&qp->rq, &wc);
}

void qp_flush(struct qp *qp)
{
	const struct send_wqe *send;
	const struct recv_wqe *recv;

	while ((send = wq_oldest(&qp->sq)))
		sq_complete(qp, send, DPV_WC_WR_FLUSH_ERR);
	while ((recv = wq_oldest(&qp->rq)))
		rq_complete(
			qp, recv,
			(struct dpv_wc){ .status = DPV_WC_WR_FLUSH_ERR, .opcode = DPV_WC_RECV });
}

static void set_error_state(struct qp *qp, const char *why)
{
	qp->conn.requester.deadline = NEVER;
	qp->error = why;
	qp->state = DPV_QPS_ERR;
	/* Pairs with dpv_post_recv(): either we see its WQE or it sees this state. */
	atomic_thread_fence(memory_order_seq_cst);
}

void qp_enter_error(struct qp *qp, const char *why)
{
	if (qp_state(qp) != DPV_QPS_ERR)
		set_error_state(qp, why);
	qp_flush(qp);
}

void qp_fail(struct qp *qp, const char *why)
{
	qp_count(qp, COUNT_qp_errors);
	set_error_state(qp, why);
}

void qp_reset(struct qp *qp)
{
	qp->state = DPV_QPS_RESET;
	qp->error = NULL;
	while (wq_oldest(&qp->sq))
		wq_retire(&qp->sq, NULL);
	while (wq_oldest(&qp->rq))
		wq_retire(&qp->rq, NULL);
	free(qp->conn.responder.resources);
	qp->conn = (struct connection){ .requester.deadline = NEVER };
	qp->access = 0;
}

int qp_start_responder(struct qp *qp, const struct route *route, enum dpv_mtu mtu, uint32_t psn,
		       uint8_t max_rd_atomic)
{
	/* Soft-RoCE rounds up what it may have in flight, so we round up our room. */
	uint32_t count = rte_align32pow2(max_rd_atomic);
	struct resource *resources = count ? calloc(count, sizeof(*resources)) : NULL;
	struct path *path = &qp->conn.path;

	if (count && !resources)
		return -ENOMEM;
	qp->conn.responder = (struct responder){
		.expected_psn = psn,
		.ack_psn = psn - 1,
		.resources = resources,
		.resource_count = count,
	};
	template_init(&path->headers, route);
	path->peer_ip = route->dest_ip;
	path->mtu = DPV_MTU_BYTES(mtu);
	path->mtu_shift = (uint8_t)rte_bsf32(path->mtu);
	return 0;
}

void qp_start_requester(struct qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->conn.requester;

	requester->unacked = requester->psn = requester->high = psn;
	requester->current = requester->unstarted = wq_tail(&qp->sq);
}

static bool is_connected(const struct qp *qp)
{
	enum dpv_qp_state state = qp_state(qp);

	return state == DPV_QPS_RTS || state == DPV_QPS_RTR;
}

static bool drop(const struct qp *qp, enum counter reason)
{
	qp_count(qp, reason);
	return false;
}

/* The checks whose failure draws no answer. */
static bool admit(const struct qp *qp, const struct packet *packet)
{
	if (unlikely(packet->properties & IS_RESPONSE ? qp_state(qp) != DPV_QPS_RTS
						      : !is_connected(qp)))
		return drop(qp, COUNT_rx_wrong_state);
	if (unlikely((packet->opcode & SERVICE_MASK) != SERVICE_RC))
		return drop(qp, COUNT_rx_wrong_service);
	if (unlikely(packet->source_ip != qp->conn.path.peer_ip))
		return drop(qp, COUNT_rx_wrong_source);
	/* We are a full member, so the peer's membership bit does not matter. */
	if (unlikely((packet->pkey | 0x8000) != DEFAULT_PKEY))
		return drop(qp, COUNT_rx_bad_pkey);
	return true;
}

void qp_receive(struct qp *qp, const struct packet *packet, uint64_t now)
{
	if (!admit(qp, packet))
		return;
	if (packet->properties & IS_RESPONSE)
		completer_receive(qp, packet, now);
	else
		responder_receive(qp, packet);
	/* Before any ACK leaves, so that no message whose completion was lost counts as delivered.
	 */
	if (unlikely(cq_overflowed(qp->sq.cq) || cq_overflowed(qp->rq.cq)) && is_connected(qp)) {
		qp_fail(qp, "a completion queue of this QP overflowed");
		qp_flush(qp);
	}
}

bool qp_has_work(const struct qp *qp)
{
	const struct responder *responder = &qp->conn.responder;

	if (unlikely(!is_connected(qp)))
		return qp_state(qp) == DPV_QPS_ERR && (wq_oldest(&qp->sq) || wq_oldest(&qp->rq));
	return responder->reply != REPLY_NONE || responder_has_responses(responder) ||
	       requester_has_work(qp);
}

void qp_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	/* Half at first, so that a long READ response does not starve our own requests. */
	struct frame_supply half = { supply->next, supply->end - supply_left(supply) / 2 };

	if (likely(is_connected(qp))) {
		responder_transmit(qp, &half);
		supply->next = half.next;
	}
	if (likely(qp_state(qp) == DPV_QPS_RTS))
		requester_transmit(qp, supply, now);
	if (likely(is_connected(qp)))
		responder_transmit(qp, supply);
	if (unlikely(qp_state(qp) == DPV_QPS_ERR))
		qp_flush(qp);
}
