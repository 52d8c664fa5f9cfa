/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the processes that have a device open, and talking to their monitors. */
#ifndef DPV_APP_TOP_PROCESS_H
#define DPV_APP_TOP_PROCESS_H

#include <stddef.h>
#include <sys/types.h>

struct process {
	pid_t pid;
	int fd;
	char refusal[512]; /* Why its latest request failed. */
};

struct processes {
	struct process *each; /* By pid. */
	size_t count;
};

/* Enter a process's network namespace, where alone its socket can be seen. Returns 0 or fail(). */
int process_approach(pid_t pid);

/* Connect to that process, or with 0 to all that would have us. Returns 0 or fail(). */
int processes_find(struct processes *processes, pid_t pid);
void processes_close(struct processes *processes);

/*
 * Make a request, with a file unless that is -1. Returns the answer, to be freed, or NULL with the
 * refusal set.
 */
char *process_ask(struct process *process, const char *request, int file);

/* fail() for that refusal. */
int process_fail(const struct process *process);

#endif
