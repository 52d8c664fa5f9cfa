/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping a capture of a crew's links while it runs. */
#ifndef DPV_WORKER_RECORDER_H
#define DPV_WORKER_RECORDER_H

#include "link/capture.h"
#include "worker/crew.h"

struct recorder {
	pthread_mutex_t lock;
	struct link *links[MAX_WORKERS]; /* Each worker's, at the height where frames are taken. */
	struct capture *capture;         /* Or NULL. */
	const void *visitor;             /* That started it, or NULL for the application. */
};

/*
 * Each returns 0 or fail(). path and fd are as for capture_open(). A visitor stops only its own
 * capture, and the application any.
 */
int recorder_start(struct recorder *recorder, struct crew *crew, const char *path, int fd,
		   const void *visitor);
int recorder_stop(struct recorder *recorder, struct crew *crew, const void *visitor);

#endif
