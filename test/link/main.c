/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An ordinary user needs a user namespace to make network namespaces. A process with threads
 * cannot enter one, and each test's has some: so the runner does, before it starts any.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include <criterion/criterion.h>

static void write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd >= 0) {
		dprintf(fd, "%s", text);
		close(fd);
	}
}

static void become_root_of_a_namespace(void)
{
	char user[32], group[32];

	snprintf(user, sizeof(user), "0 %u 1", geteuid());
	snprintf(group, sizeof(group), "0 %u 1", getegid());
	if (unshare(CLONE_NEWUSER))
		return;
	write_setting("/proc/self/setgroups", "deny");
	write_setting("/proc/self/uid_map", user);
	write_setting("/proc/self/gid_map", group);
}

int main(int argc, char **argv)
{
	struct criterion_test_set *tests;
	int status = 0;

	/* Root too may lack the right, as in a container. */
	if (unshare(CLONE_NEWNET))
		become_root_of_a_namespace();
	tests = criterion_initialize();
	if (criterion_handle_args(argc, argv, true))
		status = !criterion_run_all_tests(tests);
	criterion_finalize(tests);
	return status;
}
