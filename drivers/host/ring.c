/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/ring.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

struct ring *ring_map(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat file;
	void *ring;

	if (seals < 0 || (seals & SEALS) != SEALS || fstat(fd, &file) ||
	    file.st_size != sizeof(struct ring) || fstatfs(fd, &system) ||
	    system.f_type != TMPFS_MAGIC)
		return NULL;
	ring = mmap(NULL, sizeof(struct ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return NULL;
	madvise(ring, sizeof(struct ring), MADV_DONTFORK);
	return ring;
}

struct ring *ring_create(int *fd)
{
	struct ring *ring = NULL;

	*fd = memfd_create("dpverbs-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return NULL;
	if (!ftruncate(*fd, sizeof(*ring)) && !fcntl(*fd, F_ADD_SEALS, SEALS))
		ring = ring_map(*fd);
	/* The receiver may go to sleep before it knows of the ring. */
	if (ring)
		ring->wants_wake = true;
	else
		close(*fd);
	return ring;
}

void ring_unmap(struct ring *ring)
{
	if (ring)
		munmap(ring, sizeof(*ring));
}

#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
void ring_copy_ahead(struct cell *cell, const struct frame *frame, const struct cell *next)
{
	const uint8_t *from = frame->data;
	size_t length = frame->len, done = RING_LINE - offsetof(struct cell, bytes);

	memcpy(cell->bytes, from, done);
	for (; done + RING_LINE <= length; done += RING_LINE) {
		__builtin_prefetch(next->bytes + done, 1);
		memcpy(cell->bytes + done, from + done, RING_LINE);
	}
	memcpy(cell->bytes + done, from + done, length - done);
}
