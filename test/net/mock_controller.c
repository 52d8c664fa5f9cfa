/* SPDX-License-Identifier: BSD-3-Clause */
/* A real host, and a controller that speaks the protocol by the letter, or breaks it. */
#include "mock.h"

#define HOST_MAC 2, 0, 0, 0, 0, 0x42

static const struct said handshake[] = {
	{ VERSION, 4, { 0, 0, 0, 1 } },
	{ MTU, 4, { 0, 0, 0x05, 0xdc } },
	{ ADDRESS, 8, { HOST_MAC, 0, 1 } },
};
static struct station *const host = &rig.a;
static struct dpv_cm_id *listener;

static void set_up(void)
{
	rig.device = open_device();
	listener = dpv_cm_create_id(rig.device, NULL);
	assert_ok(dpv_cm_parse_addr("127.0.0.1", DPV_NET_PORT, &rig.address));
	assert_ok(dpv_cm_listen(listener, &rig.address, 0));
}

static void tear_down(void)
{
	assert_ok(dpv_cm_destroy_id(listener));
	close_rig();
}

/* Each has a listener of its own, since a host that has failed keeps asking. */
static struct dpv_cm_id *start_host(void)
{
	struct dpv_net_attr attr;
	struct dpv_cm_event event;

	set_up();
	attr = station_attr(host);
	attr.flags = DPV_NET_NO_WAIT;
	memcpy(attr.mac, (uint8_t[]){ HOST_MAC }, MAC);
	host->net = dpv_net_open(host->device, &rig.address, &attr);
	cr_assert(host->net, "%s", dpv_last_error());
	assert_ok(dpv_cm_wait(listener, &event, PATIENCE_SECONDS * 1000));
	return event.id;
}

static void shake_hands(struct mock *mock, unsigned int steps)
{
	const struct dpv_cm_param param = { .private_data = good_greeting,
					    .private_data_len = GREETING_SIZE };
	struct dpv_cm_id *id = start_host();

	mock_open(mock, rig.device, id);
	assert_ok(dpv_cm_accept(id, &param));
	cr_assert_arr_eq(mock_hear(mock, VERSION, 4), "\0\0\0\1", 4);
	for (unsigned int i = 0; i < steps; i++)
		mock_say(mock, &handshake[i]);
}

Test(mock_controller, the_host_speaks_as_the_manual_says)
{
	struct dpv_net_filter filter = { .flags = DPV_NET_ALL_MULTICAST, .group_count = 1 };
	struct mock mock;
	const uint8_t *heard;

	shake_hands(&mock, 3);
	mock_hear(&mock, FILTER, FILTER_SIZE);
	heard = mock_hear(&mock, ADDRESS, 8);
	cr_assert_arr_eq(heard, ((uint8_t[]){ HOST_MAC, 0, 0 }), 8);
	AWAIT(station_info(host).connected);
	cr_assert(!station_info(host).carrier);
	mock_say(&mock, &(struct said){ LINK, 4, { 0, 0, 0, 1 } });
	mock_say(&mock, &(struct said){ STATISTICS, 24, { [22] = 1, 2 } });
	AWAIT(host->has_carrier && station_info(host).missed == 0x102);
	memcpy(filter.groups[0], group, MAC);
	assert_ok(dpv_net_set_filter(host->net, &filter));
	heard = mock_hear(&mock, FILTER, FILTER_SIZE);
	cr_assert_arr_eq(heard, "\0\2\0\1\1\0\x5e\0\0\1", 10);
	mock_hear(&mock, KEEP_ALIVE, 0);
	mock_close(&mock);
	tear_down();
}

Test(mock_controller, a_refusal_is_put_into_words)
{
	static const struct {
		uint8_t greeting[GREETING_SIZE];
		const char *words;
	} refusals[] = {
		{ { 0 }, "no Ethernet controller" },
		{ { 'D', 'P', 'V', 'E', 0, 2, 0, 1 }, "version 2 of the protocol, and we 1" },
		{ { 'D', 'P', 'V', 'E', 0, 1, 0, 4 }, "lacks the resources" },
	};

	for (size_t i = 0; i < COUNT(refusals); i++) {
		struct dpv_cm_id *id = start_host();

		assert_ok(dpv_cm_reject(id, refusals[i].greeting, GREETING_SIZE));
		AWAIT(noticed(refusals[i].words));
		assert_ok(dpv_cm_destroy_id(id));
		tear_down();
	}
}

Test(mock_controller, breaking_the_protocol_ends_the_connection)
{
	static const struct offence offences[] = {
		{ 0, { VERSION, 4, { 0, 0, 0, 2 } }, "version 2" },
		{ 0, { MTU, 4, { 0, 0, 0x05, 0xdc } }, "before its version" },
		{ 1, { MTU, 4, { 0, 0, 0x23, 0x29 } }, "out of range" },
		{ 1, { MTU, 4, { 0 } }, "out of range" },
		{ 1, { ADDRESS, 8, { HOST_MAC, 0, 1 } }, "before its MTU" },
		{ 3, { STATISTICS, 23, { 0 } }, "too short" },
		{ 3, { FILTER, FILTER_SIZE, { 0 } }, "only a host" },
		{ 3, { FRAME, JUMBO + 1, { 0 } }, "too long" },
	};
	struct mock mock;

	for (size_t i = 0; i < COUNT(offences); i++) {
		shake_hands(&mock, offences[i].after);
		mock_say(&mock, &offences[i].said);
		mock_await_disconnection(&mock);
		AWAIT(noticed(offences[i].words));
		cr_assert(!station_info(host).connected && !host->frames);
		mock_close(&mock);
		tear_down();
	}
}

Test(mock_controller, a_frame_of_a_wrong_length_never_reaches_the_receiver)
{
	struct mock mock;

	shake_hands(&mock, 3);
	mock_say(&mock, &(struct said){ FRAME, DPV_NET_MIN_FRAME - 1, { 0 } });
	mock_say(&mock, &(struct said){ FRAME, FULL + 1, { 0 } });
	mock_say(&mock, &(struct said){ UNKNOWN, 0, { 0 } });
	AWAIT(station_info(host).malformed == 3);
	cr_assert(station_info(host).connected && !station_info(host).received);
	mock_close(&mock);
	tear_down();
}

Test(mock_controller, a_full_ring_takes_no_frame_until_the_connection_ends)
{
	static uint8_t frame[SHORT];
	struct mock mock;
	int taken;

	shake_hands(&mock, 3);
	AWAIT(station_info(host).connected);
	do
		taken = dpv_net_send(host->net, &(struct iovec){ frame, SHORT }, 1);
	while (taken == 1 || (!taken && !dpv_net_wait_for_room(host->net, 10)));
	cr_assert(!taken && errno == EAGAIN, "%s", dpv_last_error());
	cr_assert_leq(station_info(host).sent, 512 + MOCK_RECEIVES);
	mock_close(&mock);
	assert_ok(dpv_net_wait_for_room(host->net, -1));
	tear_down();
}

Test(mock_controller, a_silent_controller_is_given_up)
{
	struct mock mock;

	shake_hands(&mock, 3);
	mock_await_disconnection(&mock);
	cr_assert(noticed("it has been silent"));
	mock_close(&mock);
	tear_down();
}
