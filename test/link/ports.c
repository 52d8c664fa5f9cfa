/* SPDX-License-Identifier: BSD-3-Clause */
#include "ports.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <rte_common.h>
#include <rte_eal.h>

enum { TEST_SECONDS = 120 };

void check_limit(uint64_t limit, const char *condition)
{
	cr_assert_leq(clock_now(), limit, "timed out waiting for %s", condition);
}

static bool enter_namespace(void)
{
	alarm(TEST_SECONDS);
	clock_init();
	return unshare(CLONE_NEWNET) == 0;
}

void prefer_namespace(void)
{
	enter_namespace();
}

void need_namespace(void)
{
	if (!enter_namespace())
		cr_skip_test("cannot make a network namespace: %s", strerror(errno));
}

void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	cr_assert_eq(syscall(SYS_capset, &header, none), 0);
}

void shell(const char *command)
{
	char line[512];

	snprintf(line, sizeof(line), "PATH=$PATH:/usr/sbin:/sbin; %s", command);
	cr_assert_eq(system(line), 0, "failed: %s", command);
}

void start_own_eal(const char *vdev)
{
	char text[256], *words[16], *rest = text;
	int count = 0;

	snprintf(text, sizeof(text),
		 "test --lcores=0@%d --no-huge -m 128 --no-shconf --no-pci "
		 "--no-telemetry --log-level=critical%s%s",
		 sched_getcpu(), vdev ? " --vdev=" : "", vdev ? vdev : "");
	while (rest)
		words[count++] = strsep(&rest, " ");
	words[count] = NULL;
	cr_assert_geq(rte_eal_init(count, words), 0);
}

pid_t spawn_peer(char *port)
{
	char program[] = PEER_PROGRAM;
	char *argv[] = { program, port, NULL };
	pid_t pid;

	cr_assert_eq(posix_spawn(&pid, program, NULL, NULL, argv, environ), 0);
	return pid;
}

void end_peer(pid_t pid, int number)
{
	int status;

	kill(pid, number);
	cr_assert_eq(waitpid(pid, &status, 0), pid);
	cr_assert_eq(status, number == SIGKILL ? SIGKILL : 0);
}

struct link *open_port(const char *format, ...)
{
	struct link *link;
	char port[256];
	va_list args;

	va_start(args, format);
	vsnprintf(port, sizeof(port), format, args);
	va_end(args);
	link = ethdev_open(port, NULL, 1);
	cr_assert_not_null(link, "%s: %s", port, dpv_last_error());
	return link;
}

void expect_refusal(const char *port, const char *eal_args, int error, const char *words)
{
	struct link *link = ethdev_open(port, eal_args, 1);
	int got = errno;

	cr_assert_null(link, "%s was opened", port);
	cr_assert_eq(got, error, "%s: errno %d: %s", port, got, dpv_last_error());
	cr_assert(strstr(dpv_last_error(), words), "%s: %s", port, dpv_last_error());
}

void tend(struct link *link)
{
	link_maintain(link, clock_now());
	usleep(100);
}

bool send_one(struct link *link, const uint8_t *to, uint32_t number, uint32_t len)
{
	struct frame frame;

	if (!link_reserve(link, &frame, 1))
		return false;
	frame_fill(&frame, to, link->info.mac, number, len);
	if (link_send(link, &frame, 1))
		return true;
	link_release(link, &frame, 1);
	return false;
}

bool receive_one(struct link *link, struct frame *frame)
{
	while (link_receive(link, frame, 1)) {
		if (!frame->len || frame_is_numbered(frame))
			return true;
		link_release(link, frame, 1);
	}
	return false;
}

void transfer(struct link *from, struct link *to, uint32_t count, uint32_t window)
{
	uint32_t mtu = RTE_MIN(from->info.mtu, to->info.mtu), sent = 0, received = 0;
	struct frame frame;

	UNTIL(received == count) {
		while (sent < count && sent - received < window &&
		       send_one(from, to->info.mac, sent, mixed_length(sent, mtu)))
			sent++;
		for (; receive_one(to, &frame); received++) {
			if (frame.len != mixed_length(received, mtu) ||
			    frame_wrong_bits(&frame, received))
				cr_assert_fail("frame %u is wrong, with %u bytes", received,
					       frame.len);
			link_release(to, &frame, 1);
		}
		tend(from);
		tend(to);
	}
}

void expect_wake_up(struct link *from, struct link *to)
{
	struct pollfd readable = { .fd = to->info.wait_fd, .events = POLLIN };
	struct frame frame;

	cr_assert_eq(fcntl(readable.fd, F_GETFD), FD_CLOEXEC);
	cr_assert_not(receive_one(to, &frame));
	cr_assert(send_one(from, to->info.mac, 0, MIN_TEST_FRAME));
	do
		cr_assert_eq(poll(&readable, 1, PATIENCE / MSEC), 1);
	while (!receive_one(to, &frame));
	link_release(to, &frame, 1);
}
