/* SPDX-License-Identifier: BSD-3-Clause */
/* UD: a message is one packet, which names its own destination and owes nothing to any other. */
#include "transport/internal.h"

/* In a work request, it asks for the QP's own Q_Key. */
#define QKEY_CONTROLLED (UINT32_C(1) << 31)

static enum key_verdict deliver(const struct qp *qp, const struct recv_wqe *wqe,
				const struct packet *packet)
{
	struct dpv_grh grh = { 0 };
	enum key_verdict verdict;

	if (gid_is_ipv4(&packet->dest_ip))
		memcpy(grh.raw + sizeof(grh) - IPV4_LEN, packet->ip_header, IPV4_LEN);
	else
		memcpy(grh.raw, packet->ip_header, IPV6_LEN);
	verdict = sgl_scatter(&qp->recv_domain, wqe->sgl, 0, grh.raw, sizeof(grh), !packet->length);
	if (unlikely(verdict))
		return verdict;
	return sgl_scatter(&qp->recv_domain, wqe->sgl, sizeof(grh), packet->payload, packet->length,
			   true);
}

void datagram_receive(struct qp *qp, const struct packet *packet)
{
	uint32_t length = sizeof(struct dpv_grh) + packet->length;
	const struct recv_wqe *wqe = rq_peek(qp);
	enum key_verdict verdict;

	if (unlikely(!(packet->properties & HAS_DETH))) {
		qp_count(qp, COUNT_rx_malformed);
	} else if (unlikely(packet->qkey != qp->qkey)) {
		qp_count(qp, COUNT_rx_bad_qkey);
	} else if (unlikely(!wqe)) {
		qp_count(qp, COUNT_rx_no_receive);
	} else if (unlikely(length > wqe->length || packet->length > qp->conn.path.mtu)) {
		/* Anyone may send to this QP, so no sender may stop it. */
		qp_count(qp, COUNT_rx_refused);
	} else {
		verdict = deliver(qp, wqe, packet);
		if (unlikely(verdict))
			responder_fail(qp, &lkey_faults[verdict], true);
		else
			rq_complete(qp, wqe, packet, length);
	}
}

struct path *qp_datagram_path(const struct qp *qp)
{
	const struct send_wqe *wqe = qp_state(qp) == DPV_QPS_RTS ? wq_oldest(&qp->sq) : NULL;

	return wqe ? wqe->ud.path : NULL;
}

static bool send_datagram(struct qp *qp, struct send_wqe *wqe, struct frame_supply *supply)
{
	struct requester *requester = &qp->conn.requester;
	const struct packet packet = {
		.opcode = SERVICE_UD + SEND_ONLY + wqe_is(wqe, WR_HAS_IMM),
		.solicited = wqe->flags & DPV_SEND_SOLICITED,
		.psn = requester->high,
		.length = wqe->length,
		.imm = wqe->imm,
		.qkey = wqe->ud.qkey & QKEY_CONTROLLED ? qp->qkey : wqe->ud.qkey,
		.source_qp = qp->num,
		.dest_qp = wqe->ud.dest_qp,
		.pkey = qp->pkey,
	};
	struct span spans[MAX_SGE];
	int span_count = wqe_gather(qp, wqe, 0, wqe->length, spans);

	if (unlikely(span_count < 0)) {
		requester_fail_lkey(qp, -span_count);
		return false;
	}
	packet_build(supply_take(supply), &wqe->ud.path->headers, &packet, spans,
		     (unsigned int)span_count);
	requester->high++;
	sq_complete(qp, wqe, DPV_WC_SUCCESS);
	return true;
}

FAST_PATH void datagram_transmit(struct qp *qp, struct frame_supply *supply)
{
	struct send_wqe *wqe = wq_oldest(&qp->sq);
	const struct path *path = wqe ? wqe->ud.path : NULL;

	if (unlikely(wqe && !path)) {
		requester_fail(qp, DPV_WC_LOC_QP_OP_ERR,
			       "a send names an address handle of another protection domain");
		return;
	}
	while (wqe && wqe->ud.path == path && supply_left(supply) && send_datagram(qp, wqe, supply))
		wqe = wq_oldest(&qp->sq);
}
