/* SPDX-License-Identifier: BSD-3-Clause */
/* What each call does, and what it refuses. */
#include "side.h"

#define TERMS(...) (&(struct dpv_cm_param){ __VA_ARGS__ })

TestSuite(calls, .init = net_open, .fini = net_close);

static void send_datagram(struct side *from, struct side *to, struct dpv_ah_attr *way, uint32_t qpn)
{
	struct dpv_ah *ah = dpv_create_ah(from->host->pd, way);

	send_word(from, to, &(struct dpv_send_wr){ .wr.ud = { ah, qpn, DPV_CM_QKEY } });
	assert_ok(dpv_destroy_ah(ah));
}

static void use_service(enum dpv_cm_port_space space, enum dpv_qp_type type, const char *peer)
{
	uint32_t asks = type == DPV_QPT_UD ? 180 : 56, says = type == DPV_QPT_UD ? 136 : 196;
	struct dpv_cm_id *listener = new_listener(server, space, 0);
	struct side a = side_open(client, new_id(client, space), type), b;
	struct dpv_cm_id_info info;
	uint8_t data[200];
	struct dpv_cm_param param = { .private_data = data, .private_data_len = asks + 1 };

	fill_pattern(data, sizeof(data), type);
	assert_fails(dpv_cm_connect(a.id, addr(peer), &param), EINVAL, "private_data_len");
	param.private_data_len = asks;
	assert_ok(dpv_cm_connect(a.id, addr(peer), &param));
	b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	info = info_of(b.id);
	cr_assert(info.qp_type == type && info.peer.port == info_of(a.id).local.port);
	cr_assert(!memcmp(&info.local, addr(peer), sizeof(info.local)));
	cr_assert(info.private_data_len == asks && !memcmp(info.private_data, data, asks));
	param.private_data_len = says + 1;
	assert_fails(dpv_cm_accept(b.id, &param), EINVAL, "private_data_len");
	param.private_data_len = says;
	assert_ok(dpv_cm_accept(b.id, &param));
	expect(client, ESTABLISHED, 0);
	info = info_of(a.id);
	cr_assert(info.private_data_len == says && !memcmp(info.private_data, data, says));
	if (type == DPV_QPT_UD)
		send_datagram(&a, &b, &info.ah_attr, info.qp_num);
	else
		send_word(&a, &b, NULL);
	side_close(&a);
	side_close(&b);
	assert_ok(dpv_cm_destroy_id(listener));
}

Test(calls, every_service_carries_private_data_up_to_its_limit)
{
	static const char *const peers[] = { LISTENER, "[2001:db8::2]:7471" };

	for (size_t i = 0; i < COUNT(peers); i++) {
		use_service(DPV_CM_PS_TCP, DPV_QPT_RC, peers[i]);
		use_service(DPV_CM_PS_IB, DPV_QPT_UC, peers[i]);
		use_service(DPV_CM_PS_UDP, DPV_QPT_UD, peers[i]);
	}
}

Test(calls, a_joined_group_is_heard)
{
	struct side a = side_open(client, new_id(client, DPV_CM_PS_UDP), 0);
	struct side b = side_open(server, new_id(server, DPV_CM_PS_UDP), 0);
	const union dpv_gid group = addr("239.1.2.3")->gid;
	struct dpv_ah_attr way;

	assert_ok(dpv_cm_join_multicast(a.id, &group, &way));
	assert_ok(dpv_detach_mcast(a.qp, &group));
	assert_ok(dpv_cm_join_multicast(b.id, &group, NULL));
	send_datagram(&a, &b, &way, DPV_MULTICAST_QPN);
	assert_ok(dpv_detach_mcast(b.qp, &group));
	side_close(&a);
	side_close(&b);
}

static struct side own_qp(struct host *host, struct dpv_cm_id *id)
{
	const struct dpv_qp_init_attr attr = { .send_cq = host->cq };

	return (struct side){ host, id, .qp = dpv_create_qp(host->pd, &attr) };
}

Test(calls, a_caller_may_drive_its_qp_and_move_its_id)
{
	struct dpv_cm_id *listener = new_listener(server, 0, 0);
	struct side a = own_qp(client, new_id(client, 0)), b;
	struct dpv_cm_event event;

	assert_ok(dpv_cm_connect(a.id, addr(LISTENER), TERMS(.qp_num = dpv_qp_num(a.qp))));
	b = own_qp(server, expect(server, CONNECT_REQUEST, 0));
	side_drive(&b);
	assert_fails(dpv_cm_accept(b.id, TERMS(.qp_num = dpv_qp_num(b.qp), .qp_type = DPV_QPT_UC)),
		     EINVAL, "the request needs");
	assert_ok(dpv_cm_accept(b.id, TERMS(.qp_num = dpv_qp_num(b.qp))));
	expect(client, CONNECT_RESPONSE, 0);
	net_run(20000);
	side_drive(&a);
	assert_ok(dpv_cm_establish(a.id));
	send_word(&b, &a, NULL);
	assert_fails(dpv_cm_migrate_id(b.id, client->channel), EINVAL, "another device");
	assert_ok(dpv_cm_migrate_id(b.id, NULL));
	expect_quiet();
	assert_ok(dpv_cm_wait(b.id, &event, 0));
	cr_assert_eq(event.type, DPV_CM_EVENT_ESTABLISHED);
	assert_ok(dpv_cm_disconnect(a.id));
	expect(client, DISCONNECTED, 0);
	assert_ok(dpv_cm_migrate_id(b.id, server->channel));
	expect(server, DISCONNECTED, 0);
	cr_assert(state_of(a.qp) == DPV_QPS_RTS && state_of(b.qp) == DPV_QPS_RTS);
	side_close(&a);
	side_close(&b);
	assert_ok(dpv_cm_destroy_id(listener));
}

Test(calls, an_id_bound_to_all_addresses_stays_so_and_a_broken_qp_is_reported)
{
	struct dpv_cm_id *listener = new_listener(server, 0, 0);
	struct side a = side_open(client, new_id(client, 0), 0), b;
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_RTR };
	unsigned int mask;

	assert_ok(dpv_cm_bind(a.id, addr(":5")));
	assert_ok(dpv_cm_connect(a.id, addr("[2001:db8::2]:1"), NULL));
	expect(client, REJECTED, ECONNREFUSED);
	assert_ok(dpv_cm_connect(a.id, addr(LISTENER), NULL));
	b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	cr_assert_eq(info_of(b.id).peer.port, 5);
	assert_ok(set_state(a.qp, DPV_QPS_ERR));
	assert_ok(dpv_cm_accept(b.id, NULL));
	expect(client, CONNECT_ERROR, EINVAL);
	expect(server, REJECTED, ECONNRESET);
	assert_fails(dpv_cm_init_qp_attr(b.id, &attr, &mask), ECONNRESET, "192.0.2.1:5");
	side_close(&a);
	side_close(&b);
	assert_ok(dpv_cm_destroy_id(listener));
}

Test(calls, mistakes_are_refused)
{
	static const char *const bad[] = { "", "[", "[]:1", "[::1]x", "1.2.3:4", ":65536", ":-1" };
	static const struct dpv_cm_param terms[] = {
		{ .flags = 4 },        { .retry_count = 8 },      { .rnr_retry_count = 8 },
		{ .path_mtu = 6 },     { .ack_timeout = 32 },     { .private_data_len = 1 },
		{ .reserved = { 1 } }, { .qp_type = DPV_QPT_UD },
	};
	struct dpv_cm_id *listener = new_listener(client, 0, 0), *id = new_id(client, 0);
	struct dpv_qp_init_attr init = { .send_cq = client->cq };
	struct dpv_cm_event event;
	struct dpv_cm_addr parsed;
	struct side a;

	for (size_t i = 0; i < COUNT(bad); i++)
		cr_assert_eq(dpv_cm_parse_addr(bad[i], 0, &parsed), -EINVAL, "%s", bad[i]);
	assert_fails(dpv_cm_destroy_channel(client->channel), EBUSY, "2 ids");
	assert_fails(dpv_cm_wait(id, &event, 0), EINVAL, "channel");
	assert_fails(dpv_cm_bind(id, addr(":7471")), EADDRINUSE, "7471");
	assert_fails(dpv_cm_bind(id, addr(LISTENER)), EADDRNOTAVAIL, "192.0.2.2");
	assert_fails(dpv_cm_bind(listener, addr(":1")), EINVAL, "bound");
	assert_fails(dpv_cm_resolve(id, addr("198.51.100.1:1")), ENETUNREACH, "198.51.100.1");
	assert_fails(dpv_cm_resolve(id, addr("239.1.1.1:1")), EINVAL, "single host");
	assert_fails(dpv_cm_resolve(id, addr("0.0.0.0:1")), EINVAL, "0.0.0.0");
	assert_fails(dpv_cm_connect(id, NULL, NULL), EINVAL, "NULL");
	assert_fails(dpv_cm_connect(id, addr(LISTENER), NULL), EINVAL, "no QP");
	assert_fails(dpv_cm_accept(id, NULL), EINVAL, "no request");
	assert_fails(dpv_cm_reject(id, NULL, 0), EINVAL, "no request");
	assert_fails(dpv_cm_establish(id), EINVAL, "CONNECT_RESPONSE");
	assert_fails(dpv_cm_disconnect(id), ENOTCONN, "never");
	assert_fails(dpv_cm_join_multicast(id, &addr("239.1.1.1")->gid, NULL), EINVAL, "no QP");
	assert_refused(dpv_cm_create_qp(listener, client->pd, &init), EINVAL, "listens");
	a = side_open(client, id, 0);
	for (size_t i = 0; i < COUNT(terms); i++)
		cr_assert_eq(dpv_cm_connect(id, addr(LISTENER), &terms[i]), -EINVAL, "%zu", i);
	side_close(&a);
	assert_ok(dpv_cm_destroy_id(listener));
}

Test(calls, a_request_may_await_its_listener_for_a_while)
{
	const struct dpv_cm_param param = { .flags = DPV_CM_AWAIT_LISTENER };

	for (int is_datagram = 0; is_datagram < 2; is_datagram++) {
		enum dpv_cm_port_space space = is_datagram ? DPV_CM_PS_UDP : DPV_CM_PS_TCP;
		struct side a = dial(space, &param), b;
		struct dpv_cm_id *listener;

		expect(client, REJECTED, ECONNREFUSED);
		assert_ok(dpv_cm_connect(a.id, addr(LISTENER), &param));
		net_run(400);
		listener = new_listener(server, space, 0);
		b = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
		assert_ok(dpv_cm_accept(b.id, NULL));
		expect(client, ESTABLISHED, 0);
		side_close(&a);
		side_close(&b);
		assert_ok(dpv_cm_destroy_id(listener));
	}
}
