/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writing each frame of some links, once, to one pcapng file. A capture takes the place of a link's
 * operations, so it can come and go while the link is in use, and costs nothing when it is not
 * there.
 */
#ifndef DPV_LINK_CAPTURE_H
#define DPV_LINK_CAPTURE_H

#include "link/link.h"

struct capture;

/*
 * Make the file, with the process id for any "%p" in its path, and return a capture of the links or
 * fail_null(). If fd is not -1 it is the file, open already, and is closed even on failure.
 */
struct capture *capture_open(const char *path, int fd, struct link *const *links,
			     unsigned int count);

/* No call to the links may be in progress. After attaching, their maintenance is due. */
void capture_attach(struct capture *capture);
void capture_detach(struct capture *capture);

/* Once it is detached, or its links are closed. Returns 0, or fail() if frames were lost. */
int capture_close(struct capture *capture);

#endif
