/* SPDX-License-Identifier: BSD-3-Clause */
/* SRD: peers that are slow, absent or new hold up no other. */
#include <signal.h>
#include <unistd.h>

#include "remote.h"
#include "wire/slot.h"

static const struct setup plain = { .qp.qp_type = DPV_QPT_SRD };
static struct pair pair;
static struct end third;

static void open_three(struct setup setup)
{
	pair = service_open(DPV_QPT_SRD, setup);
	end_open(&third, pair.a.device, &plain);
	end_start(&third, &plain);
}

static void close_three(void)
{
	end_close(&third);
	pair_close(&pair);
}

TestSuite(srd, .fini = close_three);

Test(srd, the_defaults_are_as_stated_and_every_send_is_signalled)
{
	struct dpv_qp_init_attr init;
	struct dpv_device_attr limits;
	struct dpv_qp_attr attr;
	struct work work;

	open_three((struct setup){ 0 });
	assert_ok(dpv_query_device(pair.a.device, &limits));
	assert_ok(dpv_query_qp(pair.a.qp, &attr));
	assert_ok(dpv_query_qp_init_attr(pair.a.qp, &init));
	cr_assert(attr.timeout == 14 && attr.retry_cnt == 7 && attr.rnr_retry == 7);
	cr_assert(init.sq_sig_all && limits.max_srd_peers);
	prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1);
	work.wr.send_flags = 0;
	assert_ok(submit(&pair.a, &work));
	expect_status(&pair.a, DPV_WC_SUCCESS);
}

Test(srd, bad_requests_are_refused)
{
	struct dpv_ah *group;
	struct work work;

	open_three((struct setup){ 0 });
	prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 1);
	work.wr.send_flags = DPV_SEND_FENCE;
	assert_fails(submit(&pair.a, &work), EINVAL, "fenced");
	work.wr.send_flags = 0;
	work.wr.wr.ud.remote_qpn = DPV_MULTICAST_QPN;
	assert_fails(submit(&pair.a, &work), EINVAL, "remote_qpn");
	work.wr.wr.ud.ah = group = handle_for(pair.a.pd, "239.1.2.3");
	assert_fails(submit(&pair.a, &work), EINVAL, "group");
	work.wr.wr.ud.ah = NULL;
	assert_fails(submit(&pair.a, &work), EINVAL, "NULL");
	assert_ok(dpv_destroy_ah(group));
}

Test(srd, a_receive_shows_the_way_back)
{
	struct dpv_wc wc;

	open_three((struct setup){ .device.ip = IPV6 });
	assert_ok(post_receive(&pair.b, 0, GRH));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 0));
	wc = expect_wc(&pair.b, 0, DPV_WC_SUCCESS);
	expect_status(&pair.a, DPV_WC_SUCCESS);
	assert_ok(dpv_destroy_ah(pair.b.ah));
	pair.b.ah = dpv_create_ah_from_wc(pair.b.pd, &wc, (struct dpv_grh *)pair.b.bytes);
	cr_assert(pair.b.ah, "%s", dpv_last_error());
	check_operation(&pair.b, &pair.a, DPV_WR_SEND, 1);
}

/* Far more pass the first than the queue holds. */
Test(srd, requests_complete_past_one_whose_peer_is_not_ready)
{
	open_three((struct setup){ .qp.cap.max_send_wr = 2 });
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, MTU, 1));
	for (int i = 0; i < 300; i++)
		check_operation(&pair.a, &third, i % (DPV_WR_RDMA_READ + 1), i);
	assert_ok(post_receive(&pair.b, 0, GRH + 1));
	assert_ok(post_receive(&pair.b, 1, GRH + 1));
	expect_wc(&pair.a, MTU, DPV_WC_SUCCESS);
	expect_wc(&pair.b, 0, DPV_WC_SUCCESS);
	expect_no_wc(&pair.b);
}

Test(srd, a_send_that_waits_for_a_receive_pauses_no_write_to_that_peer)
{
	struct dpv_wc wc;

	open_three((struct setup){ 0 });
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, MTU, 1));
	await_counter(pair.a.device, "rx_rnr_naks", 10);
	for (int i = 0; i < 100; i++) {
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
		settle(pair.a.device);
		cr_assert(dpv_poll_cq(pair.a.cq, 1, &wc) == 1 && !wc.status && !wc.wr_id);
	}
}

Test(srd, every_peer_has_its_window_however_many_are_silent)
{
	enum { PEERS = 64, FIRST_WINDOW = 32 };
	struct work work;

	open_three((struct setup){ .device.faults = "drop=1", .mask = DPV_QP_TIMEOUT });
	for (int i = 0; i < PEERS; i++) {
		prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, LONG);
		work.wr.wr.ud.remote_qpn += i;
		assert_ok(submit(&pair.a, &work));
		settle(pair.a.device);
	}
	cr_assert_eq(counter(pair.a.device, "tx_frames") - counter(pair.a.device, "retransmits"),
		     PEERS * FIRST_WINDOW);
}

Test(srd, a_sender_with_a_full_table_forgets_an_idle_peer)
{
	struct dpv_device_attr limits;
	struct work work;

	open_three((struct setup){ 0 });
	assert_ok(dpv_query_device(pair.a.device, &limits));
	for (uint32_t i = 0; i < limits.max_srd_peers + 10; i++) {
		prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 0);
		work.wr.wr.ud.remote_qpn = dpv_qp_num(third.qp) + 1 + i;
		assert_ok(submit(&pair.a, &work));
		expect_status(&pair.a, DPV_WC_REM_INV_RD_REQ_ERR);
	}
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 1);
}

static void restart(struct end *end)
{
	assert_ok(set_state(end->qp, DPV_QPS_RESET));
	end_start(end, &plain);
}

Test(srd, a_responder_with_a_full_table_serves_the_peers_that_it_has)
{
	struct dpv_device_attr limits;
	uint32_t sessions = 0;

	open_three((struct setup){ 0 });
	assert_ok(dpv_query_device(pair.a.device, &limits));
	check_operation(&third, &pair.b, DPV_WR_SEND, 1);
	do {
		cr_assert_lt(sessions++, 8 * limits.max_srd_peers);
		if (sessions % 1024 == 0)
			check_operation(&third, &pair.b, DPV_WR_SEND, 1);
		restart(&pair.a);
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 0));
		settle(pair.a.device);
	} while (dpv_poll_cq(pair.a.cq, 1, &(struct dpv_wc){ 0 }) == 1);
	cr_assert_gt(counter(pair.a.device, "rx_no_room"), 0);
	cr_assert_geq(sessions, limits.max_srd_peers);
	check_operation(&third, &pair.b, DPV_WR_SEND, 1);
}

/* With one first PSN, a session number that came twice would get the old session's verdict. */
Test(srd, no_restart_is_taken_for_an_earlier_one)
{
	struct dpv_device_attr limits;

	open_three((struct setup){ 0 });
	assert_ok(dpv_query_device(pair.a.device, &limits));
	pair.a.bytes[0] = 1;
	for (uint32_t i = 0; i < limits.max_srd_peers; i++) {
		assert_ok(set_state(pair.a.qp, DPV_QPS_RESET));
		end_start(&pair.a, &(struct setup){ .mask = DPV_QP_SQ_PSN });
		pair.b.bytes[0] = 0;
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		cr_assert_eq(pair.b.bytes[0], 1, "write %u succeeded and did not land", i);
	}
}

/* Its age says that it is younger than the QP, but it has waited in the port. */
Test(srd, a_resend_that_waits_while_its_qp_restarts_is_not_delivered_again)
{
	const struct setup mute = { .qp.qp_type = DPV_QPT_SRD, .device.faults = "drop=1" };
	struct end peer;

	open_three((struct setup){ .mask = DPV_QP_TIMEOUT });
	end_open(&peer, open_device(&mute), &mute);
	end_start(&peer, &mute);
	assert_ok(post_receive(&peer, 0, GRH + 1));
	assert_ok(post(&pair.a, &peer, DPV_WR_SEND, 0, 1));
	await_counter(pair.a.device, "retransmits", 1);
	expect_status(&peer, DPV_WC_SUCCESS);
	await_counter(pair.a.device, "retransmits", counter(pair.a.device, "retransmits") + 1);
	restart(&peer);
	assert_ok(post_receive(&peer, 0, GRH + 1));
	usleep(200000);
	expect_no_wc(&peer);
	end_close(&peer);
	assert_ok(dpv_close_device(peer.device));
}

Test(srd, a_request_keeps_its_place_until_its_completion_is_polled)
{
	open_three((struct setup){ .qp.cap.max_send_wr = 3 });
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
	for (int i = 1; i <= 2; i++)
		assert_ok(post(&pair.a, &third, DPV_WR_RDMA_WRITE, i, 1));
	settle(pair.a.device);
	for (int i = 1; i <= 10; i++) {
		assert_fails(post(&pair.a, &third, DPV_WR_RDMA_WRITE, 0, 1), ENOMEM, "full");
		expect_wc(&pair.a, i, DPV_WC_SUCCESS);
		assert_ok(post(&pair.a, &third, DPV_WR_RDMA_WRITE, i + 2, 1));
		settle(pair.a.device);
	}
}

Test(srd, a_handle_is_busy_until_its_last_request_has_ended)
{
	struct end by_other;

	open_three((struct setup){ 0 });
	by_other = pair.a;
	by_other.ah = handle_for(pair.a.pd, "127.0.0.1");
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 1, 1));
	check_operation(&by_other, &third, DPV_WR_SEND, 1);
	assert_fails(dpv_destroy_ah(pair.a.ah), EBUSY, "still names");
	assert_ok(dpv_destroy_ah(by_other.ah));

	/* What the QP remembers of the peer outlives the handle that led there. */
	check_operation(&pair.a, &third, DPV_WR_SEND, 1);
	assert_ok(set_state(pair.a.qp, DPV_QPS_ERR));
	expect_wc(&pair.a, 1, DPV_WC_WR_FLUSH_ERR);
	assert_ok(dpv_destroy_ah(pair.a.ah));
	pair.a.ah = NULL;
}

Test(srd, a_long_write_takes_turns_and_its_immediate_comes_last)
{
	open_three((struct setup){ 0 });
	assert_ok(post_receive(&pair.b, 0, 0));
	start_long(&pair.a, &pair.b, DPV_WR_RDMA_WRITE_WITH_IMM);
	assert_ok(post(&pair.a, &third, DPV_WR_RDMA_WRITE, 1, 1));
	expect_wc(&pair.a, 1, DPV_WC_SUCCESS);
	expect_wc(&pair.b, 0, DPV_WC_SUCCESS);
	cr_assert(is_all(pair.b.bytes, LONG, 1));
	expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
}

Test(srd, either_end_may_be_reset_and_start_afresh)
{
	open_three((struct setup){ 0 });
	for (int i = 0; i < 4; i++) {
		struct end *end = i % 2 ? &pair.a : &pair.b;

		check_operation(&pair.a, &pair.b, DPV_WR_SEND, 100);
		assert_ok(set_state(end->qp, DPV_QPS_RESET));
		end_start(end, &(struct setup){ .mask = DPV_QP_SQ_PSN });
	}
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 100);
}

Test(srd, receives_may_come_from_an_srq)
{
	struct setup setup = plain;
	struct end sharer;

	open_three((struct setup){ 0 });
	setup.qp.srq = dpv_create_srq(third.pd, NULL);
	end_open(&sharer, third.device, &setup);
	end_start(&sharer, &setup);
	assert_ok(post(&pair.a, &sharer, DPV_WR_SEND, 0, 5));
	expect_no_wc(&pair.a);
	third.srq = setup.qp.srq;
	assert_ok(post_receive(&third, 9, GRH + 5));
	cr_assert_eq(expect_wc(&sharer, 9, DPV_WC_SUCCESS).byte_len, GRH + 5);
	end_close(&sharer);
}

Test(srd, all_requests_to_a_silent_process_fail_and_no_other)
{
	struct remote *remote = remote_start(plain, -1);
	unsigned int failed = 0;

	open_three((struct setup){ .attr.timeout = 8, .mask = DPV_QP_TIMEOUT });
	remote_stop(remote);
	for (enum dpv_wr_opcode opcode = 0; opcode <= DPV_WR_RDMA_READ; opcode++)
		post_remote(&pair.a, remote, opcode, opcode, opcode ? 1 : LONG);
	for (int i = 0; i <= DPV_WR_RDMA_READ; i++) {
		struct dpv_wc wc = next_wc(&pair.a);

		cr_assert_eq(wc.status, DPV_WC_RETRY_EXC_ERR);
		failed |= 1U << wc.wr_id;
	}
	cr_assert_eq(failed, 0x1f);
	remote_kill(remote);
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, 1);
}

static void check_remote(struct remote *remote)
{
	struct dpv_wc wc;

	fill_pattern(pair.a.bytes, LONG, remote->pid);
	remote_receive(remote, 0, GRH + 100);
	post_remote(&pair.a, remote, DPV_WR_SEND, GRH, 100);
	expect_wc(&pair.a, GRH, DPV_WC_SUCCESS);
	post_remote(&pair.a, remote, DPV_WR_RDMA_WRITE, GRH + 100, LONG - GRH - 100);
	expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert(!memcmp(remote->bytes + GRH, pair.a.bytes + GRH, LONG - GRH));
	post_remote(&pair.a, remote, DPV_WR_RDMA_READ, 0, LONG);
	expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert(!memcmp(remote->bytes, pair.a.bytes, LONG));
	wc = remote_next_wc(remote);
	cr_assert(wc.byte_len == GRH + 100 && wc.src_qp == dpv_qp_num(pair.a.qp));
}

Test(srd, a_stopped_process_holds_up_no_other_peer)
{
	struct remote *remote = remote_start(plain, -1);

	open_three((struct setup){ .attr.timeout = 20, .mask = DPV_QP_TIMEOUT });
	check_remote(remote);
	remote_stop(remote);
	post_remote(&pair.a, remote, DPV_WR_RDMA_WRITE, 8 * MTU, LONG / 2);
	for (int i = 0; i < 200; i++)
		check_operation(&pair.a, &third, DPV_WR_RDMA_WRITE, 2 * MTU);
	assert_ok(kill(remote->pid, SIGCONT));
	expect_wc(&pair.a, 8 * MTU, DPV_WC_SUCCESS);
	remote_kill(remote);
}

static int send_to_peer(struct end *end, struct remote *remote)
{
	struct work work;

	prepare(&work, end, end, DPV_WR_SEND, 0, 1);
	work.wr.wr.ud.remote_qpn = remote->peer.qp_num;
	return submit(end, &work);
}

Test(srd, a_process_that_restarts_is_served_and_heard_at_once)
{
	struct dpv_device *others[SLOTS - 2];
	uint32_t qp_num = 0;

	open_three((struct setup){ .attr.timeout = 20, .mask = DPV_QP_TIMEOUT });
	/* Only one slot is left, so each life has the same QP number. */
	for (size_t i = 0; i < COUNT(others); i++)
		others[i] = open_device(&plain);
	for (int life = 0; life < 3; life++) {
		struct setup setup = plain;
		struct remote *remote;

		/* Each life uses the same PSNs. */
		setup.mask = DPV_QP_SQ_PSN;
		remote = remote_start(setup, -1);
		cr_assert(!life || remote->qp_num == qp_num);
		qp_num = remote->qp_num;
		check_remote(remote);
		remote->peer.qp_num = dpv_qp_num(pair.a.qp);
		assert_ok(post_receive(&pair.a, life, GRH + 1));
		assert_ok(remote_call(remote, send_to_peer));
		expect_wc(&pair.a, life, DPV_WC_SUCCESS);
		remote_kill(remote);
		/* It learns of the death now, or its first frames would go to the dead one's ring.
		 */
		post_remote(&pair.a, remote, DPV_WR_RDMA_READ, 0, 1);
		expect_status(&pair.a, DPV_WC_REM_INV_RD_REQ_ERR);
	}
	for (size_t i = 0; i < COUNT(others); i++)
		assert_ok(dpv_close_device(others[i]));
}
