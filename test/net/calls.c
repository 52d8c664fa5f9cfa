/* SPDX-License-Identifier: BSD-3-Clause */
/* What the calls of net.h refuse, and why. */
#include <sys/wait.h>

#include "rig.h"

static struct station *const a = &rig.a, *const b = &rig.b;

static struct dpv_net *try_open(struct dpv_net_attr attr)
{
	return dpv_net_open(b->device, &rig.address, &attr);
}

static struct dpv_net_controller *try_serve(struct dpv_net_controller_attr attr)
{
	return dpv_net_serve(rig.device, &attr);
}

Test(calls, a_controller_checks_its_attributes)
{
	typedef struct dpv_net_controller_attr attr;

	serve((attr){ 0 });
	b->device = open_device();
	assert_refused(dpv_net_serve(NULL, NULL), EINVAL, "NULL");
	assert_refused(try_serve((attr){ .mtu = DPV_NET_MIN_MTU - 1 }), EINVAL, "MTU");
	assert_refused(try_serve((attr){ .mtu = DPV_NET_MAX_MTU + 1 }), EINVAL, "MTU");
	assert_refused(try_serve((attr){ .max_hosts = 257 }), EINVAL, "max_hosts");
	assert_refused(try_serve((attr){ .allow = "" }), EINVAL, "subnet");
	assert_refused(try_serve((attr){ .reserved[15] = 1 }), EINVAL, "reserved");
	assert_refused(try_serve((attr){ .uplink = b->device }), EINVAL, "PROMISCUOUS");
	assert_refused(try_serve((attr){ .uplink = b->device, .mtu = 9000 }), EINVAL, "carries");
	assert_refused(try_serve((attr){ .address = rig.address }), EADDRINUSE, "");
	close_rig();
}

Test(calls, a_host_is_told_why_it_cannot_attach)
{
	typedef struct dpv_net_attr attr;
	attr twin = { 0 };

	serve((struct dpv_net_controller_attr){ .allow = "127.0.0.0/8" });
	attach(a);
	b->device = open_device();
	memcpy(twin.mac, a->mac, MAC);
	assert_refused(dpv_net_open(b->device, NULL, NULL), EINVAL, "NULL");
	assert_refused(try_open((attr){ .mac = { 1 } }), EINVAL, "unicast");
	assert_refused(try_open((attr){ .flags = 2 }), EINVAL, "flags");
	assert_refused(try_open((attr){ .reserved1 = 1 }), EINVAL, "reserved");
	assert_refused(try_open(twin), EADDRINUSE, "another host has the MAC");
	stop_serving();
	assert_refused(try_open((attr){ 0 }), ECONNREFUSED, "no listener");
	serve((struct dpv_net_controller_attr){ .max_hosts = 1 });
	AWAIT(controller_info().hosts);
	assert_refused(try_open((attr){ 0 }), EUSERS, "all the hosts");
	stop_serving();
	serve((struct dpv_net_controller_attr){ .allow = "192.0.2.0/24" });
	assert_refused(try_open((attr){ 0 }), EACCES, "does not allow");
	cr_assert(noticed("refused a host at 127.0.0.1: its address is not allowed"));
	close_rig();
}

Test(calls, a_controller_takes_all_the_hosts_that_it_may_and_reuses_their_places)
{
	struct dpv_net *nets[8];

	serve((struct dpv_net_controller_attr){ .max_hosts = COUNT(nets) });
	b->device = open_device();
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < COUNT(nets); i++) {
			nets[i] = dpv_net_open(b->device, &rig.address, NULL);
			cr_assert(nets[i], "%s", dpv_last_error());
		}
		AWAIT(controller_info().hosts == COUNT(nets));
		for (size_t i = 0; i < COUNT(nets); i++)
			assert_ok(dpv_net_close(nets[i]));
		AWAIT(!controller_info().hosts);
	}
	close_rig();
}

Test(calls, a_send_stops_at_a_frame_of_a_wrong_length)
{
	static uint8_t bytes[FULL + 1];
	const struct iovec frames[] = { { bytes, DPV_NET_MIN_FRAME },
					{ bytes, FULL },
					{ bytes, FULL + 1 },
					{ bytes, DPV_NET_MIN_FRAME - 1 },
					{ bytes, (size_t)1 << 32 | SHORT } };

	serve((struct dpv_net_controller_attr){ 0 });
	attach(a);
	cr_assert_eq(dpv_net_send(a->net, frames, 0), 0);
	cr_assert_eq(dpv_net_send(a->net, frames, COUNT(frames)), 2);
	for (size_t i = 2; i < COUNT(frames); i++)
		assert_fails(dpv_net_send(a->net, &frames[i], 1), EMSGSIZE, "14 to 1518");
	cr_assert(station_info(a).sent == 2 && station_info(a).unsent == 3);
	assert_fails(dpv_net_send(a->net, NULL, 1), EINVAL, "NULL");
	close_rig();
}

Test(calls, settings_are_checked)
{
	typedef struct dpv_net_filter filter;

	serve((struct dpv_net_controller_attr){ 0 });
	attach(a);
	assert_fails(dpv_net_set_mac(a->net, group), EINVAL, "01:00:5e:00:00:01");
	assert_fails(dpv_net_set_mac(a->net, (uint8_t[MAC]){ 0 }), EINVAL, "not zero");
	assert_fails(dpv_net_set_filter(a->net, &(filter){ .flags = 4 }), EINVAL, "flags");
	assert_fails(dpv_net_set_filter(a->net, &(filter){ .group_count = 65 }), EINVAL, "64");
	assert_fails(dpv_net_set_filter(a->net, &(filter){ .group_count = 1 }), EINVAL,
		     "multicast");
	assert_fails(dpv_net_set_filter(a->net, &(filter){ .reserved[0] = 1 }), EINVAL, "reserved");
	close_rig();
}

static atomic_bool waits_were_refused;

static void echo(struct dpv_net *net, void *context, const struct iovec *frames, uint32_t count)
{
	(void)context;
	waits_were_refused = dpv_net_wait_for_room(net, 0) == -EDEADLK &&
			     dpv_net_close(net) == -EDEADLK &&
			     dpv_net_controller_close(rig.controller) == -EDEADLK &&
			     !dpv_net_open(b->device, &rig.address, NULL) && errno == EDEADLK;
	for (uint32_t i = 0; i < count; i++) {
		uint8_t frame[SHORT];

		memcpy(frame, frames[i].iov_base, SHORT);
		memcpy(frame + MAC, stranger, MAC);
		dpv_net_send(net, &(struct iovec){ frame, SHORT }, 1);
	}
}

Test(calls, a_callback_may_send_but_not_wait)
{
	serve((struct dpv_net_controller_attr){ 0 });
	attach(a);
	b->device = open_device();
	b->net = try_open((struct dpv_net_attr){ .receive = echo });
	cr_assert(b->net, "%s", dpv_last_error());
	cr_assert(carries(a, a, broadcast));
	cr_assert(waits_were_refused);
	close_rig();
}

static atomic_bool has_sent_all;

static void send_many(struct dpv_net *net, void *context, const struct dpv_net_info *info)
{
	static uint8_t frame[SHORT];
	double end = seconds() + PATIENCE_SECONDS;
	int left = 2000, taken = 0;

	(void)context;
	if (!info->connected || has_sent_all)
		return;
	for (; left && taken >= 0 && seconds() < end; left -= taken > 0) {
		taken = dpv_net_send(net, &(struct iovec){ frame, SHORT }, 1);
		if (!taken)
			usleep(100);
	}
	has_sent_all = !left;
}

Test(calls, a_ring_empties_while_the_callback_thread_is_busy)
{
	serve((struct dpv_net_controller_attr){ 0 });
	b->device = open_device();
	b->net = try_open((struct dpv_net_attr){ .changed = send_many });
	cr_assert(b->net, "%s", dpv_last_error());
	AWAIT(has_sent_all);
	close_rig();
}

Test(calls, a_forked_child_cannot_use_or_harm_its_parents_objects)
{
	struct dpv_net_info info;
	int status;
	pid_t child;

	serve((struct dpv_net_controller_attr){ 0 });
	attach(a);
	attach(b);
	child = fork();
	if (!child)
		_exit(dpv_net_query(a->net, &info) != -ENODEV || dpv_net_close(a->net) ||
		      dpv_net_controller_close(rig.controller));
	cr_assert(waitpid(child, &status, 0) == child && !status);
	cr_assert(carries(a, b, b->mac));
	close_rig();
}
