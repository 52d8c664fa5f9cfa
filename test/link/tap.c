/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's side of each tap is driven through af_packet. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "holdings.h"
#include "ports.h"

static void set_up(void)
{
	need_namespace();
	if (access("/dev/net/tun", R_OK | W_OK))
		cr_skip_test("cannot open /dev/net/tun: %s", strerror(errno));
}

TestSuite(tap, .init = set_up);

Test(tap, full_frames_cross_both_ways_between_two_macs)
{
	struct link *tap = open_port("net_tap0,iface=tap0,mac=02:00:00:00:00:07");
	struct link *kernel = open_port("tap0");

	cr_assert(tap->info.mtu == 1500 && tap->info.mac[5] == 7);
	cr_assert_arr_neq(tap->info.mac, kernel->info.mac, MAC_LEN);
	transfer(tap, kernel, 1000, 64);
	transfer(kernel, tap, 1000, 64);
	link_close(kernel);
	link_close(tap);
	shell("! ip link show tap0 2>/dev/null");
}

static atomic_bool done;

static void *keep_sending(void *kernel)
{
	while (!done) {
		send_one(kernel, stranger_mac, 0, MIN_TEST_FRAME);
		usleep(200);
	}
	return NULL;
}

Test(tap, frames_raise_no_signal_and_no_handler_is_left)
{
	struct link *tap = open_port("net_tap0,iface=tap0"), *kernel = open_port("tap0");
	unsigned int received = 0;
	struct frame frame;
	pthread_t thread;

	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		cr_assert_eq(signal(number, SIG_DFL), SIG_DFL);
	pthread_create(&thread, NULL, keep_sending, kernel);
	UNTIL(received >= 200) {
		cr_assert_eq(usleep(2000), 0);
		for (; receive_one(tap, &frame); received++)
			link_release(tap, &frame, 1);
	}
	done = true;
	pthread_join(thread, NULL);
	link_close(kernel);
	link_close(tap);
}

Test(tap, a_sleeper_is_woken_by_each_frame)
{
	struct link *tap = open_port("net_tap0,iface=tap0"), *kernel = open_port("tap0");

	for (int i = 0; i < 20; i++)
		expect_wake_up(kernel, tap);
	link_close(kernel);
	link_close(tap);
}

Test(tap, the_link_follows_the_interface)
{
	struct link *tap = open_port("net_tap0,iface=tap0");

	UNTIL(link_is_up(tap))
		tend(tap);
	shell("ip link set tap0 down");
	cr_assert(!link_is_up(tap) && !send_one(tap, stranger_mac, 0, MIN_TEST_FRAME));
	shell("ip link set tap0 up");
	UNTIL(link_is_up(tap) && send_one(tap, stranger_mac, 0, MIN_TEST_FRAME))
		tend(tap);
	link_close(tap);
}

Test(tap, reopening_leaks_no_descriptor_and_a_child_gets_no_queue)
{
	int descriptors;

	link_close(open_port("net_null0"));
	descriptors = open_descriptors();
	for (int i = 0; i < 3; i++) {
		struct link *tap = open_port("net_tap0");

		shell("! ls -l /proc/self/fd | grep /dev/net/tun");
		link_close(tap);
	}
	UNTIL(open_descriptors() <= descriptors)
		usleep(1000);
}

Test(tap, what_cannot_work_is_explained)
{
	struct link *tap = open_port("net_tap0,iface=tap0");

	UNTIL(link_is_up(tap))
		tend(tap);
	expect_refusal("net_tap1,iface=tap0", NULL, EBUSY, "tap0 is in use");
	expect_refusal("net_tap1,mtu=4200", NULL, EINVAL, "limit is 1500");
	expect_refusal("net_tap1,iface=a-name-that-is-too-long", NULL, EINVAL, "15 characters");
	link_close(tap);
	drop_capabilities();
	expect_refusal("net_tap0", NULL, EPERM, "CAP_NET_ADMIN; run as root");
}
