/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/capture.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

#include "link/capture_file.h"
#include "util/error.h"

#define FLUSH_INTERVAL (100 * MSEC)

struct tap {
	struct link_ops ops; /* The link's, while it is attached. */
	const struct link_ops *own_ops;
	struct link *link;
	struct capture_file *file;
	uint64_t flush_at;
};

struct capture {
	unsigned int count;
	struct tap taps[];
};

static struct tap *tap_of(const struct link *link)
{
	return (struct tap *)link->ops;
}

/* Such a frame was written when it was sent. */
static bool has_looped(const struct link_info *info, const struct frame *frame)
{
	return info->loops_back && !frame->from_sibling && frame->len >= ETHER_LEN &&
	       !memcmp(frame->data + MAC_LEN, info->mac, MAC_LEN);
}

static unsigned int tap_receive(struct link *link, struct frame *frames, unsigned int max)
{
	struct capture_file *file = tap_of(link)->file;
	unsigned int count = tap_of(link)->own_ops->receive(link, frames, max);
	uint64_t stamp;

	if (!count)
		return 0;
	stamp = capture_file_begin(file);
	for (const struct frame *frame = frames; frame < frames + count; frame++)
		if (frame->len && !has_looped(&link->info, frame))
			file->end = pcapng_put_frame(file->end, frame, PCAPNG_INBOUND, stamp);
	capture_file_end(file);
	return count;
}

/* A frame cannot be read once it is sent: so copy them all first, and keep those that went. */
static unsigned int tap_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct capture_file *file = tap_of(link)->file;
	uint64_t stamp = capture_file_begin(file);
	uint8_t *ends[LINK_BURST + 1] = { file->end };
	unsigned int sent;

	for (unsigned int i = 0; i < count; i++)
		ends[i + 1] = pcapng_put_frame(ends[i], &frames[i], PCAPNG_OUTBOUND, stamp);
	sent = tap_of(link)->own_ops->send(link, frames, count);
	file->end = ends[sent];
	capture_file_end(file);
	return sent;
}

static uint64_t tap_maintain(struct link *link, uint64_t now)
{
	struct tap *tap = tap_of(link);

	if (now >= tap->flush_at) {
		capture_file_flush(tap->file);
		tap->flush_at = now + FLUSH_INTERVAL;
	}
	return RTE_MIN(tap->own_ops->maintain(link, now), tap->flush_at);
}

struct capture *capture_open(const char *path, int fd, struct link *const *links,
			     unsigned int count)
{
	struct capture_file *file = capture_file_open(path, fd, &links[0]->info);
	struct capture *capture;

	if (!file)
		return NULL;
	capture = malloc(sizeof(*capture) + count * sizeof(struct tap));
	if (!capture) {
		capture_file_close(file);
		return fail_null(ENOMEM, "no memory to capture the port %s", links[0]->info.name);
	}
	capture->count = count;
	for (unsigned int i = 0; i < count; i++)
		capture->taps[i] = (struct tap){ .link = links[i], .file = file };
	return capture;
}

void capture_attach(struct capture *capture)
{
	for (struct tap *tap = capture->taps; tap < capture->taps + capture->count; tap++) {
		tap->own_ops = tap->link->ops;
		tap->ops = *tap->own_ops;
		tap->ops.receive = tap_receive;
		tap->ops.send = tap_send;
		tap->ops.maintain = tap_maintain;
		tap->link->ops = &tap->ops;
	}
}

void capture_detach(struct capture *capture)
{
	for (struct tap *tap = capture->taps; tap < capture->taps + capture->count; tap++)
		tap->link->ops = tap->own_ops;
}

int capture_close(struct capture *capture)
{
	struct capture_file *file = capture->taps->file;

	free(capture);
	return capture_file_close(file);
}
