/* SPDX-License-Identifier: BSD-3-Clause */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <rte_alarm.h>

#include "ethdev/fds.h"
#include "ethdev/gate.h"
#include "ports.h"

enum { DEATHS = 10 };

static char socket_name[64];

static void set_up(void)
{
	prefer_namespace();
	signal(SIGPIPE, SIG_DFL);
	snprintf(socket_name, sizeof(socket_name), "/tmp/dpverbs-test-%d", getpid());
}

TestSuite(memif, .init = set_up);

static struct link *open_end(const char *role, const char *more)
{
	return open_port("net_memif_%s,role=%s,socket=%s%s", role, role, socket_name, more);
}

static pid_t start_peer(const char *role, const char *more)
{
	char port[128];

	snprintf(port, sizeof(port), "net_memif0,role=%s,socket=%s%s", role, socket_name, more);
	return spawn_peer(port);
}

/* A burst each way, with no pause: most of the time is spent where an unmapping would be fatal. */
static unsigned int burst(struct link *link)
{
	struct frame frames[LINK_BURST];
	unsigned int count = link_reserve(link, frames, LINK_BURST), sent;

	for (unsigned int i = 0; i < count; i++)
		frames[i].len = FRAME_ROOM;
	sent = link_send(link, frames, count);
	link_release(link, frames + sent, count - sent);
	count = link_receive(link, frames, LINK_BURST);
	if (count && frame_wrong_bits(frames, frame_number(frames)))
		cr_assert_fail("a frame is damaged");
	link_release(link, frames, count);
	link_maintain(link, clock_now());
	return count;
}

static void expect_traffic(struct link *link)
{
	unsigned int received = 0;

	UNTIL(received > 1000)
		received += burst(link);
}

static void outlive_peers(const char *our_role, const char *their_role, const char *more)
{
	struct link *link = open_end(our_role, more);

	for (int i = 0; i < DEATHS; i++) {
		pid_t peer = start_peer(their_role, more);
		int number = i == DEATHS - 1 ? SIGTERM : SIGKILL;

		cr_assert_not(link_is_up(link));
		expect_traffic(link);
		kill(peer, number);
		UNTIL(!link_is_up(link))
			burst(link);
		end_peer(peer, number);
	}
	link_close(link);
}

Test(memif, a_server_outlives_its_clients)
{
	outlive_peers("server", "client", "");
}

Test(memif, a_client_outlives_its_servers_and_their_socket_files)
{
	outlive_peers("client", "server", ",socket-abstract=no");
	cr_assert_neq(access(socket_name, F_OK), 0);
}

Test(memif, mixed_lengths_cross_a_full_ring_intact)
{
	struct link *server = open_end("server", ""), *client = open_end("client", "");

	cr_assert(server->info.mtu == MAX_LINK_MTU && client->info.mtu == MAX_LINK_MTU);
	transfer(client, server, 5000, UINT32_MAX);
	transfer(server, client, 5000, UINT32_MAX);
	link_close(client);
	link_close(server);
}

Test(memif, small_buffers_lower_the_mtu)
{
	struct link *server = open_end("server", ""), *client = open_end("client", ",bsize=2048");

	cr_assert_eq(client->info.mtu, 2030);
	transfer(client, server, 2000, UINT32_MAX);
	transfer(server, client, 2000, UINT32_MAX);
	expect_refusal("net_memif9,socket=other,bsize=2048,mtu=4200", NULL, EINVAL,
		       "limit is 2030");
	link_close(server);
	link_close(client);
}

Test(memif, a_peer_is_noticed_with_nobody_polling)
{
	struct link *link = open_end("server", "");
	pid_t peer = start_peer("client", "");

	UNTIL(link_is_up(link))
		usleep(1000);
	end_peer(peer, SIGKILL);
	UNTIL(!link_is_up(link))
		usleep(1000);
	link_close(link);
}

Test(memif, a_closed_server_gives_up_its_socket)
{
	pid_t peer = start_peer("client", "");
	struct link *link;

	for (int i = 0; i < 5; i++) {
		link = open_end("server", "");
		expect_traffic(link);
		link_close(link);
		usleep(20000); /* For the peer to knock at a door that is gone. */
	}
	end_peer(peer, SIGTERM);
	peer = start_peer("server", "");
	link = open_end("client", "");
	expect_traffic(link);
	link_close(link);
	end_peer(peer, SIGTERM);
}

Test(memif, a_socket_that_is_taken_is_busy)
{
	pid_t peer = start_peer("server", "");
	struct link *link = open_end("client", "");
	char port[128];

	expect_traffic(link);
	snprintf(port, sizeof(port), "net_memif1,socket=%s", socket_name);
	expect_refusal(port, NULL, EBUSY, "already has a memif client");
	snprintf(port, sizeof(port), "net_memif1,role=server,socket=%s", socket_name);
	expect_refusal(port, NULL, EBUSY, "open the server first");
	link_close(link);
	expect_refusal(port, NULL, EBUSY, "is taken");
	end_peer(peer, SIGKILL);
	link_close(open_port("%s", port));
}

static atomic_bool churn_ends;

/* As any thread of an application may. Which descriptor is the lowest free one keeps changing. */
static void *churn_descriptors(void *unused)
{
	while (!churn_ends)
		close(open("/dev/null", O_RDONLY));
	return unused;
}

static void knock_and_run(void)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	socklen_t len = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(socket_name);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	memcpy(name.sun_path + 1, socket_name, strlen(socket_name));
	gate_hold();
	cr_assert_eq(connect(fd, (struct sockaddr *)&name, len), 0);
	close(fd);
	for (int turn = 0; turn < 6; turn++)
		gate_take_turn();
	gate_release();
}

Test(memif, clients_that_die_before_they_are_accepted_do_no_harm)
{
	struct link *server = open_end("server", ""), *client;
	pthread_t churner;

	cr_assert_eq(pthread_create(&churner, NULL, churn_descriptors, NULL), 0);
	for (int i = 0; i < 200; i++)
		knock_and_run();
	churn_ends = true;
	pthread_join(churner, NULL);
	client = open_end("client", "");
	transfer(client, server, 100, 100);
	link_close(client);
	link_close(server);
}

Test(memif, a_stopped_server_blocks_nobody)
{
	pid_t peer = start_peer("server", "");
	struct link *link = open_end("client", "");

	expect_traffic(link);
	kill(peer, SIGSTOP);
	cr_assert_eq(waitpid(peer, NULL, WUNTRACED), peer);
	link_close(link);
	link = open_end("client", "");
	for (uint64_t second = 1; second < 100; second++)
		link_maintain(link, second * SEC);
	cr_assert_not(link_is_up(link));
	link_close(link);
	kill(peer, SIGCONT);
	link = open_end("client", "");
	expect_traffic(link);
	link_close(link);
	end_peer(peer, SIGTERM);
}

static bool would_keep_link_alive(int fd, const void *name)
{
	struct sockaddr_un ends[2] = { 0 };

	getsockname(fd, (struct sockaddr *)&ends[0], &(socklen_t){ sizeof(*ends) });
	getpeername(fd, (struct sockaddr *)&ends[1], &(socklen_t){ sizeof(*ends) });
	return !fd_closes_on_exec(fd) &&
	       (fd_is_named(fd, "/memfd:memif") || memmem(ends, sizeof(ends), name, strlen(name)));
}

Test(memif, a_child_inherits_no_socket_or_ring)
{
	struct link *server = open_end("server", ""), *client = open_end("client", "");

	transfer(client, server, 1, 1);
	UNTIL(fds_find(would_keep_link_alive, socket_name) < 0) {
		tend(server);
		tend(client);
	}
	link_close(client);
	link_close(server);
}

static atomic_bool alarm_runs, alarm_may_end;

static void linger(void *unused)
{
	(void)unused;
	alarm_runs = true;
	while (!alarm_may_end)
		usleep(100);
}

Test(memif, no_burst_starts_while_the_interrupt_thread_is_at_work)
{
	struct link *server = open_end("server", ""), *client = open_end("client", "");
	struct frame frame;

	transfer(client, server, 1, 1);
	UNTIL(send_one(client, server->info.mac, 0, MIN_TEST_FRAME))
		tend(client);
	cr_assert_eq(rte_eal_alarm_set(1, linger, NULL), 0);
	UNTIL(alarm_runs)
		usleep(1000);
	cr_assert_not(receive_one(server, &frame));
	cr_assert_not(send_one(client, server->info.mac, 1, MIN_TEST_FRAME));
	alarm_may_end = true;
	UNTIL(receive_one(server, &frame))
		tend(server);
	link_release(server, &frame, 1);
	link_close(client);
	link_close(server);
}

Test(memif, the_interrupt_thread_waits_for_a_burst_in_flight)
{
	struct link *link = open_port("net_null0");
	static struct gate_pass pass;

	alarm_may_end = true;
	cr_assert_eq(gate_join(&pass, 0), 0);
	UNTIL(gate_enter(&pass))
		usleep(100);
	cr_assert_eq(rte_eal_alarm_set(1, linger, NULL), 0);
	UNTIL(!pass.open)
		usleep(1000);
	usleep(50000);
	cr_assert_not(alarm_runs);
	gate_leave(&pass);
	UNTIL(alarm_runs)
		usleep(1000);
	gate_quit(&pass);
	link_close(link);
}
