/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames to a pcapng file. Only whole blocks are written, so the file is readable at any time. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "link/pcapng.h"
#include "link/wrapper.h"
#include "link/wrappers.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/log.h"

#define FLUSH_INTERVAL (100 * MSEC)

enum { BURST_BYTES = LINK_BURST * PCAPNG_MAX_BLOCK };

struct capture {
	struct wrapper wrapper;
	int fd;
	int error; /* Of the first write that failed. None is tried after it. */
	uint64_t flush_at;
	uint8_t *end;
	uint8_t buffer[2 * BURST_BYTES];
	char path[];
};

static struct capture *capture_of(struct link *link)
{
	return (struct capture *)link;
}

static int write_all(int fd, const uint8_t *bytes, const uint8_t *end)
{
	while (bytes < end) {
		ssize_t written = write(fd, bytes, end - bytes);

		if (written >= 0)
			bytes += written;
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

/* A pipe with no reader, or a limit on file size, must not kill the application. */
static int write_without_signals(int fd, const uint8_t *bytes, const uint8_t *end)
{
	sigset_t fatal, saved;
	int error;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &saved);
	error = write_all(fd, bytes, end);
	if (error == EPIPE || error == EFBIG)
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return error;
}

static void flush(struct capture *capture)
{
	if (capture->end > capture->buffer && !capture->error) {
		capture->error = write_without_signals(capture->fd, capture->buffer, capture->end);
		if (capture->error)
			log_line(LEVEL_ERROR, "the capture stops here: cannot write %s: %s",
				 capture->path, strerror(capture->error));
	}
	capture->end = capture->buffer;
}

/* Make room for a burst, and return its time stamp. */
static uint64_t begin_burst(struct capture *capture)
{
	struct timespec now;

	if (capture->end - capture->buffer > BURST_BYTES)
		flush(capture);
	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

/* Such a frame was written when it was sent. */
static bool has_looped(const struct capture *capture, const struct frame *frame)
{
	return capture->wrapper.link.info.loops_back && frame->len >= ETHER_LEN &&
	       wrapper_owns_mac(&capture->wrapper, frame->data + MAC_LEN);
}

static unsigned int capture_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct capture *capture = capture_of(link);
	unsigned int count = link_receive(capture->wrapper.inner, frames, max);
	uint64_t stamp = count ? begin_burst(capture) : 0;

	for (const struct frame *frame = frames; frame < frames + count; frame++)
		if (frame->len && !has_looped(capture, frame))
			capture->end = pcapng_put_frame(capture->end, frame, PCAPNG_INBOUND, stamp);
	return count;
}

/* A frame cannot be read once it is sent: so copy them all first, and keep those that went. */
static unsigned int capture_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct capture *capture = capture_of(link);
	uint64_t stamp = begin_burst(capture);
	uint8_t *ends[LINK_BURST + 1] = { capture->end };
	unsigned int sent;

	for (unsigned int i = 0; i < count; i++)
		ends[i + 1] = pcapng_put_frame(ends[i], &frames[i], PCAPNG_OUTBOUND, stamp);
	sent = link_send(capture->wrapper.inner, frames, count);
	capture->end = ends[sent];
	return sent;
}

static uint64_t capture_maintain(struct link *link, uint64_t now)
{
	struct capture *capture = capture_of(link);

	if (now >= capture->flush_at) {
		flush(capture);
		capture->flush_at = now + FLUSH_INTERVAL;
	}
	return wrapper_maintain(&capture->wrapper, now, capture->flush_at);
}

static int capture_close(struct link *link)
{
	struct capture *capture = capture_of(link);
	int result = link_close(capture->wrapper.inner);

	flush(capture);
	if (close(capture->fd) && !capture->error)
		capture->error = errno;
	if (capture->error)
		result = fail(EIO, "the capture file %s is incomplete: %s", capture->path,
			      strerror(capture->error));
	free(capture);
	return result;
}

static const struct link_ops capture_ops = {
	.receive = capture_receive,
	.reserve = wrapper_reserve,
	.send = capture_send,
	.release = wrapper_release,
	.maintain = capture_maintain,
	.is_up = wrapper_is_up,
	.close = capture_close,
};

struct link *link_add_capture(struct link *inner, const char *path)
{
	size_t path_size = strlen(path) + 1;
	struct capture *capture = wrapper_new(sizeof(*capture) + path_size, &capture_ops, inner);

	if (!capture)
		return NULL;
	capture->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (capture->fd < 0) {
		error_set(errno, "cannot create the capture file %s: %s", path, strerror(errno));
		free(capture);
		return NULL;
	}
	memcpy(capture->path, path, path_size);
	capture->end = pcapng_put_header(capture->buffer, &inner->info);
	flush(capture);
	return &capture->wrapper.link;
}
