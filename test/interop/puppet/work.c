/* SPDX-License-Identifier: BSD-3-Clause */
/* Work requests, the address handles that they name, and their completions. */
#include "puppet.h"

static struct dpv_wc latest_wc;

static int do_create_ah(void)
{
	struct dpv_ah_attr attr = { 0 };
	struct dpv_pd *pd = next_pointer();

	next_route(&attr);
	return put_handle(dpv_create_ah(pd, &attr));
}

static int do_create_ah_from_wc(void)
{
	struct dpv_pd *pd = next_pointer();

	return put_handle(dpv_create_ah_from_wc(pd, &latest_wc, next_pointer()));
}

static int do_destroy_ah(void)
{
	return dpv_destroy_ah(next_pointer());
}

/* The rest of the line, as triples of address, length and key. */
static int next_sges(struct dpv_sge sges[MAX_SGE])
{
	int count = 0;

	for (; more_words() && count < MAX_SGE; count++) {
		sges[count].addr = next_number();
		sges[count].length = next_number();
		sges[count].lkey = next_number();
	}
	return count;
}

static void next_operands(struct dpv_send_wr *wr)
{
	switch (wr->opcode) {
	case DPV_WR_ATOMIC_CMP_AND_SWP:
	case DPV_WR_ATOMIC_FETCH_AND_ADD:
	case DPV_WR_ATOMIC_WRITE:
		wr->wr.atomic.remote_addr = next_number();
		wr->wr.atomic.rkey = next_number();
		wr->wr.atomic.compare_add = next_number();
		wr->wr.atomic.swap = next_number();
		break;
	case DPV_WR_FLUSH:
		wr->wr.flush.remote_addr = next_number();
		wr->wr.flush.rkey = next_number();
		wr->wr.flush.length = next_number();
		wr->wr.flush.type = next_number();
		wr->wr.flush.level = next_number();
		break;
	case DPV_WR_BIND_MW:
		wr->wr.bind_mw.mw = next_pointer();
		wr->wr.bind_mw.rkey = next_number();
		next_bind_info(&wr->wr.bind_mw.bind_info);
		break;
	case DPV_WR_LOCAL_INV:
	case DPV_WR_SEND_WITH_INV:
		wr->invalidate_rkey = next_number();
		break;
	default:
		wr->wr.rdma.remote_addr = next_number();
		wr->wr.rdma.rkey = next_number();
	}
}

/* An address handle, EE context or XRC SRQ, as suits the QP; and then a QP and Q_Key. */
static void next_destination(struct dpv_qp *qp, struct dpv_send_wr *wr)
{
	struct dpv_qp_init_attr attr = { 0 };
	uint64_t way = next_number();
	uint32_t qp_num = next_number(), qkey = next_number();

	dpv_query_qp_init_attr(qp, &attr);
	if (attr.qp_type == DPV_QPT_XRC_SEND) {
		wr->wr.xrc.remote_srqn = way;
	} else if (attr.qp_type == DPV_QPT_RD) {
		wr->wr.rd.eec_num = way;
		wr->wr.rd.remote_qpn = qp_num;
		wr->wr.rd.remote_qkey = qkey;
	} else {
		wr->wr.ud.ah = (void *)(uintptr_t)way;
		wr->wr.ud.remote_qpn = qp_num;
		wr->wr.ud.remote_qkey = qkey;
	}
}

static int do_post_send(void)
{
	struct dpv_sge sges[MAX_SGE];
	struct dpv_send_wr wr = { .sg_list = sges };
	struct dpv_qp *qp = next_pointer();

	wr.wr_id = next_number();
	wr.opcode = next_number();
	wr.send_flags = next_number();
	next_bytes((uint8_t *)&wr.imm_data, sizeof(wr.imm_data));
	next_destination(qp, &wr);
	next_operands(&wr);
	wr.num_sge = next_sges(sges);
	return dpv_post_send(qp, &wr, NULL);
}

static int do_post_recv(void)
{
	struct dpv_sge sges[MAX_SGE];
	struct dpv_recv_wr wr = { .sg_list = sges };
	struct dpv_qp *qp = next_pointer();

	wr.wr_id = next_number();
	wr.num_sge = next_sges(sges);
	return dpv_post_recv(qp, &wr, NULL);
}

static int do_post_srq_recv(void)
{
	struct dpv_sge sges[MAX_SGE];
	struct dpv_recv_wr wr = { .sg_list = sges };
	struct dpv_srq *srq = next_pointer();

	wr.wr_id = next_number();
	wr.num_sge = next_sges(sges);
	return dpv_post_srq_recv(srq, &wr, NULL);
}

static int do_poll_cq(void)
{
	struct dpv_wc wc;
	int count = dpv_poll_cq(next_pointer(), 1, &wc);

	if (count <= 0)
		return count;
	put_number("wr_id", wc.wr_id);
	put_text("status", dpv_wc_status_str(wc.status));
	put_number("opcode", wc.opcode);
	put_number("byte_len", wc.byte_len);
	put_number("qp_num", wc.qp_num);
	latest_wc = wc;
	if (wc.status != DPV_WC_SUCCESS)
		return 0;
	if (wc.wc_flags & DPV_WC_WITH_IMM)
		put_bytes("imm", &wc.imm_data, sizeof(wc.imm_data));
	if (wc.wc_flags & DPV_WC_WITH_INV)
		put_number("invalidated_rkey", wc.invalidated_rkey);
	put_number("grh", !!(wc.wc_flags & DPV_WC_GRH));
	put_number("src_qp", wc.src_qp);
	put_number("eec_num", wc.eec_num);
	put_number("srq_num", wc.srq_num);
	return 0;
}

const struct verb work_verbs[] = {
	{ "create_ah", do_create_ah },   { "create_ah_from_wc", do_create_ah_from_wc },
	{ "destroy_ah", do_destroy_ah }, { "post_send", do_post_send },
	{ "post_recv", do_post_recv },   { "post_srq_recv", do_post_srq_recv },
	{ "poll_cq", do_poll_cq },       { NULL, NULL },
};
