/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/peer.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <dpvtext/variables.h>

#include "cli/clock.h"
#include "perf/roles.h"

/* How long the peer gets to clean up, after a failure and after a success. */
#define HASTY_NS   (3 * SECOND)
#define PATIENT_NS (60 * SECOND)

/* The first end warns of them, and once is enough. */
static void forget_mistyped_variables(void)
{
	char **kept = environ;

	for (char **entry = environ; *entry; entry++)
		if (!*variable_hint(variable_name(*entry)).text)
			*kept++ = *entry;
	*kept = NULL;
}

static int serve(struct end_config *config, enum test_kind kind, struct channel channel)
{
	struct end end = { .config = config, .channel = channel };

	prctl(PR_SET_NAME, "dpv-peer");
	config->device.capture = NULL;
	unsetenv("DPV_CAPTURE");
	forget_mistyped_variables();
	if (end_open(&end) || server_run(&end, kind))
		channel_close(&end.channel);
	end_close(&end);
	/* The client reports a failure for both of us, if it is there to hear of it. */
	if (failure_status() && !end.channel.failure_is_shared)
		fprintf(stderr, "dpv-peer: %s\n", failure_text());
	return failure_status();
}

pid_t peer_start(struct end_config *config, enum test_kind kind, struct channel *channel)
{
	struct channel channels[SIDES];
	pid_t pid;

	if (channel_pair(channels))
		return -1;
	/* If our parent had it ignored, the peer's exit status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid < 0)
		return fail_errno("start the peer");
	close(channels[pid ? SERVER : CLIENT].fd);
	if (!pid)
		exit(serve(config, kind, channels[SERVER]));
	*channel = channels[CLIENT];
	return pid;
}

static bool wait_until(pid_t pid, uint64_t deadline, int *status)
{
	while (!waitpid(pid, status, WNOHANG)) {
		if (clock_ns() > deadline)
			return false;
		nanosleep(&(struct timespec){ .tv_nsec = MILLISECOND }, NULL);
	}
	return true;
}

int peer_finish(pid_t pid, struct channel *channel)
{
	bool failed = failure_status();
	char detail[80] = "";
	int status = 0;

	/* After QUIT the channel stays open, or the peer would take us for dead. */
	if (failed)
		channel_close(channel);
	if (!wait_until(pid, clock_ns() + (failed ? HASTY_NS : PATIENT_NS), &status)) {
		kill(pid, SIGKILL);
		waitpid(pid, NULL, 0);
		snprintf(detail, sizeof(detail), "the peer process did not end, and was killed");
	} else if (WIFSIGNALED(status)) {
		snprintf(detail, sizeof(detail), "the peer process died of signal %d (%s)",
			 WTERMSIG(status), strsignal(WTERMSIG(status)));
	} else if (WEXITSTATUS(status) && !failed) {
		snprintf(detail, sizeof(detail), "the peer process ended with status %d",
			 WEXITSTATUS(status));
	}
	if (*detail)
		failure_add(detail);
	channel_close(channel);
	return failure_status() ? -1 : 0;
}
