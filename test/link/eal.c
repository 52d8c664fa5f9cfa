/* SPDX-License-Identifier: BSD-3-Clause */
/* EAL as a guest. */
#include <dirent.h>
#include <getopt.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_memzone.h>

#include "ports.h"
#include "util/dpdk.h"
#include "util/log.h"

TestSuite(eal, .init = prefer_namespace);

/* At a second attempt, EAL loses its copy of the first one's arguments. */
static bool eal_is_retried;

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

int __lsan_is_turned_off(void)
{
	return eal_is_retried;
}
#endif

/* Send a descriptor's output to a file, whose size says how much there was. */
static int trap_output(int fd)
{
	int file = memfd_create("output", MFD_CLOEXEC);

	cr_assert_eq(dup2(file, fd), fd);
	return file;
}

static const char *trapped(int file)
{
	static char text[1024];

	fflush(NULL);
	memset(text, 0, sizeof(text));
	cr_assert_geq(pread(file, text, sizeof(text) - 1, 0), 0);
	return text;
}

struct signal_state {
	void (*handler[NSIG])(int);
	bool blocked[NSIG];
};

static void read_signals(struct signal_state *state)
{
	sigset_t mask;

	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action = { 0 };

		sigaction(number, NULL, &action);
		state->handler[number] = action.sa_handler;
		state->blocked[number] = sigismember(&mask, number) == 1;
	}
}

Test(eal, the_application_is_left_alone)
{
	int output = trap_output(STDOUT_FILENO), errors = trap_output(STDERR_FILENO);
	static struct signal_state signals_before, signals_after;
	cpu_set_t before, after;
	struct link *link;

	optind = 3;
	read_signals(&signals_before);
	sched_getaffinity(0, sizeof(before), &before);
	link = open_port("net_memif0,socket=alone-%d", getpid());
	tend(link);
	read_signals(&signals_after);
	sched_getaffinity(0, sizeof(after), &after);
	cr_assert(CPU_EQUAL(&before, &after));
	cr_assert_arr_eq(signals_before.handler, signals_after.handler,
			 sizeof(signals_after.handler));
	cr_assert_arr_eq(signals_before.blocked, signals_after.blocked,
			 sizeof(signals_after.blocked));
	cr_assert(optind == 3 && rte_lcore_id() == LCORE_ID_ANY && rte_lcore_count() == 1);
	link_close(link);
	cr_assert_str_empty(trapped(output));
	cr_assert_str_empty(trapped(errors));
}

Test(eal, a_signal_for_the_application_never_lands_on_our_threads)
{
	struct link *link = open_port("net_null0");
	DIR *tasks = opendir("/proc/self/task");
	const struct dirent *task;
	int ours = 0;

	while ((task = readdir(tasks))) {
		char path[300], status[4096] = "";
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%s/status", task->d_name);
		file = fopen(path, "re");
		if (!file)
			continue;
		if (fread(status, 1, sizeof(status) - 1, file) && strstr(status, "intr")) {
			cr_assert(strtoull(strstr(status, "SigBlk:") + 7, NULL, 16) >>
					  (SIGINT - 1) &
				  1);
			ours++;
		}
		fclose(file);
	}
	cr_assert_eq(ours, 1);
	closedir(tasks);
	link_close(link);
}

Test(eal, bad_arguments_print_nothing_and_can_be_corrected)
{
	int output = trap_output(STDOUT_FILENO), errors = trap_output(STDERR_FILENO);
	struct link *link;

	eal_is_retried = true;
	if (!EAL_EXITS_AT_BAD_OPTION) {
		expect_refusal("net_null0", "--bogus", EINVAL, "unrecognized option '--bogus'");
		expect_refusal("net_null0", "-xyz", EINVAL, "invalid option");
	}
	expect_refusal("net_null0", "-l 999", EINVAL, "lcore 999");
	expect_refusal("net_null0", "--help", EINVAL, "would end the process");
	expect_refusal("net_null0", "-vh", EINVAL, "would end the process");
	expect_refusal("net_null0", "--log-level=help", EINVAL, "would end the process");
	link = ethdev_open("net_null0", "--no-huge  -m 64", 1);
	cr_assert_not_null(link, "%s", dpv_last_error());
	link_close(link);
	printf("still ours");
	cr_assert_str_eq(trapped(output), "still ours");
	cr_assert_str_empty(trapped(errors));
}

Test(eal, a_late_failure_is_final_and_says_so)
{
	int output = trap_output(STDOUT_FILENO);

	eal_is_retried = true;
	expect_refusal("net_null0", "--no-huge --match-allocations", EINVAL,
		       EAL_EXITS_AT_BAD_OPTION ? "at the same time" : "not compatible");
	expect_refusal("net_null0", NULL, EINVAL, "cannot start again");
	cr_assert_str_empty(trapped(output));
}

Test(eal, its_log_shows_when_asked_for)
{
	int errors = trap_output(STDERR_FILENO);

	log_set_level("debug");
	link_close(open_port("net_null0"));
	cr_assert(strstr(trapped(errors), "dpverbs: debug: DPDK: EAL: "));
}

Test(eal, too_little_memory_is_explained)
{
	expect_refusal("net_null0", "--no-huge -m 4", ENOMEM, "raise -m");
}

static void count_zone(const struct rte_memzone *zone, void *count)
{
	(void)zone;
	++*(int *)count;
}

static void *reopen(void *port)
{
	for (int i = 0; i < 40; i++) {
		struct link *link = ethdev_open(port, NULL, 1);

		if (!link || !send_one(link, link->info.mac, 0, MIN_TEST_FRAME) || link_close(link))
			return port;
	}
	return NULL;
}

Test(eal, threads_open_and_close_at_once_and_nothing_leaks)
{
	static char ports[][16] = { "net_null0", "net_null1", "net_ring0", "net_ring1" };
	pthread_t threads[RTE_DIM(ports)];
	int zones = 0;

	for (size_t i = 0; i < RTE_DIM(ports); i++)
		pthread_create(&threads[i], NULL, reopen, ports[i]);
	for (size_t i = 0; i < RTE_DIM(ports); i++) {
		void *failed;

		pthread_join(threads[i], &failed);
		cr_assert_null(failed, "%s", ports[i]);
	}
	rte_memzone_walk(count_zone, &zones);
	cr_assert_leq(zones, 3, "%d memzones are left", zones);
}

Test(eal, a_forked_child_cannot_harm_its_parent)
{
	struct link *link = open_port("net_ring0");
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(ethdev_open("net_null0", NULL, 1) || errno != EBUSY || link_close(link));
	cr_assert(waitpid(child, &status, 0) == child && status == 0);
	transfer(link, link, 100, 100);
	link_close(link);
}
