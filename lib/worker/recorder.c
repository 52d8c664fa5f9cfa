/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker/recorder.h"

#include <errno.h>
#include <unistd.h>

#include "util/error.h"
#include "worker/internal.h"

static int change(struct crew *crew, struct capture *capture, void (*how)(struct capture *),
		  const void *visitor)
{
	if (!visitor)
		crew_lock(crew);
	else if (crew_visit(crew))
		return -errno;
	how(capture);
	FOR_EACH_WORKER(worker, crew) {
		worker->maintain_at = 0;
		worker_rouse(worker);
	}
	if (visitor)
		crew_end_visit(crew);
	else
		crew_unlock(crew);
	return 0;
}

static int start(struct recorder *recorder, struct crew *crew, const char *path, int fd,
		 const void *visitor)
{
	struct capture *capture = capture_open(path, fd, recorder->links, crew->size);
	int error = capture ? change(crew, capture, capture_attach, visitor) : -errno;

	if (!error) {
		recorder->capture = capture;
		recorder->visitor = visitor;
	} else if (capture) {
		capture_close(capture);
	}
	return error;
}

int recorder_start(struct recorder *recorder, struct crew *crew, const char *path, int fd,
		   const void *visitor)
{
	int error;

	pthread_mutex_lock(&recorder->lock);
	if (recorder->capture) {
		if (fd >= 0)
			close(fd);
		error = fail(EBUSY, "the device's frames are being captured already");
	} else {
		error = start(recorder, crew, path, fd, visitor);
	}
	pthread_mutex_unlock(&recorder->lock);
	return error;
}

static int stop(struct recorder *recorder, struct crew *crew, const void *visitor)
{
	struct capture *capture = recorder->capture;

	if (!capture || (visitor && visitor != recorder->visitor))
		return fail(ENOENT, "the capture is not running");
	if (change(crew, capture, capture_detach, visitor))
		return -errno;
	recorder->capture = NULL;
	return capture_close(capture);
}

int recorder_stop(struct recorder *recorder, struct crew *crew, const void *visitor)
{
	int error;

	pthread_mutex_lock(&recorder->lock);
	error = stop(recorder, crew, visitor);
	pthread_mutex_unlock(&recorder->lock);
	return error;
}
