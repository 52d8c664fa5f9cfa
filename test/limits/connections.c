/* SPDX-License-Identifier: BSD-3-Clause */
/* Floods of requests to connect. */
#include "flood.h"

/* As doc/limits.md has them. */
enum { BACKLOG = 4096, LINGERING = 1024, LINGER_MS = 10000, CONFIRM_MS = 60000 };
enum { ID_BYTES = 1400, TIMEOUT_OF_HOURS = 31, OTHER_PORT = 7472 };

static void mock_say(uint32_t mock, struct cm_message message)
{
	uint8_t mad[MAD_LEN];

	message.local_id = message.transaction_id = mock + 1;
	cm_message_build(mad, &message);
	mock_send(mock_route(mock), (struct packet){ .opcode = SERVICE_UD + SEND_ONLY,
						     .dest_qp = GSI_QP,
						     .source_qp = GSI_QP,
						     .qkey = GSI_QKEY,
						     .payload = mad,
						     .length = MAD_LEN });
}

static void mock_request(uint32_t mock, uint16_t port)
{
	mock_say(mock, (struct cm_message){ .attribute = CM_REQ,
					    .service_id = service_id_of(DPV_CM_PS_TCP, port),
					    .qp_num = MOCK_QP,
					    .pkey = 0xffff,
					    .path_mtu = DPV_MTU_1024,
					    .local_cm_timeout = TIMEOUT_OF_HOURS,
					    .ip_version = 6 });
}

static void mocks_request(uint32_t count, uint16_t port)
{
	for (uint32_t mock = 0; mock < count; mock++)
		mock_request(mock, port);
	flood_settle();
}

static uint16_t our_port(void)
{
	return info_of(listener).local.port;
}

TestSuite(connections, .init = flood_open, .fini = flood_close);

Test(connections, untaken_requests_stop_at_the_backlog)
{
	mocks_request(3 * BACKLOG, our_port());
	cr_assert_eq(server_count(rx_cm_backlog), 2 * BACKLOG);
	expect_growth_within(BACKLOG * ID_BYTES);

	for (int i = 0; i < BACKLOG; i++)
		assert_ok(dpv_cm_destroy_id(expect(server, CONNECT_REQUEST, 0)));
	expect_service();
	expect_growth_within(LINGERING * ID_BYTES);
	net_run(LINGER_MS);
	expect_growth_within(0);
}

Test(connections, requests_that_are_withdrawn_linger_in_bounded_numbers)
{
	for (uint32_t mock = 0; mock < 8 * LINGERING; mock++) {
		mock_request(mock, our_port());
		mock_say(mock, (struct cm_message){ .attribute = CM_REJ, .reason = REJ_TIMEOUT });
	}
	flood_settle();
	cr_assert_eq(server_count(rx_cm_backlog), 0);
	expect_growth_within(LINGERING * ID_BYTES);
	expect_service();
	net_run(LINGER_MS);
	expect_growth_within(0);
}

Test(connections, an_unbounded_backlog_stops_at_the_devices_ids)
{
	/* The two listeners and the bystander. */
	enum { OURS = 3, BEYOND = 100 };
	struct dpv_cm_id *greedy = new_id(server, 0);
	struct dpv_device_attr device;

	assert_ok(dpv_query_device(server->device, &device));
	assert_ok(dpv_cm_listen(greedy, &(struct dpv_cm_addr){ .port = OTHER_PORT }, UINT32_MAX));
	mocks_request(device.max_cm_id - OURS + BEYOND, OTHER_PORT);
	cr_assert_eq(server_count(rx_no_room), BEYOND);
	cr_assert_eq(net.sent[CM_REJ], BEYOND);
	assert_refused(dpv_cm_create_id(server->device, NULL), ENOSPC, "connection ids");
	expect_growth_within((size_t)device.max_cm_id * ID_BYTES);

	assert_ok(dpv_cm_destroy_id(greedy));
	/* Its refusals are more than the wire holds. */
	net.harm[CM_REJ].drops = device.max_cm_id;
	expect_service();
	net_run(LINGER_MS);
	expect_growth_within(0);
}

Test(connections, accepted_requests_end_in_a_minute_whatever_they_ask_for)
{
	enum { COUNT = 50 };
	struct side accepted[COUNT];

	mocks_request(COUNT, our_port());
	for (int i = 0; i < COUNT; i++) {
		accepted[i] = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
		assert_ok(dpv_cm_accept(accepted[i].id, NULL));
	}
	net_run(CONFIRM_MS - 1000);
	expect_quiet();
	flood_settle();
	net_run(1000);
	for (int i = 0; i < COUNT; i++)
		expect(server, UNREACHABLE, EHOSTUNREACH);
	for (int i = 0; i < COUNT; i++)
		side_close(&accepted[i]);
	expect_service();
}

Test(connections, with_all_neighbours_taken_only_a_new_host_cannot_be_accepted)
{
	struct dpv_device_attr device;
	struct side side;

	assert_ok(dpv_query_device(server->device, &device));
	/* The client is one. */
	for (uint32_t mock = 1; mock < device.max_neighbours; mock++) {
		const union dpv_gid gid = mock_gid(mock);

		assert_ok(dpv_set_neighbour(server->device, &gid, mock_route(mock).source_mac));
	}
	expect_service();
	mocks_request(1, our_port());
	side = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);
	assert_fails(dpv_cm_accept(side.id, NULL), ENOSPC, "neighbours");

	assert_ok(dpv_set_neighbour(server->device, (union dpv_gid[]){ mock_gid(1) }, NULL));
	assert_ok(dpv_cm_accept(side.id, NULL));
	side_close(&side);
}
