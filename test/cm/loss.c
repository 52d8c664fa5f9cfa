/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that are lost, doubled or late, and peers that are slow, absent or new. */
#include "side.h"

static struct dpv_cm_id *listener;
static struct side a, b;

static void start(void)
{
	net_open();
	listener = new_listener(server, 0, 1);
}

static void stop(void)
{
	assert_ok(dpv_cm_destroy_id(listener));
	net_close();
}

static void close_both(void)
{
	side_close(&a);
	side_close(&b);
}

static void expect_both_ended(void)
{
	cr_assert_eq(expect(client, DISCONNECTED, 0), a.id);
	cr_assert_eq(expect(server, DISCONNECTED, 0), b.id);
	cr_assert(state_of(a.qp) == DPV_QPS_ERR && state_of(b.qp) == DPV_QPS_ERR);
}

/* Between them these three send every kind of message. */
static void converse(unsigned int who_ends)
{
	a = dial(0, NULL);
	net_run(100);
	b = answer();
	send_word(&a, &b, NULL);
	send_word(&b, &a, NULL);
	if (who_ends != SERVER)
		assert_ok(dpv_cm_disconnect(a.id));
	if (who_ends != CLIENT)
		assert_ok(dpv_cm_disconnect(b.id));
	expect_both_ended();
	close_both();
}

static void be_refused(void)
{
	a = dial(0, NULL);
	b = (struct side){ .id = expect(server, CONNECT_REQUEST, 0) };
	assert_ok(dpv_cm_reject(b.id, "no", 2));
	side_close(&b);
	expect(client, REJECTED, ECONNABORTED);
	cr_assert_str_eq((char *)info_of(a.id).private_data, "no");
	side_close(&a);
}

static void look_up(void)
{
	struct dpv_cm_id *service = new_listener(server, DPV_CM_PS_UDP, 0);

	a = dial(DPV_CM_PS_UDP, NULL);
	b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	assert_ok(dpv_cm_accept(b.id, NULL));
	expect(client, ESTABLISHED, 0);
	cr_assert_eq(info_of(a.id).qp_num, dpv_qp_num(b.qp));
	close_both();
	assert_ok(dpv_cm_destroy_id(service));
}

static void do_everything(unsigned int who_ends)
{
	converse(who_ends);
	be_refused();
	look_up();
	net_release();
	expect_quiet();
}

TestSuite(loss, .init = start, .fini = stop);

Test(loss, each_message_survives_each_harm)
{
	static const struct harm harms[] = {
		{ .drops = 1 }, { .drops = 4 }, { .doubles = true }, { .holds = 1 }, { .holds = 3 }
	};

	for (int kind = CM_REQ; kind <= CM_SIDR_REP; kind++) {
		for (size_t i = 0; i < COUNT(harms) * 3; i++) {
			net.sent[kind] = 0;
			net.harm[kind] = harms[i / 3];
			do_everything(i % 3);
			cr_assert(net.sent[kind], "message %#x was never sent", kind);
		}
		net.harm[kind] = (struct harm){ 0 };
	}
}

Test(loss, random_harm_to_all_frames)
{
	converse(CLIENT);
	net.chaos = 0.07;
	for (unsigned int seed = 1; seed <= 150; seed++) {
		net.prng.state = seed;
		do_everything(seed % 3);
	}
}

Test(loss, data_or_a_disconnection_stands_in_for_the_rtu)
{
	net.harm[CM_RTU].drops = UINT32_MAX;
	for (int sends = 0; sends < 2; sends++) {
		a = dial(0, NULL);
		b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
		assert_ok(dpv_cm_accept(b.id, NULL));
		expect(client, ESTABLISHED, 0);
		expect_quiet();
		if (sends)
			send_word(&a, &b, NULL);
		else
			assert_ok(dpv_cm_disconnect(a.id));
		expect(server, ESTABLISHED, 0);
		assert_ok(dpv_cm_disconnect(a.id));
		expect_both_ended();
		close_both();
	}
}

Test(loss, each_failure_has_its_error_and_the_id_may_try_again)
{
	a = side_open(client, new_id(client, 0), 0);
	assert_ok(dpv_cm_connect(a.id, addr("192.0.2.2:1"), NULL));
	expect(client, REJECTED, ECONNREFUSED);
	cr_assert_eq(info_of(a.id).reject_reason, 8);
	assert_ok(dpv_cm_connect(a.id, addr("192.0.2.9:1"), NULL));
	expect(client, UNREACHABLE, EHOSTUNREACH);
	cr_assert(strstr(dpv_last_error(), "ARP"));
	net.harm[CM_REQ].drops = UINT32_MAX;
	assert_ok(dpv_cm_connect(a.id, addr(LISTENER), NULL));
	expect(client, UNREACHABLE, EHOSTUNREACH);
	net.harm[CM_REQ].drops = 0;
	assert_ok(dpv_cm_connect(a.id, addr(LISTENER), NULL));
	expect(client, UNREACHABLE, ETIMEDOUT);
	expect_quiet();
	assert_ok(dpv_cm_connect(a.id, addr(LISTENER), NULL));
	b = answer();
	send_word(&a, &b, NULL);
	close_both();
}

Test(loss, requests_wait_for_a_slow_listener_even_beyond_its_backlog)
{
	struct side first = dial(0, NULL), its_peer;

	net_run(10);
	a = dial(0, NULL);
	net_run(10000);
	expect(server, CONNECT_REQUEST, 0);
	cr_assert(counter(server->device, "rx_cm_backlog"));
	side_close(&first);
	its_peer = (struct side){ .id = expect(server, REJECTED, ECONNRESET) };
	assert_fails(dpv_cm_accept(its_peer.id, NULL), ECONNRESET, "given up");
	side_close(&its_peer);
	b = answer();
	close_both();
}

Test(loss, a_late_refusal_does_not_end_the_connection_that_followed)
{
	assert_ok(dpv_cm_destroy_id(listener));
	net.harm[CM_REJ].holds = 1;
	a = dial(0, NULL);
	net_run(10);
	cr_assert_eq(net.sent[CM_REJ], 1);
	listener = new_listener(server, 0, 0);
	b = answer();
	net_release();
	expect_quiet();
	send_word(&a, &b, NULL);
	close_both();
}

Test(loss, an_acceptor_that_leaves_is_noticed_though_its_messages_are_lost)
{
	a = dial(0, NULL);
	b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	net.harm[CM_REP].drops = 1;
	assert_ok(dpv_cm_accept(b.id, NULL));
	assert_ok(dpv_cm_disconnect(b.id));
	expect(client, REJECTED, ECONNRESET);
	close_both();

	a = dial(0, NULL);
	b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	assert_ok(dpv_cm_accept(b.id, NULL));
	net_run(0);
	net.harm[CM_REJ].drops = 1;
	side_close(&b);
	expect(client, ESTABLISHED, 0);
	expect(client, DISCONNECTED, 0);
	side_close(&a);
}

Test(loss, both_ends_learn_that_a_stale_request_has_ended_their_connection)
{
	struct dpv_cm_event event;

	net.harm[CM_REQ].holds = 1;
	a = dial(0, &(struct dpv_cm_param){ .timeout_ms = 10 });
	expect(client, UNREACHABLE, EHOSTUNREACH);
	assert_ok(dpv_cm_connect(a.id, NULL, NULL));
	b = answer();
	net_release();
	assert_ok(dpv_cm_get_event(server->channel, &event, 0));
	cr_assert_eq(event.type, DPV_CM_EVENT_CONNECT_REQUEST);
	assert_ok(dpv_cm_destroy_id(event.id));
	expect_both_ended();
	close_both();
}

Test(loss, a_restarted_peer_ends_its_old_connection)
{
	struct side old;

	a = dial(0, NULL);
	old = answer();
	net.harm[CM_DREQ].drops = UINT32_MAX;
	side_close(&a);
	net_stop(CLIENT);
	net.harm[CM_DREQ].drops = 0;
	net_start(CLIENT, MAX_LINK_MTU);
	a = dial(0, NULL);
	cr_assert_eq(dpv_qp_num(a.qp), info_of(old.id).qp_num);
	b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	cr_assert_eq(expect(server, DISCONNECTED, 0), old.id);
	assert_ok(dpv_cm_accept(b.id, NULL));
	expect(client, ESTABLISHED, 0);
	send_word(&a, &b, NULL);
	side_close(&old);
	close_both();
}

Test(loss, the_smaller_mtu_wins)
{
	assert_ok(dpv_cm_destroy_id(listener));
	net_stop(SERVER);
	net_start(SERVER, 1500);
	listener = new_listener(server, 0, 0);
	a = dial(0, NULL);
	b = answer();
	cr_assert(info_of(a.id).path_mtu == DPV_MTU_1024 && info_of(b.id).path_mtu == DPV_MTU_1024);
	close_both();
}

/* Takes a connection some steps along. */
static void advance(int steps)
{
	a = dial(0, NULL);
	b = (struct side){ 0 };
	if (steps > 0)
		net_run(5);
	if (steps > 1)
		b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	if (steps > 2)
		assert_ok(dpv_cm_accept(b.id, NULL));
	if (steps > 3)
		net_run(0);
	if (steps > 4)
		expect(client, ESTABLISHED, 0);
	if (steps > 5)
		expect(server, ESTABLISHED, 0);
	if (steps > 6)
		assert_ok(dpv_cm_disconnect(a.id));
	if (steps > 7)
		net_run(0);
}

static void destroy_part(int part)
{
	struct side *side = part & 1 ? &a : &b;

	if (part == 4)
		assert_ok(dpv_cm_destroy_id(listener));
	else
		side_close(part & 2 ? &(struct side){ .id = side->id }
				    : &(struct side){ .qp = side->qp });
	net_run(0);
}

Test(loss, everything_can_be_destroyed_in_any_state_and_order)
{
	for (int run = 0; run < 9 * 120; run++) {
		int parts[] = { 0, 1, 2, 3, 4 };

		advance(run / 120);
		for (int left = 5, order = run % 120; left; order /= left--) {
			destroy_part(parts[order % left]);
			parts[order % left] = parts[left - 1];
		}
		listener = new_listener(server, 0, 1);
	}
	expect_quiet();
	memset(net.sent, 0, sizeof(net.sent));
	net_run(1000);
	for (int kind = CM_REQ; kind <= CM_SIDR_REP; kind++)
		cr_assert_eq(net.sent[kind], 0, "message %#x is still being sent", kind);
}
