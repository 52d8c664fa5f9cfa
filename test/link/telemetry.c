/* SPDX-License-Identifier: BSD-3-Clause */
/* Where dpdk-telemetry.py finds a process, and that nothing stays there after it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "ethdev/eal_folder.h"
#include "ports.h"

static char root[] = "/tmp/telemetry-XXXXXX";

static void make_root(void)
{
	prefer_namespace();
	cr_assert_not_null(mkdtemp(root));
	setenv("RUNTIME_DIRECTORY", root, 1);
}

static void expect_no_litter(void)
{
	cr_assert_eq(rmdir(root), 0, "%s: %s", root, strerror(errno));
}

TestSuite(telemetry, .init = make_root);

static bool answers(pid_t pid)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	char greeting[256] = "", words[32];
	bool greeted;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/dpdk/dpverbs-%d/dpdk_telemetry.v2",
		 root, pid);
	snprintf(words, sizeof(words), "\"pid\":%d,", pid);
	greeted = connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
		  read(fd, greeting, sizeof(greeting) - 1) > 0;
	close(fd);
	return greeted && strstr(greeting, words);
}

static pid_t start_server(const char *name)
{
	char port[64];
	pid_t pid;

	snprintf(port, sizeof(port), "net_memif0,socket=%s-%d", name, getpid());
	pid = spawn_peer(port);
	UNTIL(answers(pid))
		usleep(10000);
	return pid;
}

Test(telemetry, processes_answer_side_by_side_and_clear_up_after_each_other)
{
	pid_t killed = start_server("killed"), first = start_server("first"), second;

	end_peer(killed, SIGKILL);
	second = start_server("second");
	cr_assert(answers(first));
	end_peer(first, SIGTERM);
	cr_assert(answers(second));
	end_peer(second, SIGTERM);
	expect_no_litter();
}

Test(telemetry, a_forked_child_that_exits_leaves_the_socket)
{
	struct link *link = open_port("net_null0");
	pid_t child = fork();

	if (child == 0)
		exit(0);
	cr_assert_eq(waitpid(child, NULL, 0), child);
	cr_assert(answers(getpid()));
	link_close(link);
	eal_folder_remove();
	expect_no_litter();
}

Test(telemetry, it_can_be_turned_off)
{
	struct link *link = ethdev_open("net_null0", "--no-telemetry", 1);

	cr_assert_not_null(link, "%s", dpv_last_error());
	expect_no_litter();
	link_close(link);
}

Test(telemetry, a_port_opens_where_no_folder_can_be_made)
{
	expect_no_litter();
	link_close(open_port("net_null0"));
	cr_assert_not(answers(getpid()));
}

Test(telemetry, a_port_opens_where_the_path_is_too_long_for_a_socket)
{
	char deep[128];

	snprintf(deep, sizeof(deep), "%s/%070d", root, 0);
	cr_assert_eq(mkdir(deep, 0700), 0);
	setenv("RUNTIME_DIRECTORY", deep, 1);
	link_close(open_port("net_null0"));
	cr_assert_eq(rmdir(deep), 0);
	expect_no_litter();
}
