/* SPDX-License-Identifier: BSD-3-Clause */
/* Each fault of a request on RD, XRC and SRD: how it ends, and what goes on working. */
#include "service.h"

enum fault {
	ABSENT,
	ABSENT_PROCESS,
	WRONG_KIND,
	NOT_READY,
	OTHER_DOMAIN,
	WRONG_QKEY,
	WRONG_PKEY,
	WRONG_RKEY,
	BEYOND_RANGE,
	KEY_OF_OTHER_PD,
	NO_RIGHT,
	NOT_ENABLED,
	MISALIGNED,
	TOO_LONG,
	NO_RECEIVE,
	RECEIVE_LKEY,
	OWN_LKEY,
	NO_WINDOW,
	NO_CONTEXT,
	QP_AS_CONTEXT,
	FOREIGN_CONTEXT,
	IDLE_CONTEXT,
	FOREIGN_HANDLE,
};

struct row {
	enum fault fault;
	enum dpv_wr_opcode opcode;
	enum dpv_wc_status request;
	enum dpv_wc_status receive; /* SUCCESS if the receive stays posted. */
	bool responder_fails;
	unsigned int events;
};

#define ROW(what, operation, status, ...)                                                \
	{                                                                                \
		.fault = what, .opcode = DPV_WR_##operation, .request = DPV_WC_##status, \
		__VA_ARGS__                                                              \
	}

static const struct row on_rd[] = {
	ROW(ABSENT, SEND, REM_INV_RD_REQ_ERR),
	ROW(ABSENT_PROCESS, SEND, REM_INV_RD_REQ_ERR),
	ROW(WRONG_KIND, RDMA_WRITE, REM_INV_RD_REQ_ERR),
	ROW(NOT_READY, RDMA_READ, REM_INV_RD_REQ_ERR),
	ROW(OTHER_DOMAIN, RDMA_WRITE, REM_INV_RD_REQ_ERR),
	ROW(WRONG_QKEY, SEND, REM_INV_RD_REQ_ERR),
	ROW(WRONG_QKEY, ATOMIC_FETCH_AND_ADD, REM_INV_RD_REQ_ERR),
	ROW(WRONG_RKEY, RDMA_WRITE, REM_ACCESS_ERR),
	ROW(WRONG_RKEY, RDMA_WRITE_WITH_IMM, REM_ACCESS_ERR, DPV_WC_LOC_ACCESS_ERR),
	ROW(BEYOND_RANGE, RDMA_READ, REM_ACCESS_ERR),
	ROW(KEY_OF_OTHER_PD, RDMA_WRITE, REM_ACCESS_ERR),
	ROW(NO_RIGHT, ATOMIC_CMP_AND_SWP, REM_ACCESS_ERR),
	ROW(NOT_ENABLED, RDMA_READ, REM_INV_REQ_ERR),
	ROW(MISALIGNED, ATOMIC_FETCH_AND_ADD, REM_INV_REQ_ERR),
	ROW(TOO_LONG, SEND, REM_INV_REQ_ERR, DPV_WC_LOC_LEN_ERR),
	ROW(NO_RECEIVE, SEND, RNR_RETRY_EXC_ERR),
	ROW(RECEIVE_LKEY, SEND, REM_OP_ERR, DPV_WC_LOC_PROT_ERR, true),
	ROW(OWN_LKEY, RDMA_WRITE, LOC_PROT_ERR),
	ROW(OWN_LKEY, RDMA_READ, LOC_PROT_ERR),
	ROW(NO_WINDOW, LOCAL_INV, MW_BIND_ERR),
	ROW(NO_CONTEXT, SEND, INV_EECN_ERR),
	ROW(QP_AS_CONTEXT, SEND, INV_EECN_ERR),
	ROW(FOREIGN_CONTEXT, SEND, LOC_RDD_VIOL_ERR),
	ROW(IDLE_CONTEXT, SEND, INV_EEC_STATE_ERR),
};

static const struct row on_xrc[] = {
	ROW(ABSENT, SEND, REM_INV_RD_REQ_ERR, 0, true, EVENT(QP_REQ_ERR)),
	ROW(ABSENT_PROCESS, RDMA_READ, REM_INV_RD_REQ_ERR, 0, true, EVENT(QP_REQ_ERR)),
	ROW(WRONG_KIND, RDMA_WRITE, REM_INV_RD_REQ_ERR, 0, true, EVENT(QP_REQ_ERR)),
	ROW(OTHER_DOMAIN, RDMA_WRITE, REM_INV_RD_REQ_ERR, 0, true, EVENT(QP_REQ_ERR)),
	ROW(WRONG_RKEY, RDMA_WRITE, REM_ACCESS_ERR, 0, true, EVENT(QP_ACCESS_ERR)),
	ROW(WRONG_RKEY, RDMA_WRITE_WITH_IMM, REM_ACCESS_ERR, DPV_WC_LOC_ACCESS_ERR, true),
	ROW(BEYOND_RANGE, RDMA_READ, REM_ACCESS_ERR, 0, true, EVENT(QP_ACCESS_ERR)),
	ROW(KEY_OF_OTHER_PD, RDMA_WRITE, REM_ACCESS_ERR, 0, true, EVENT(QP_ACCESS_ERR)),
	ROW(NO_RIGHT, ATOMIC_CMP_AND_SWP, REM_ACCESS_ERR, 0, true, EVENT(QP_ACCESS_ERR)),
	ROW(NOT_ENABLED, RDMA_READ, REM_INV_REQ_ERR, 0, true, EVENT(QP_REQ_ERR)),
	ROW(MISALIGNED, ATOMIC_FETCH_AND_ADD, REM_INV_REQ_ERR, 0, true, EVENT(QP_ACCESS_ERR)),
	ROW(TOO_LONG, SEND, REM_INV_REQ_ERR, DPV_WC_LOC_LEN_ERR, true),
	ROW(NO_RECEIVE, SEND, RNR_RETRY_EXC_ERR),
	ROW(RECEIVE_LKEY, SEND, REM_OP_ERR, DPV_WC_LOC_PROT_ERR, true),
	ROW(OWN_LKEY, RDMA_WRITE, LOC_PROT_ERR),
	ROW(NO_WINDOW, SEND_WITH_INV, SUCCESS, DPV_WC_MW_BIND_ERR, true),
};

static const struct row on_srd[] = {
	ROW(ABSENT, SEND, REM_INV_RD_REQ_ERR),
	ROW(ABSENT_PROCESS, SEND, REM_INV_RD_REQ_ERR),
	ROW(WRONG_KIND, RDMA_WRITE, REM_INV_RD_REQ_ERR),
	ROW(NOT_READY, RDMA_READ, REM_INV_RD_REQ_ERR),
	ROW(WRONG_QKEY, SEND, REM_INV_RD_REQ_ERR),
	ROW(WRONG_PKEY, SEND, REM_INV_RD_REQ_ERR),
	ROW(WRONG_RKEY, RDMA_WRITE, REM_ACCESS_ERR),
	ROW(WRONG_RKEY, RDMA_WRITE_WITH_IMM, REM_ACCESS_ERR),
	ROW(BEYOND_RANGE, RDMA_READ, REM_ACCESS_ERR),
	ROW(KEY_OF_OTHER_PD, RDMA_WRITE, REM_ACCESS_ERR),
	ROW(NO_RIGHT, RDMA_READ, REM_ACCESS_ERR),
	ROW(TOO_LONG, SEND, REM_INV_REQ_ERR),
	ROW(NO_RECEIVE, SEND, RNR_RETRY_EXC_ERR),
	ROW(NO_RECEIVE, RDMA_WRITE_WITH_IMM, RNR_RETRY_EXC_ERR),
	ROW(RECEIVE_LKEY, SEND, REM_OP_ERR, DPV_WC_LOC_PROT_ERR, true),
	ROW(OWN_LKEY, RDMA_WRITE, LOC_PROT_ERR),
	ROW(OWN_LKEY, RDMA_READ, LOC_PROT_ERR),
	ROW(FOREIGN_HANDLE, SEND, LOC_QP_OP_ERR),
};

enum { BYTES = 65536, ROOM = 1000 };

/* The strangers are two more of the service on the same device, with domains of their own. */
static struct pair pair, strangers;
static struct dpv_eec *idle;
static struct dpv_qp *plain;

static uint32_t *destination(struct dpv_send_wr *wr)
{
	if (pair.a.type == DPV_QPT_XRC_SEND)
		return &wr->wr.xrc.remote_srqn;
	return pair.a.ah ? &wr->wr.ud.remote_qpn : &wr->wr.rd.remote_qpn;
}

static void change(struct dpv_qp *qp, struct dpv_qp_attr attr, unsigned int mask)
{
	assert_ok(dpv_modify_qp(qp, &attr, mask));
}

static void spoil_responder(enum fault fault)
{
	struct dpv_sge sge =
		sge_of(&pair.b, 0, fault == TOO_LONG ? header_room(&pair.b) + 7 : ROOM);
	struct dpv_recv_wr wr = { .wr_id = 1, .sg_list = &sge, .num_sge = 1 };

	if (fault == NOT_READY)
		assert_ok(set_state(pair.b.qp, DPV_QPS_RESET));
	if (fault == NOT_ENABLED)
		change(pair.b.qp,
		       (struct dpv_qp_attr){ .qp_access_flags = DPV_ACCESS_REMOTE_WRITE },
		       DPV_QP_ACCESS_FLAGS);
	if (fault == NO_RIGHT)
		assert_ok(dpv_rereg_mr(pair.b.mr, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				       DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE));
	if (fault == WRONG_PKEY) {
		assert_ok(set_state(pair.b.qp, DPV_QPS_SQD));
		change(pair.b.qp, (struct dpv_qp_attr){ .pkey_index = 1 }, DPV_QP_PKEY_INDEX);
	}
	if (fault == RECEIVE_LKEY)
		sge.lkey = dpv_mr_lkey(pair.a.mr);
	if (fault != NO_RECEIVE && fault != NOT_READY)
		assert_ok(pair.b.srq ? dpv_post_srq_recv(pair.b.srq, &wr, NULL)
				     : dpv_post_recv(pair.b.qp, &wr, NULL));
}

static void spoil_request(enum fault fault, struct work *work)
{
	struct dpv_send_wr *wr = &work->wr;
	uint64_t base = dpv_mr_iova(pair.b.mr);
	uint32_t rkey = dpv_mr_rkey(pair.b.mr);

	switch (fault) {
	case ABSENT:
	case ABSENT_PROCESS:
		*destination(wr) = fault == ABSENT ? nobody(&pair.a) : no_process(&pair.a);
		break;
	case WRONG_KIND:
		*destination(wr) = dpv_qp_num(plain);
		break;
	case OTHER_DOMAIN:
		prepare(work, &pair.a, &strangers.b, wr->opcode, 0, 8);
		break;
	case WRONG_QKEY:
		++*(pair.a.ah ? &wr->wr.ud.remote_qkey : &wr->wr.rd.remote_qkey);
		break;
	case WRONG_RKEY:
		aim(work, base, rkey ^ 1);
		break;
	case BEYOND_RANGE:
	case MISALIGNED:
		aim(work, base + (fault == MISALIGNED ? 4 : BYTES - 7), rkey);
		break;
	case KEY_OF_OTHER_PD:
		aim(work, dpv_mr_iova(strangers.b.mr), dpv_mr_rkey(strangers.b.mr));
		break;
	case OWN_LKEY:
		work->sge.lkey = 0;
		break;
	case NO_WINDOW:
		wr->invalidate_rkey = rkey;
		wr->num_sge = 0;
		break;
	case NO_CONTEXT:
	case QP_AS_CONTEXT:
		wr->wr.rd.eec_num = fault == NO_CONTEXT ? nobody(&pair.a) : dpv_qp_num(pair.a.qp);
		break;
	case FOREIGN_CONTEXT:
	case IDLE_CONTEXT:
		wr->wr.rd.eec_num = dpv_eec_num(fault == IDLE_CONTEXT ? idle : strangers.a.eec);
		break;
	case FOREIGN_HANDLE:
		wr->wr.ud.ah = strangers.a.ah;
		break;
	default:
		break;
	}
}

static void open_all(enum dpv_qp_type type, uint32_t workers)
{
	struct setup setup = { .device = { .pkeys = "0xffff,0x8001",
					   .workers = workers,
					   .progress = workers ? DPV_PROGRESS_AUTO : 0 },
			       .qp.qp_type = type,
			       .bytes = BYTES,
			       .attr = { .rnr_retry = 2, .timeout = 20 },
			       .mask = DPV_QP_RNR_RETRY | DPV_QP_TIMEOUT };

	pair = service_open(type, setup);
	end_open(&strangers.a, pair.a.device, &setup);
	setup.qp.qp_type = pair.b.type;
	end_open(&strangers.b, pair.a.device, &setup);
	ends_connect(&strangers.a, &strangers.b, &setup);
	idle = pair.a.rdd ? dpv_create_eec(pair.a.rdd) : NULL;
	plain = dpv_create_qp(pair.b.pd, &(struct dpv_qp_init_attr){ .send_cq = pair.b.cq });
}

static void close_all(void)
{
	assert_ok(dpv_destroy_qp(plain));
	if (idle)
		assert_ok(dpv_destroy_eec(idle));
	end_close(&strangers.a);
	end_close(&strangers.b);
	pair_close(&pair);
}

static void check_row(const struct row *row)
{
	struct work work;
	struct dpv_wc wc;

	memset(pair.a.bytes, 1, 8);
	spoil_responder(row->fault);
	prepare(&work, &pair.a, &pair.b, row->opcode, 0, 8);
	spoil_request(row->fault, &work);
	assert_ok(submit(&pair.a, &work));
	wc = next_wc(&pair.a);
	cr_assert_eq(wc.status, row->request, "fault %d of opcode %d gave %s", row->fault,
		     row->opcode, dpv_wc_status_str(wc.status));
	cr_assert_eq(state_of(pair.b.qp) == DPV_QPS_ERR, row->responder_fails, "fault %d",
		     row->fault);
	if (row->receive)
		cr_assert(expect_wc(&pair.b, 1, row->receive).opcode & DPV_WC_RECV);
	expect_no_wc(&pair.b);
	expect_events(pair.a.device, pair.b.qp, row->events);
	cr_assert(is_all(pair.b.bytes + header_room(&pair.b), 16, 0) &&
		  is_all(strangers.b.bytes, 16, 0));
}

static void check_rows(enum dpv_qp_type type, const struct row *rows, size_t count,
		       void (*check_aftermath)(const struct row *row))
{
	for (size_t i = 0; i < 2 * count; i++) {
		open_all(type, i % 2 ? 3 : 0);
		check_row(&rows[i / 2]);
		check_aftermath(&rows[i / 2]);
		close_all();
	}
}

static void check_context_goes_on(const struct row *row)
{
	struct end from = rd_neighbour(&pair.a), to = rd_neighbour(&pair.b);

	cr_assert(state_of(pair.a.qp) == DPV_QPS_SQE && dpv_qp_error(pair.a.qp), "%d", row->fault);
	cr_assert(!dpv_eec_error(pair.a.eec) && !dpv_eec_error(pair.b.eec));
	check_operation(&from, &to, DPV_WR_SEND, 3 * MTU);
	check_operation(&to, &pair.a, DPV_WR_SEND, 1);
	assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
	check_operation(&pair.a, &to, DPV_WR_RDMA_READ, 3 * MTU);
	end_close(&from);
	end_close(&to);
}

Test(service_faults, on_rd_only_the_senders_queue_stops)
{
	check_rows(DPV_QPT_RD, on_rd, COUNT(on_rd), check_context_goes_on);
}

static void check_connection_ends(const struct row *row)
{
	cr_assert_eq(state_of(pair.a.qp), row->request ? DPV_QPS_ERR : DPV_QPS_RTS);
	pair_reconnect(&pair, &(struct setup){ 0 });
	check_operation(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 3 * MTU);
}

Test(service_faults, on_xrc_the_connection_ends)
{
	check_rows(DPV_QPT_XRC_SEND, on_xrc, COUNT(on_xrc), check_connection_ends);
}

static void check_sender_goes_on(const struct row *row)
{
	cr_assert(state_of(pair.a.qp) == DPV_QPS_RTS && !dpv_qp_error(pair.a.qp));
	check_operation(&pair.a, &strangers.b, DPV_WR_SEND, 1);
	if (!row->responder_fails && row->fault != NOT_READY && row->fault != WRONG_PKEY)
		check_operation(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 3 * MTU);
	if (row->fault == TOO_LONG) {
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 7));
		expect_wc(&pair.b, 1, DPV_WC_SUCCESS);
	}
}

Test(service_faults, on_srd_only_the_request_ends)
{
	check_rows(DPV_QPT_SRD, on_srd, COUNT(on_srd), check_sender_goes_on);
}

Test(service_faults, an_overflow_of_the_receive_cq_fails_the_request_and_the_responder)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RD, DPV_QPT_SRD };

	for (size_t i = 0; i < COUNT(types); i++) {
		pair = service_open(types[i], (struct setup){ .cq.cqe = 1, .bytes = BYTES });
		for (int sends = 0; sends < 2; sends++) {
			assert_ok(post_receive(&pair.b, 0, ROOM));
			assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
			expect_wc(&pair.a, 0, sends ? DPV_WC_REM_OP_ERR : DPV_WC_SUCCESS);
		}
		cr_assert_eq(state_of(pair.b.qp), DPV_QPS_ERR);
		pair_close(&pair);
	}
}
