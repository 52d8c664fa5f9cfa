/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "ports.h"

static void set_up(void)
{
	need_namespace();
	shell("ip link add left mtu 9000 type veth peer name right mtu 9000 && "
	      "ip link set left up && ip link set right up");
}

TestSuite(af_packet, .init = set_up);

static struct link *open_running(const char *port)
{
	struct link *link = open_port("%s", port);

	UNTIL(link_is_up(link))
		tend(link);
	return link;
}

Test(af_packet, full_frames_cross_and_none_comes_back)
{
	struct link *left = open_running("left");
	struct link *right = open_running("net_af_packet0,iface=right,qdisc_bypass=0");
	struct frame frame;

	cr_assert_str_eq(left->info.name, "left");
	cr_assert_eq(left->info.mtu, MAX_LINK_MTU);
	transfer(left, right, 2000, 64);
	cr_assert_not(receive_one(left, &frame));
	transfer(right, left, 2000, 64);
	cr_assert_not(receive_one(right, &frame));
	link_close(left);
	link_close(right);
}

Test(af_packet, an_interface_that_reflects_does_not_show_us_our_own_frames)
{
	struct link *link;
	struct frame frame;

	shell("ip link set lo up");
	link = open_running("lo");
	cr_assert(send_one(link, stranger_mac, 1, MIN_TEST_FRAME));
	link_reserve(link, &frame, 1);
	frame_fill(&frame, link->info.mac, stranger_mac, 2, MIN_TEST_FRAME);
	cr_assert_eq(link_send(link, &frame, 1), 1);
	UNTIL(receive_one(link, &frame))
		tend(link);
	cr_assert_eq(frame_number(&frame), 2);
	link_release(link, &frame, 1);
	link_close(link);
}

Test(af_packet, the_mtu_is_the_interfaces_or_the_slots)
{
	struct link *left = open_running("left"), *right = open_running("right,framesz=2048");
	struct frame frame;

	cr_assert_eq(right->info.mtu, 1967);
	transfer(left, right, 100, 64);
	cr_assert(send_one(left, right->info.mac, 0, 3000));
	UNTIL(receive_one(right, &frame))
		tend(right);
	cr_assert_eq(frame.len, 0, "a frame that was cut looks whole");
	link_release(right, &frame, 1);
	link_close(right);

	shell("ip link set right mtu 1400");
	expect_refusal("right,mtu=1500", NULL, EINVAL, "limit is 1400");
	right = open_port("right");
	cr_assert_eq(right->info.mtu, 1400);
	link_close(right);
	link_close(left);
}

Test(af_packet, a_sleeper_is_woken_by_a_frame)
{
	struct link *left = open_running("left"), *right = open_running("right");

	expect_wake_up(left, right);
	link_close(left);
	link_close(right);
}

Test(af_packet, the_link_follows_the_interface_and_never_blocks)
{
	struct link *link = open_running("left");
	struct pollfd error = { .fd = link->info.wait_fd };
	uint32_t taken = 0;

	shell("ip link set left down");
	cr_assert_not(link_is_up(link));
	tend(link);
	link_maintain(link, clock_now() + SEC);
	cr_assert_eq(poll(&error, 1, 0), 0, "a sleeper would spin");
	while (send_one(link, stranger_mac, 0, FRAME_ROOM))
		taken++;
	cr_assert_leq(taken, 512);
	shell("ip link set left up");
	UNTIL(link_is_up(link) && send_one(link, stranger_mac, 0, FRAME_ROOM))
		tend(link);
	shell("ip link del left");
	cr_assert_not(link_is_up(link));
	link_close(link);
}

Test(af_packet, a_slow_queue_pushes_back_without_blocking)
{
	struct link *link = open_running("left,qdisc_bypass=0");
	uint32_t taken = 0;

	if (system("PATH=$PATH:/usr/sbin:/sbin; tc qdisc add dev left root tbf rate 8bit burst 10k "
		   "limit 100m 2>/dev/null"))
		cr_skip_test("tc cannot add the tbf queueing discipline");
	for (int i = 0; i < 2000; i++)
		taken += send_one(link, stranger_mac, 0, FRAME_ROOM);
	cr_assert(taken > 0 && taken < 2000, "%u", taken);
	link_close(link);
}

Test(af_packet, a_fanout_group_that_is_taken_is_explained)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_protocol = htobe16(ETH_P_ALL),
				       .sll_ifindex = (int)if_nametoindex("right") };
	int group = (getpid() ^ (int)if_nametoindex("left")) & 0xffff;
	int fd = socket(AF_PACKET, SOCK_RAW, 0);

	cr_assert_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	cr_assert_eq(setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &group, sizeof(group)), 0);
	expect_refusal("left", NULL, EBUSY, "fanout group");
	close(fd);
	link_close(open_port("left"));
}

Test(af_packet, what_cannot_work_is_explained)
{
	struct link *link = open_port("left");

	expect_refusal("left", NULL, EBUSY, "in use");
	expect_refusal("net_af_packet7,iface=left", NULL, EBUSY, "in use");
	expect_refusal("right,qpairs=2", NULL, EINVAL, "qpairs");
	expect_refusal("right,framesz=16384", NULL, EINVAL, "framesz");
	link_close(link);
	drop_capabilities();
	expect_refusal("left", NULL, EPERM, "CAP_NET_RAW");
}

Test(af_packet, frames_that_find_the_ring_full_are_counted)
{
	enum { FRAMES = 5000 };
	struct link *left = open_running("left"), *right = open_running("right");
	struct counters counted = { 0 };
	uint64_t received = 0;
	struct frame frame;

	for (uint32_t i = 0; i < FRAMES; i++)
		UNTIL(send_one(left, right->info.mac, i, MIN_TEST_FRAME))
			tend(left);
	for (; receive_one(right, &frame); received++)
		link_release(right, &frame, 1);
	link_count(right, &counted);
	cr_assert_lt(received, FRAMES);
	/* The kernel sends a few of its own. */
	cr_assert_geq(counted.value[COUNT_rx_missed], FRAMES - received);
	cr_assert_lt(counted.value[COUNT_rx_missed], FRAMES - received + 20);
	link_close(left);
	link_close(right);
}
