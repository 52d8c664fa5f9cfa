/* SPDX-License-Identifier: BSD-3-Clause */
/* A pcapng file that several workers write, in whole blocks so that it can always be read. */
#ifndef DPV_LINK_CAPTURE_FILE_H
#define DPV_LINK_CAPTURE_FILE_H

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "link/pcapng.h"

enum { BURST_BYTES = LINK_BURST * PCAPNG_MAX_BLOCK };

struct capture_file {
	pthread_mutex_t lock;
	LIST_ENTRY(capture_file) entry;
	pid_t owner;
	int fd;
	int error; /* Of the first write that failed. None is tried after it. */
	uint8_t *end;
	uint8_t buffer[2 * BURST_BYTES];
	char path[];
};

/* As capture_open() and capture_close(). */
struct capture_file *capture_file_open(const char *pattern, int fd, const struct link_info *info);
int capture_file_close(struct capture_file *file);

/* Take the lock, make room for a burst at file->end, and return its time stamp. */
uint64_t capture_file_begin(struct capture_file *file);

static inline void capture_file_end(struct capture_file *file)
{
	pthread_mutex_unlock(&file->lock);
}

void capture_file_flush(struct capture_file *file);

#endif
