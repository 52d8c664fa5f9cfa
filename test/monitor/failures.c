/* SPDX-License-Identifier: BSD-3-Clause */
/* The one line that a failed QP logs. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reading.h"

static int log_fd, saved_fd;

static void divert_log(void)
{
	log_fd = memfd_create("log", 0);
	saved_fd = dup(STDERR_FILENO);
	dup2(log_fd, STDERR_FILENO);
}

TestSuite(failures, .init = divert_log);

static const char *take_log(unsigned int *lines)
{
	static char text[1 << 16];

	dup2(saved_fd, STDERR_FILENO);
	cr_assert_geq(pread(log_fd, text, sizeof(text) - 1, 0), 0);
	*lines = 0;
	for (const char *c = text; *c; c++)
		*lines += *c == '\n';
	return text;
}

static const char *logged(unsigned int expected)
{
	unsigned int lines;
	const char *text = take_log(&lines);

	cr_assert_eq(lines, expected, "%s", text);
	return text;
}

static const struct setup hasty = {
	.attr = { .timeout = 8, .retry_cnt = 1, .rnr_retry = 1 },
	.mask = DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY,
};

Test(failures, no_arp_answer)
{
	struct end end = open_deserted(hasty, false);
	const char *text;

	assert_ok(post(&end, &end, DPV_WR_SEND, 0, 8));
	expect_status(&end, DPV_WC_RETRY_EXC_ERR);
	text = logged(1);
	assert_has(text, "dpverbs: warning: RC QP 0x");
	assert_has(text, "(to QP 0x000077 at 192.0.2.9, path MTU 4096) went to ERR: ");
	assert_has(text, "did not answer ARP");
	assert_has(text,
		   "check the address, its prefix, the gateway and the VLAN [SEND of 8 bytes");
	close_deserted(&end);
}

Test(failures, a_silent_peer)
{
	struct end end = open_deserted(hasty, true);

	assert_ok(post(&end, &end, DPV_WR_SEND, 0, 8));
	expect_status(&end, DPV_WC_RETRY_EXC_ERR);
	assert_has(logged(1), "check its QP number and PSN, and the path MTU");
	assert_has(dump_of(end.qp), "  timeouts x2");
	close_deserted(&end);
}

static void fail_by_psn(int32_t lead)
{
	struct setup setup = hasty;
	struct dpv_endpoint a, b;
	struct pair pair;

	setup.unconnected = true;
	pair = pair_open(setup);
	assert_ok(dpv_query_endpoint(pair.a.qp, &a));
	assert_ok(dpv_query_endpoint(pair.b.qp, &b));
	a.psn = (a.psn - lead) & 0xffffff;
	assert_ok(dpv_connect_qp(pair.a.qp, &b, &setup.attr, setup.mask));
	assert_ok(dpv_connect_qp(pair.b.qp, &a, &setup.attr, setup.mask));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 8));
	expect_status(&pair.a, DPV_WC_RETRY_EXC_ERR);
	assert_has(logged(1), "check that its rq_psn is this end's sq_psn");
	/* What came early is dropped at last, and so each frame has a reason. */
	settle(pair.b.device);
	assert_ok(set_state(pair.b.qp, DPV_QPS_ERR));
	cr_assert_eq(qp_counter(pair.b.qp, "rx_out_of_sequence"),
		     lead > 0 ? qp_counter(pair.b.qp, "rx_frames") : 0, "%s", dump_of(pair.b.qp));
	pair_close(&pair);
}

Test(failures, a_psn_ahead_of_the_peers)
{
	fail_by_psn(10);
}

Test(failures, a_psn_behind_the_peers)
{
	fail_by_psn(-10);
}

Test(failures, srd_logs_a_wrong_key_once_and_counts_it_each_time)
{
	struct pair pair = pair_open((struct setup){ .qp.qp_type = DPV_QPT_SRD });
	struct work work;

	for (int i = 0; i < 4; i++) {
		prepare(&work, &pair.a, &pair.b, i % 2 ? DPV_WR_RDMA_READ : DPV_WR_RDMA_WRITE, 0,
			8);
		aim(&work, 0xabc0, 0x1234);
		assert_ok(submit(&pair.a, &work));
		expect_status(&pair.a, DPV_WC_REM_ACCESS_ERR);
	}
	assert_has(logged(1), "the peer refused access: the R_Key is wrong");
	cr_assert_geq(qp_counter(pair.b.qp, "rx_refused"), 4);
	assert_has(dump_of(pair.b.qp), "R_Key 0x1234, address 0xabc0");
	pair_close(&pair);
}

Test(failures, srd_with_no_arp_answer_has_sent_nothing)
{
	struct setup setup = hasty;
	struct work work;
	struct dpv_ah *ah;
	struct pair pair;
	const char *text;

	setup.qp.qp_type = DPV_QPT_SRD;
	setup.device = (struct dpv_device_config){ .ip = "192.0.2.1/24", .faults = "drop=1" };
	pair = pair_open(setup);
	ah = handle_for(pair.a.pd, "192.0.2.9");
	prepare(&work, &pair.a, &pair.b, DPV_WR_SEND, 0, 8);
	work.wr.wr.ud.ah = ah;
	assert_ok(submit(&pair.a, &work));
	expect_status(&pair.a, DPV_WC_RETRY_EXC_ERR);
	text = logged(1);
	assert_has(text, " at 192.0.2.9 ended in ");
	assert_has(text, "did not answer ARP");
	assert_has(dump_of(pair.a.qp), "counters: rx_frames=0 tx_frames=0 tx_unresolved=1\n");
	assert_ok(dpv_destroy_ah(ah));
	pair_close(&pair);
}

Test(failures, no_receive_posted)
{
	struct pair pair =
		pair_open((struct setup){ .attr.rnr_retry = 1, .mask = DPV_QP_RNR_RETRY });

	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 8));
	expect_status(&pair.a, DPV_WC_RNR_RETRY_EXC_ERR);
	assert_has(logged(1), "posted no receive within rnr_retry resends: have it post earlier");
	pair_close(&pair);
}

Test(failures, a_wrong_key_is_named_at_both_ends)
{
	struct pair pair = pair_open((struct setup){ 0 });
	struct work work;
	const char *text;

	prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 8);
	aim(&work, 0xabc0, 0x1234);
	work.wr.wr_id = 0x55;
	assert_ok(submit(&pair.a, &work));
	expect_status(&pair.a, DPV_WC_REM_ACCESS_ERR);
	text = logged(2);
	assert_has(
		text,
		"R_Key names no region: it is wrong, or was revoked or deregistered [WRITE_ONLY");
	assert_has(text, "8 bytes, R_Key 0x1234, address 0xabc0, length 8]\n");
	assert_has(text, "[RDMA_WRITE of 8 bytes with wr_id 0x55, R_Key 0x1234, address 0xabc0]\n");
	assert_has(dump_of(pair.b.qp), "  refused: WRITE_ONLY (0x0a)");
	pair_close(&pair);
}

Test(failures, an_mtu_mismatch_shows_both_sizes)
{
	struct pair pair = pair_open((struct setup){ .unconnected = true });
	const struct dpv_qp_attr small = { .path_mtu = DPV_MTU_1024 };
	struct dpv_endpoint a, b;
	const char *text;

	assert_ok(dpv_query_endpoint(pair.a.qp, &a));
	assert_ok(dpv_query_endpoint(pair.b.qp, &b));
	assert_ok(dpv_connect_qp(pair.a.qp, &b, &small, DPV_QP_PATH_MTU));
	assert_ok(dpv_connect_qp(pair.b.qp, &a, NULL, 0));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 8192));
	expect_status(&pair.a, DPV_WC_REM_INV_REQ_ERR);
	text = logged(2);
	assert_has(text, "path MTU 4096) went to ERR: the peer sent a packet of the wrong length: "
			 "do both ends use one path MTU? [WRITE_FIRST");
	assert_has(text, ", 1024 bytes, ");
	pair_close(&pair);
}

static void send_without_key(struct pair *pair)
{
	struct work work;

	prepare(&work, &pair->a, &pair->b, DPV_WR_SEND, 0, 8);
	work.sge.lkey = 0;
	assert_ok(submit(&pair->a, &work));
	expect_status(&pair->a, DPV_WC_LOC_PROT_ERR);
}

Test(failures, a_send_queue_that_fails_is_logged_and_a_move_to_err_is_not)
{
	struct pair pair = pair_open((struct setup){ .qp.qp_type = DPV_QPT_UD });

	send_without_key(&pair);
	assert_ok(set_state(pair.b.qp, DPV_QPS_ERR));
	assert_has(logged(1), "went to SQE: a send request's L_Key");
	pair_close(&pair);
}

Test(failures, a_mass_failure_takes_eleven_lines_a_second)
{
	struct pair pair = pair_open((struct setup){ .qp.qp_type = DPV_QPT_UD });
	double start = seconds();
	unsigned int lines;
	const char *text;

	for (int i = 0; i < 1000; i++) {
		send_without_key(&pair);
		assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
	}
	text = take_log(&lines);
	cr_assert_leq(lines, 11 * (unsigned int)(seconds() - start + 1.1));
	assert_has(text, "more QPs have failed");
	pair_close(&pair);
}
