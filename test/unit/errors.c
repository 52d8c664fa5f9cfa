/* SPDX-License-Identifier: BSD-3-Clause */
/* Each class of RC error: both completions, both states, and the event. */
#include <poll.h>

#include "fixture.h"

enum fault {
	QP_FORBIDS,
	NO_READ_DEPTH,
	MISALIGNED,
	NO_RECEIVE,
	BAD_RKEY,
	PAST_THE_END,
	SHORT_RECEIVE,
	BAD_RECEIVE_KEY,
	BAD_SEND_KEY,
};

enum { BYTES = 65536, AT = 1000, FLUSHED = DPV_WC_WR_FLUSH_ERR, UNHARMED = -1 };

static const struct error_case {
	enum fault fault;
	enum dpv_wr_opcode opcode;
	uint32_t length;
	enum dpv_wc_status sent;
	int received; /* How the responder's oldest receive ends. */
	unsigned int event;
} cases[] = {
	{ QP_FORBIDS, DPV_WR_RDMA_WRITE, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED, EVENT(QP_REQ_ERR) },
	{ QP_FORBIDS, DPV_WR_RDMA_READ, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED, EVENT(QP_REQ_ERR) },
	{ QP_FORBIDS, DPV_WR_ATOMIC_CMP_AND_SWP, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED,
	  EVENT(QP_REQ_ERR) },
	{ QP_FORBIDS, DPV_WR_ATOMIC_WRITE, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED, EVENT(QP_REQ_ERR) },
	{ QP_FORBIDS, DPV_WR_FLUSH, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED, EVENT(QP_REQ_ERR) },
	{ NO_READ_DEPTH, DPV_WR_RDMA_READ, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ NO_READ_DEPTH, DPV_WR_ATOMIC_WRITE, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ NO_READ_DEPTH, DPV_WR_FLUSH, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED, EVENT(QP_ACCESS_ERR) },
	{ MISALIGNED, DPV_WR_ATOMIC_FETCH_AND_ADD, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ MISALIGNED, DPV_WR_ATOMIC_WRITE, 8, DPV_WC_REM_INV_REQ_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ NO_RECEIVE, DPV_WR_SEND, 8, DPV_WC_RNR_RETRY_EXC_ERR, UNHARMED, 0 },
	{ BAD_RKEY, DPV_WR_RDMA_WRITE, 8, DPV_WC_REM_ACCESS_ERR, FLUSHED, EVENT(QP_ACCESS_ERR) },
	{ BAD_RKEY, DPV_WR_RDMA_READ, 8, DPV_WC_REM_ACCESS_ERR, FLUSHED, EVENT(QP_ACCESS_ERR) },
	{ BAD_RKEY, DPV_WR_ATOMIC_CMP_AND_SWP, 8, DPV_WC_REM_ACCESS_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ BAD_RKEY, DPV_WR_ATOMIC_WRITE, 8, DPV_WC_REM_ACCESS_ERR, FLUSHED, EVENT(QP_ACCESS_ERR) },
	{ BAD_RKEY, DPV_WR_FLUSH, 8, DPV_WC_REM_ACCESS_ERR, FLUSHED, EVENT(QP_ACCESS_ERR) },
	/* Only the last packet of a WRITE takes a receive. */
	{ BAD_RKEY, DPV_WR_RDMA_WRITE_WITH_IMM, 8, DPV_WC_REM_ACCESS_ERR, DPV_WC_LOC_ACCESS_ERR,
	  0 },
	{ BAD_RKEY, DPV_WR_RDMA_WRITE_WITH_IMM, 9000, DPV_WC_REM_ACCESS_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ PAST_THE_END, DPV_WR_RDMA_WRITE, 9000, DPV_WC_REM_ACCESS_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ PAST_THE_END, DPV_WR_RDMA_READ, 9000, DPV_WC_REM_ACCESS_ERR, FLUSHED,
	  EVENT(QP_ACCESS_ERR) },
	{ PAST_THE_END, DPV_WR_FLUSH, 9000, DPV_WC_REM_ACCESS_ERR, FLUSHED, EVENT(QP_ACCESS_ERR) },
	{ SHORT_RECEIVE, DPV_WR_SEND, 8, DPV_WC_REM_INV_REQ_ERR, DPV_WC_LOC_LEN_ERR, 0 },
	{ SHORT_RECEIVE, DPV_WR_SEND, 9000, DPV_WC_REM_INV_REQ_ERR, DPV_WC_LOC_LEN_ERR, 0 },
	{ BAD_RECEIVE_KEY, DPV_WR_SEND, 8, DPV_WC_REM_OP_ERR, DPV_WC_LOC_PROT_ERR, 0 },
	{ BAD_SEND_KEY, DPV_WR_SEND, 8, DPV_WC_LOC_PROT_ERR, UNHARMED, 0 },
	{ BAD_SEND_KEY, DPV_WR_RDMA_READ, 8, DPV_WC_LOC_PROT_ERR, UNHARMED, 0 },
};

static struct pair connect_for(enum fault fault)
{
	struct pair pair =
		pair_open((struct setup){ .unconnected = true, .access = DPV_ACCESS_FLUSH_GLOBAL });
	struct dpv_qp_attr attr = {
		.qp_access_flags = fault == QP_FORBIDS ? 0 : ALL_ACCESS | DPV_ACCESS_FLUSH_GLOBAL,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = fault != NO_READ_DEPTH,
		.rnr_retry = 2,
	};

	ends_connect(&pair.a, &pair.b,
		     &(struct setup){ .attr = attr,
				      .mask = DPV_QP_ACCESS_FLAGS | DPV_QP_MAX_QP_RD_ATOMIC |
					      DPV_QP_MAX_DEST_RD_ATOMIC | DPV_QP_RNR_RETRY });
	return pair;
}

static void expect_end(struct end *end, uint64_t wr_id, int status, const struct error_case *error)
{
	struct dpv_wc wc = next_wc(end);

	cr_assert(wc.wr_id == wr_id && (int)wc.status == status && wc.qp_num == dpv_qp_num(end->qp),
		  "case %td: request %d gave %s, and %d should give %s", error - cases,
		  (int)wc.wr_id, dpv_wc_status_str(wc.status), (int)wr_id,
		  dpv_wc_status_str(status));
}

/* The faulty request is unsignalled, and stands between two good ones. */
static void provoke(struct pair *pair, const struct error_case *error)
{
	uint64_t base = (uintptr_t)pair->b.bytes;
	uint32_t rkey = dpv_mr_rkey(pair->b.mr);
	struct end receiver = pair->b;
	struct work works[3];

	prepare(&works[0], &pair->a, &pair->b, DPV_WR_SEND, 1, 0);
	prepare(&works[1], &pair->a, &pair->b, error->opcode, AT, error->length);
	prepare(&works[2], &pair->a, &pair->b, DPV_WR_RDMA_WRITE, 2, 0);
	works[0].wr.next = &works[1].wr;
	works[1].wr.next = &works[2].wr;
	works[1].wr.send_flags = 0;
	if (error->fault == MISALIGNED)
		aim(&works[1], base + AT + 4, rkey);
	if (error->fault == BAD_RKEY)
		aim(&works[1], base + AT, rkey ^ 1);
	if (error->fault == PAST_THE_END)
		aim(&works[1], base + BYTES - error->length + 1, rkey);
	if (error->fault == BAD_SEND_KEY)
		works[1].sge.lkey ^= 1;
	if (error->fault == BAD_RECEIVE_KEY)
		receiver.mr = pair->a.mr;
	assert_ok(post_receive(&pair->b, 1, 0));
	if (error->fault != NO_RECEIVE) {
		assert_ok(post_receive(&receiver, AT,
				       error->length - (error->fault == SHORT_RECEIVE)));
		assert_ok(post_receive(&pair->b, 2, 0));
	}
	assert_ok(submit(&pair->a, works));
}

Test(errors, each_class_ends_as_specified)
{
	for (const struct error_case *error = cases; error < cases + COUNT(cases); error++) {
		struct pair pair = connect_for(error->fault);
		bool is_harmed = error->received != UNHARMED;
		size_t placed = error->fault == SHORT_RECEIVE ? AT + error->length - 1 : 0;

		memset(pair.a.bytes, 0xaa, BYTES);
		provoke(&pair, error);
		expect_end(&pair.a, 1, DPV_WC_SUCCESS, error);
		expect_end(&pair.a, AT, error->sent, error);
		expect_end(&pair.a, 2, FLUSHED, error);
		expect_end(&pair.b, 1, DPV_WC_SUCCESS, error);
		if (is_harmed) {
			expect_end(&pair.b, AT, error->received, error);
			expect_end(&pair.b, 2, FLUSHED, error);
		}
		expect_no_wc(&pair.a);
		expect_no_wc(&pair.b);
		expect_events(pair.b.device, pair.b.qp, error->event);
		cr_assert(state_of(pair.a.qp) == DPV_QPS_ERR && dpv_qp_error(pair.a.qp));
		cr_assert_eq(state_of(pair.b.qp), is_harmed ? DPV_QPS_ERR : DPV_QPS_RTS);
		cr_assert(is_all(pair.b.bytes + placed, BYTES - placed, 0), "case %td",
			  error - cases);
		pair_close(&pair);
	}
}

Test(errors, a_silent_peer_uses_up_the_retries)
{
	struct pair pair = pair_open((struct setup){ .attr = { .timeout = 5, .retry_cnt = 2 },
						     .mask = DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT });

	assert_ok(set_state(pair.b.qp, DPV_QPS_ERR));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	expect_status(&pair.a, DPV_WC_RETRY_EXC_ERR);
	expect_events(pair.a.device, NULL, 0);
	cr_assert_eq(state_of(pair.a.qp), DPV_QPS_ERR);
	cr_assert_eq(counter(pair.a.device, "retransmits"), 2);
	pair_close(&pair);
}

Test(errors, an_empty_request_needs_no_key)
{
	struct pair pair = pair_open((struct setup){ 0 });
	struct end keyless = { 0 };

	assert_ok(post(&pair.a, &keyless, DPV_WR_RDMA_WRITE, 0, 0));
	assert_ok(post(&pair.a, &keyless, DPV_WR_RDMA_READ, 0, 0));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	expect_status(&pair.a, DPV_WC_SUCCESS);
	pair_close(&pair);
}

Test(errors, an_overflow_is_an_event_for_the_cq_and_for_its_qp)
{
	for (enum dpv_qp_type type = DPV_QPT_RC; type <= DPV_QPT_UD; type++) {
		struct pair pair =
			pair_open((struct setup){ .cq.cqe = 2, .qp = { .qp_type = type } });
		struct dpv_async_event event;
		unsigned int seen = 0;

		for (int i = 0; i < 3; i++) {
			struct work work;

			prepare(&work, &pair.a, &pair.b, DPV_WR_SEND, 0, 1);
			work.wr.send_flags = 0;
			assert_ok(post_receive(&pair.b, 0, 100));
			assert_ok(submit(&pair.a, &work));
		}
		settle(pair.a.device);
		while (!dpv_get_async_event(pair.a.device, &event, 0)) {
			cr_assert(event.event_type == DPV_EVENT_CQ_ERR
					  ? event.element.cq == pair.b.cq
					  : event.element.qp == pair.b.qp);
			seen += 1U << event.event_type;
		}
		cr_assert_eq(seen, EVENT(CQ_ERR) | EVENT(QP_FATAL), "type %d: %#x", type, seen);
		cr_assert_eq(state_of(pair.b.qp), DPV_QPS_ERR);
		pair_close(&pair);
	}
}

static void break_responder(struct pair *pair)
{
	struct end keyless = { 0 };

	pair_reconnect(pair, &(struct setup){ 0 });
	assert_ok(post(&pair->a, &keyless, DPV_WR_RDMA_WRITE, 0, 1));
	expect_status(&pair->a, DPV_WC_REM_ACCESS_ERR);
}

static bool has_event(struct dpv_device *device)
{
	return poll(&(struct pollfd){ .fd = dpv_async_fd(device), .events = POLLIN }, 1, 0) == 1;
}

Test(errors, an_untaken_event_comes_once_and_dies_with_its_qp)
{
	struct pair pair = pair_open((struct setup){ 0 });

	cr_assert(!has_event(pair.a.device));
	break_responder(&pair);
	break_responder(&pair);
	cr_assert(has_event(pair.a.device));
	expect_events(pair.a.device, pair.b.qp, EVENT(QP_ACCESS_ERR));
	cr_assert(!has_event(pair.a.device));
	break_responder(&pair);
	destroy_qp(&pair.b);
	cr_assert(!has_event(pair.a.device));
	expect_events(pair.a.device, NULL, 0);
	pair_close(&pair);
}
