/* SPDX-License-Identifier: BSD-3-Clause */
/* Within an XRC or RD domain, one QP has the connection and another the receives and the keys. */
#include "transport/internal.h"
#include "util/map.h"

/* Only an XRC target fails for it, and so needs the sentence. */
const struct fault fault_no_receiver = { NAK_INVALID_RD_REQUEST, DPV_WC_REM_ABORT_ERR,
					 DPV_EVENT_QP_REQ_ERR,
					 "the peer named an SRQ that is absent or of another XRC "
					 "domain, or changed it in mid-message" };

void qp_borrow_from(struct qp *qp, struct qp *receiver)
{
	qp->receiver = receiver;
	qp->rq.cq = receiver == qp ? &no_cq : receiver->rq.cq;
}

const struct fault *borrower_receive(struct qp *qp, const struct packet *packet)
{
	static const struct fault overflow = { .syndrome = NAK_REMOTE_OPERATION };
	struct responder *responder = &qp->conn.responder;
	uint32_t ack_psn = responder->ack_psn, msn = responder->msn;

	responder_receive(qp, packet);
	/* A message that has lost its completion must not seem delivered. */
	if (unlikely(cq_overflowed(qp->rq.cq)) && responder->msn != msn &&
	    packet->properties & (IS_SEND | HAS_IMMDT)) {
		responder->ack_psn = ack_psn;
		responder_owe_fatal_nak(responder, &overflow, --responder->expected_psn, false);
	}
	return responder->fault;
}

/* The rest of a message in progress then finds no receiver, and is refused. */
static void give_back(struct qp *qp, const struct qp *receiver)
{
	struct responder *responder = &qp->conn.responder;

	for (uint32_t i = 0; responder->resources && i < responder->resource_count; i++)
		if (responder->resources[i].receiver == receiver)
			responder->resources[i].receiver = NULL;
	if (qp->receiver != receiver)
		return;
	if (qp_state(receiver) == DPV_QPS_RESET && wq_oldest(&qp->rq))
		wq_drop(&qp->rq);
	rq_abort(qp, DPV_WC_WR_FLUSH_ERR);
	qp_borrow_from(qp, qp);
}

void qp_recall(struct qp *receiver)
{
	struct qp *qp;

	LIST_FOREACH(qp, &receiver->group->borrowers, in_group)
		give_back(qp, receiver);
}

void qp_group_fini(struct qp_group *group)
{
	packet_pool_fini(&group->packets);
	map_destroy(group->stand_ins);
}
