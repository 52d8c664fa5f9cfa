/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking and completing receives, from a QP's own queue or from an SRQ. */
#include "transport/internal.h"

static bool is_still_shared(const struct qp *qp)
{
	return qp->srq && !wq_oldest(&qp->rq);
}

void rq_hold(struct qp *qp)
{
	if (is_still_shared(qp))
		srq_move(qp->srq, &qp->rq);
}

static void retire(struct qp *qp, const struct dpv_wc *wc, bool solicited)
{
	if (is_still_shared(qp)) {
		srq_consume(qp->srq);
		cq_add(qp->rq.cq, wc, solicited);
	} else {
		wq_complete(&qp->rq, wc, solicited);
	}
}

void rq_complete(struct qp *qp, const struct recv_wqe *wqe, const struct packet *packet,
		 uint32_t length)
{
	struct dpv_wc wc = {
		.wr_id = wqe->wr_id,
		.opcode = packet->properties & IS_SEND ? DPV_WC_RECV : DPV_WC_RECV_RDMA_WITH_IMM,
		.byte_len = length,
		.qp_num = qp->num,
	};

	if (packet->properties & HAS_IMMDT) {
		wc.wc_flags = DPV_WC_WITH_IMM;
		wc.imm_data = packet->imm;
	} else if (packet->properties & HAS_IETH) {
		wc.wc_flags = DPV_WC_WITH_INV;
		wc.invalidated_rkey = packet->invalidate_rkey;
	}
	if (packet->properties & HAS_DETH) {
		wc.wc_flags |= DPV_WC_GRH;
		wc.src_qp = packet->source_qp;
	}
	retire(qp, &wc, packet->solicited);
}

void rq_fail(struct qp *qp, enum dpv_wc_status status)
{
	const struct dpv_wc wc = {
		.wr_id = rq_peek(qp)->wr_id,
		.status = status,
		.opcode = DPV_WC_RECV,
		.qp_num = qp->num,
	};

	retire(qp, &wc, false);
}
