/* SPDX-License-Identifier: BSD-3-Clause */
/* SRD QPs found by SIDR, and what takes seconds: giving up, forgetting and restarting. */
#include "side.h"

/* Frames that are not the connection manager's. */
#define data_harm (net.harm[0])

static struct dpv_cm_id *listener;
static struct side a, b;
static struct dpv_send_wr to_b;

static void find_b(void)
{
	struct dpv_cm_id_info info;

	a = side_open(client, new_id(client, DPV_CM_PS_UDP), DPV_QPT_SRD);
	assert_ok(dpv_cm_connect(a.id, addr(LISTENER), NULL));
	b = side_open(server, expect(server, CONNECT_REQUEST, 0), DPV_QPT_SRD);
	assert_ok(dpv_cm_accept(b.id, NULL));
	expect(client, ESTABLISHED, 0);
	info = info_of(a.id);
	cr_assert(info.qp_type == DPV_QPT_SRD && info.qkey == DPV_CM_QKEY);
	to_b = (struct dpv_send_wr){ .opcode = DPV_WR_SEND,
				     .wr.ud = { dpv_create_ah(client->pd, &info.ah_attr),
						info.qp_num, info.qkey } };
	/* Ages are rounded up, so a resend of what left as b became ready would be in doubt. */
	net_run(5);
	send_word(&a, &b, &to_b);
}

static void close_both(void)
{
	side_close(&a);
	side_close(&b);
	assert_ok(dpv_destroy_ah(to_b.wr.ud.ah));
}

static void start(void)
{
	net_open();
	listener = new_listener(server, DPV_CM_PS_UDP, 0);
	find_b();
}

static void stop(void)
{
	close_both();
	assert_ok(listener ? dpv_cm_destroy_id(listener) : 0);
	net_close();
}

TestSuite(srd, .init = start, .fini = stop);

static void expect_outcome(enum dpv_wc_status status)
{
	struct dpv_wc wc = await_wc(client, server);

	cr_assert_eq(wc.status, status, "%s", dpv_wc_status_str(wc.status));
}

static int completions(struct host *host)
{
	struct dpv_wc wc[4];

	return dpv_poll_cq(host->cq, COUNT(wc), wc);
}

static void restart_a(uint8_t timeout)
{
	const struct dpv_qp_attr attr = { .timeout = timeout, .qkey = DPV_CM_QKEY };

	assert_ok(set_state(a.qp, DPV_QPS_RESET));
	assert_ok(dpv_connect_qp(a.qp, NULL, &attr, DPV_QP_TIMEOUT | DPV_QP_SQ_PSN | DPV_QP_QKEY));
}

Test(srd, a_qp_is_found_and_used_under_random_harm)
{
	net.chaos = 0.1;
	for (unsigned int seed = 1; seed <= 30; seed++) {
		net.prng.state = seed;
		close_both();
		find_b();
		for (int i = 0; i < 5; i++)
			send_word(&a, &b, &to_b);
		net_release();
		expect_quiet();
	}
	assert_fails(dpv_cm_join_multicast(a.id, &addr("239.1.2.3")->gid, NULL), EINVAL, "UD");
}

Test(srd, a_silent_peer_is_given_up_after_two_seconds_and_may_come_back)
{
	struct dpv_wc wc;

	data_harm.drops = UINT32_MAX;
	assert_ok(dpv_post_send(a.qp, &to_b, NULL));
	net_run(2100);
	cr_assert_eq(completions(client), 0);
	net_run(200);
	cr_assert(dpv_poll_cq(client->cq, 1, &wc) == 1 && wc.status == DPV_WC_RETRY_EXC_ERR);
	cr_assert_eq(completions(client), 0);
	data_harm.drops = 0;
	send_word(&a, &b, &to_b);
}

Test(srd, with_timeout_0_it_is_never_given_up)
{
	restart_a(0);
	data_harm.drops = UINT32_MAX;
	assert_ok(dpv_post_send(a.qp, &to_b, NULL));
	net_run(30000);
	cr_assert_eq(completions(client), 0);
}

Test(srd, peers_that_have_forgotten_each_other_start_afresh)
{
	for (unsigned int silence = 9000; silence <= 21000; silence += 3000) {
		net_run(silence);
		send_word(&a, &b, &to_b);
	}
}

/* The SEND is executed, and its answer lost. */
static void lose_an_answer(void)
{
	assert_ok(dpv_post_recv(b.qp, &(struct dpv_recv_wr){ 0 }, NULL));
	to_b.opcode = DPV_WR_RDMA_WRITE_WITH_IMM;
	assert_ok(dpv_post_send(a.qp, &to_b, NULL));
	dpv_progress(client->device);
	data_harm.drops = UINT32_MAX;
	cr_assert_eq(await_wc(server, client).status, DPV_WC_SUCCESS);
	net_run(10);
}

static void expect_no_second_delivery(enum dpv_wc_status status)
{
	assert_ok(dpv_post_recv(b.qp, &(struct dpv_recv_wr){ 0 }, NULL));
	data_harm.drops = 0;
	expect_outcome(status);
	cr_assert_eq(completions(server), 0);
	assert_ok(dpv_post_send(a.qp, &to_b, NULL));
	expect_outcome(DPV_WC_SUCCESS);
	cr_assert_eq(completions(server), 1);
}

Test(srd, a_resend_gets_the_first_verdict)
{
	lose_an_answer();
	expect_no_second_delivery(DPV_WC_SUCCESS);
}

Test(srd, a_responder_that_has_restarted_aborts_a_resend)
{
	lose_an_answer();
	side_close(&b);
	assert_ok(dpv_cm_destroy_id(listener));
	listener = NULL;
	net_stop(SERVER);
	net_start(SERVER, MAX_LINK_MTU);
	b = side_open(server, new_id(server, DPV_CM_PS_UDP), DPV_QPT_SRD);
	cr_assert_eq(dpv_qp_num(b.qp), to_b.wr.ud.remote_qpn);
	expect_no_second_delivery(DPV_WC_REM_ABORT_ERR);
}

Test(srd, a_responder_that_has_forgotten_aborts_a_resend)
{
	restart_a(18);
	lose_an_answer();
	net_run(25000);
	expect_no_second_delivery(DPV_WC_REM_ABORT_ERR);
}

static uint32_t max_peers(void)
{
	struct dpv_device_attr limits;

	assert_ok(dpv_query_device(client->device, &limits));
	return limits.max_srd_peers;
}

/* In no time at all, so that nothing is forgotten meanwhile. */
static void write_nothing(uint32_t qp_num, enum dpv_wc_status status)
{
	struct dpv_send_wr wr = to_b;
	struct dpv_wc wc;

	wr.opcode = DPV_WR_RDMA_WRITE;
	wr.wr.ud.remote_qpn = qp_num;
	assert_ok(dpv_post_send(a.qp, &wr, NULL));
	net_run(0);
	cr_assert(dpv_poll_cq(client->cq, 1, &wc) == 1 && wc.status == status);
}

Test(srd, a_sender_with_a_full_table_makes_room)
{
	for (uint32_t i = 1; i <= max_peers() + 10; i++)
		write_nothing(dpv_qp_num(b.qp) + i, DPV_WC_REM_INV_RD_REQ_ERR);
	write_nothing(dpv_qp_num(b.qp), DPV_WC_SUCCESS);
}

Test(srd, a_responder_with_a_full_table_hears_no_new_session_until_it_forgets)
{
	struct dpv_send_wr wr = to_b;
	uint32_t sessions = 0;

	wr.opcode = DPV_WR_RDMA_WRITE;
	/* Among so many random sessions, a few may be the same. */
	do {
		cr_assert_leq(++sessions, max_peers() + 20);
		restart_a(14);
		assert_ok(dpv_post_send(a.qp, &wr, NULL));
		net_run(0);
	} while (completions(client));
	cr_assert_geq(sessions, max_peers());
	expect_outcome(DPV_WC_RETRY_EXC_ERR);
	net_run(10000);
	send_word(&a, &b, &to_b);
}
