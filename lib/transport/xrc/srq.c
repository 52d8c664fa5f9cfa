/* SPDX-License-Identifier: BSD-3-Clause */
/* An XRC SRQ, as targets and stand-ins find it. */
#include "transport/xrc/xrc.h"

const struct fault *xrc_aim_at(struct qp *qp, uint32_t srq_num)
{
	struct qp *srq = qp->receiver;

	if (likely(srq != qp && srq->num == srq_num))
		return NULL;
	srq = qp->conn.responder.kind ? NULL : qp->site->find(qp, srq_num);
	if (!srq || srq->kind != QP_XRC_SRQ || srq->group != qp->group)
		return &fault_no_receiver;
	qp_borrow_from(qp, srq);
	return NULL;
}

static void srq_receive(struct qp *srq, const struct packet *packet, struct frame_supply *supply,
			uint64_t now)
{
	const struct relayeth *header = packet->vendor;

	if (!(packet->properties & HAS_RELAYETH))
		qp_count(srq, COUNT_rx_wrong_service);
	else if (packet->properties & IS_RESPONSE || !header->domain ||
		 header->domain != srq->group->id)
		qp_turn_away(packet, supply);
	else
		stand_in_receive(srq, packet, now);
}

/* It stays in RESET, so this is only for its end. */
const struct service_ops xrc_srq_ops = { .receive = srq_receive, .stop = qp_recall };
