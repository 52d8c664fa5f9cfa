/* SPDX-License-Identifier: BSD-3-Clause */
/* What the connection manager makes of processes that come and go. */
#include <sys/resource.h>
#include <unistd.h>

#include "member.h"
#include "wire/slot.h"

static const struct setup in_auto = { .device.progress = DPV_PROGRESS_AUTO };
static const struct dpv_cm_param self_driven = { .qp_num = 77 };
static struct dpv_cm_channel *channel;
static struct dpv_device *server, *client;
static struct dpv_cm_addr address;

static void listen_in_caller_mode(void)
{
	server = open_device(&(struct setup){ 0 });
	channel = dpv_cm_create_channel(server);
	assert_ok(dpv_cm_parse_addr("127.0.0.1", MEMBER_PORT, &address));
	assert_ok(dpv_cm_listen(
		dpv_cm_create_id(server, &(struct dpv_cm_id_attr){ .channel = channel }), &address,
		0));
}

TestSuite(host_connections, .init = listen_in_caller_mode);

static struct dpv_cm_id *expect_event(enum dpv_cm_event_type type)
{
	struct dpv_cm_event event;

	assert_ok(dpv_cm_get_event(channel, &event, PATIENCE_SECONDS * 1000));
	cr_assert_eq(event.type, type, "%s", dpv_cm_event_type_str(event.type));
	return event.id;
}

/* It connects, and makes a second request if told to, and then ends without a word. */
static _Noreturn void be_client(int fd, bool leaves_a_frame)
{
	struct dpv_device *device =
		dpv_open_device(&(struct dpv_device_config){ .port = own_host_link() });
	struct dpv_cm_id *id = dpv_cm_create_id(device, NULL);
	struct dpv_cm_addr deaf = address;
	char byte;

	if (dpv_cm_connect(id, &address, &self_driven) || dpv_cm_establish(id) ||
	    read(fd, &byte, 1) != 1)
		_exit(1);
	deaf.port++;
	if (leaves_a_frame)
		dpv_cm_connect(dpv_cm_create_id(device, NULL), &deaf,
			       &(struct dpv_cm_param){ .qp_num = 79, .timeout_ms = 1 });
	_exit(0);
}

static void check_succession(bool leaves_a_frame)
{
	struct dpv_cm_addr spare = address;
	struct dpv_cm_id *old, *new;
	struct dpv_device *others[SLOTS - 2];
	int fds[2];
	pid_t pid;

	/* Only one slot is left, which the two clients have in turn. */
	for (int i = 0; i < SLOTS - 2; i++)
		others[i] = open_device(&(struct setup){ 0 });
	spare.port++;
	assert_ok(dpv_cm_bind(dpv_cm_create_id(server, NULL), &spare));
	assert_ok(pipe(fds));
	pid = fork_child();
	if (!pid)
		be_client(fds[0], leaves_a_frame);
	old = expect_event(DPV_CM_EVENT_CONNECT_REQUEST);
	assert_ok(dpv_cm_accept(old, &self_driven));
	expect_event(DPV_CM_EVENT_ESTABLISHED);
	cr_assert_eq(write(fds[1], "", 1), 1);
	assert_ok(await_child(pid));

	/* The server has made no call since, and now learns of both at once. */
	client = open_device(&in_auto);
	new = dpv_cm_create_id(
		client, &(struct dpv_cm_id_attr){ .channel = dpv_cm_create_channel(client) });
	assert_ok(dpv_cm_connect(new, &address, &(struct dpv_cm_param){ .qp_num = 78 }));
	cr_assert_eq(expect_event(DPV_CM_EVENT_DISCONNECTED), old);
	assert_ok(dpv_cm_accept(expect_event(DPV_CM_EVENT_CONNECT_REQUEST), &self_driven));
	for (int i = 0; i < SLOTS - 2; i++)
		assert_ok(dpv_close_device(others[i]));
}

Test(host_connections, a_slots_next_process_is_not_taken_for_the_last)
{
	check_succession(false);
}

Test(host_connections, a_process_that_left_frames_is_still_missed)
{
	check_succession(true);
}

Test(host_connections, a_lack_of_descriptors_is_not_a_lack_of_listeners)
{
	struct dpv_cm_channel *own;
	struct dpv_cm_id *id;
	struct dpv_cm_addr nobody = address;
	struct dpv_cm_event event;
	struct rlimit limit;

	client = open_device(&in_auto);
	own = dpv_cm_create_channel(client);
	id = dpv_cm_create_id(client, &(struct dpv_cm_id_attr){ .channel = own });
	/* This leaves it able to refuse its own requests. */
	nobody.port++;
	assert_ok(dpv_cm_connect(id, &nobody, &self_driven));
	assert_ok(dpv_cm_get_event(own, &event, -1));
	cr_assert_eq(event.status, -ECONNREFUSED);
	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4, limit.rlim_max }));
	assert_ok(dpv_cm_connect(id, &address, &self_driven));
	cr_assert_eq(dpv_cm_get_event(own, &event, 50), -EAGAIN);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
	expect_event(DPV_CM_EVENT_CONNECT_REQUEST);
}

Test(host_connections, a_bound_address_is_the_one_that_the_peer_sees)
{
	struct dpv_cm_id *id =
		dpv_cm_create_id(server, &(struct dpv_cm_id_attr){ .channel = channel });
	struct dpv_cm_id_info info;
	struct dpv_cm_addr own;

	assert_ok(dpv_cm_parse_addr("127.0.0.2:5000", 0, &own));
	assert_ok(dpv_cm_bind(id, &own));
	assert_ok(dpv_cm_connect(id, &address, &self_driven));
	assert_ok(dpv_cm_query_id(expect_event(DPV_CM_EVENT_CONNECT_REQUEST), &info));
	cr_assert_arr_eq(&info.peer, &own, sizeof(own));
}
