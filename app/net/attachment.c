/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's callbacks write to the tap, and a thread of our own reads from it. */
#include "net/attachment.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/clock.h"
#include "cli/failure.h"
#include "cli/json.h"
#include "cli/util.h"
#include "net/roles.h"

enum {
	BATCH = 32,
	/* More than any frame that may go, so that one which read() has cut is refused. */
	BUFFER_SIZE = DPV_NET_MAX_FRAME(DPV_NET_MAX_MTU) + 6,
	/* How old our copy of the tap's settings may be: ever, and when a multicast leaves. */
	STALE_MS = 100,
	FRESH_MS = 2,
};

static void write_frames(struct dpv_net *net, void *context, const struct iovec *frames,
			 uint32_t count)
{
	const struct attachment *attachment = context;

	(void)net;
	/* An interface that is down takes none, and counts them itself. */
	for (uint32_t i = 0; i < count; i++)
		if (write(attachment->tap, frames[i].iov_base, frames[i].iov_len) < 0)
			continue;
}

static void print_state(const struct attachment *attachment, const struct dpv_net_info *info)
{
	char address[DPV_CM_ADDR_STRLEN], mac[MAC_STRLEN];

	dpv_cm_format_addr(&attachment->controller, address);
	format_mac(info->mac, mac);
	flockfile(stdout);
	if (attachment->json) {
		json_open(NULL, '{');
		json_string("tap", attachment->name);
		json_string("controller", address);
		json_bool("carrier", info->carrier);
		json_string("mac", mac);
		json_integer("mtu", info->mtu);
		json_close('}');
	} else {
		printf("%s: %s, controller %s, MAC %s, MTU %u\n", attachment->name,
		       info->carrier ? "carrier" : "no carrier", address, mac, info->mtu);
	}
	fflush(stdout);
	funlockfile(stdout);
}

static void follow_controller(struct dpv_net *net, void *context, const struct dpv_net_info *info)
{
	struct attachment *attachment = context;

	(void)net;
	/* Only when it changes, so that a user's lower MTU outlasts a reconnection. */
	if (info->mtu != attachment->mtu && tap_set_mtu(attachment->tap, info->mtu))
		fprintf(stderr, "dpv: cannot give %s the controller's MTU of %u: %m\n",
			attachment->name, info->mtu);
	attachment->mtu = info->mtu;
	tap_set_carrier(attachment->tap, info->carrier);
	print_state(attachment, info);
}

static void follow_kernel(struct attachment *attachment, uint64_t unless_within_ms)
{
	struct tap_settings settings;
	uint64_t now = clock_ns() / MILLISECOND;

	if (now - attachment->settings_read_at < unless_within_ms)
		return;
	attachment->settings_read_at = now;
	if (tap_read_settings(attachment->tap, &settings)) {
		attachment->is_lost = true;
		return;
	}
	dpv_net_set_mac(attachment->net, settings.mac);
	dpv_net_set_filter(attachment->net, &settings.filter);
}

static uint32_t read_frames(struct attachment *attachment, struct iovec frames[BATCH])
{
	uint32_t count = 0;

	for (; count < BATCH; count++) {
		uint8_t *buffer = attachment->buffers + (size_t)count * BUFFER_SIZE;
		ssize_t length = read(attachment->tap, buffer, BUFFER_SIZE);

		if (length < 0 && errno == EBADFD)
			attachment->is_lost = true;
		if (length <= 0)
			break;
		frames[count] = (struct iovec){ buffer, length };
		/* It may be the first sign of a new MAC or group, whose answers must get in. */
		if (buffer[0] & 1)
			follow_kernel(attachment, FRESH_MS);
	}
	return count;
}

static void warn_of_length(struct attachment *attachment)
{
	if (!attachment->has_warned)
		fprintf(stderr, "dpv: %s loses what is too long for its controller: %s\n",
			attachment->name, dpv_last_error());
	attachment->has_warned = true;
}

/* While we wait for room, frames queue in the kernel. */
static void send_frames(struct attachment *attachment, const struct iovec *frames, uint32_t count)
{
	for (uint32_t done = 0; done < count && !attachment->stopping;) {
		int taken = dpv_net_send(attachment->net, frames + done, count - done);

		if (taken == -EMSGSIZE)
			warn_of_length(attachment);
		if (!taken)
			dpv_net_wait_for_room(attachment->net, STALE_MS);
		done += taken < 0 ? 1 : taken;
	}
}

static void *run_reader(void *context)
{
	struct attachment *attachment = context;
	struct pollfd readable = { .fd = attachment->tap, .events = POLLIN };
	struct iovec frames[BATCH];

	while (!attachment->stopping && !attachment->is_lost) {
		uint32_t count = read_frames(attachment, frames);

		if (count)
			send_frames(attachment, frames, count);
		else
			poll(&readable, 1, STALE_MS);
		follow_kernel(attachment, STALE_MS);
	}
	return NULL;
}

static int attach(struct attachment *attachment, struct dpv_device *device, bool retries)
{
	struct dpv_net_attr attr = { .flags = retries ? DPV_NET_NO_WAIT : 0,
				     .receive = write_frames,
				     .changed = follow_controller,
				     .notice = service_print_notice,
				     .context = attachment };
	struct tap_settings settings;

	if (tap_read_settings(attachment->tap, &settings))
		return fail_errno("read the tap's MAC");
	memcpy(attr.mac, settings.mac, sizeof(attr.mac));
	attachment->net = dpv_net_open(device, &attachment->controller, &attr);
	return attachment->net ? 0 : fail("%s", dpv_last_error());
}

static int start_reader(struct attachment *attachment)
{
	attachment->buffers = calloc(BATCH, BUFFER_SIZE);
	if (!attachment->buffers)
		return fail_errno("allocate buffers");
	errno = pthread_create(&attachment->reader, NULL, run_reader, attachment);
	if (errno)
		return fail_errno("start a thread");
	pthread_setname_np(attachment->reader, "dpv-net-tap");
	return 0;
}

static void release(struct attachment *attachment)
{
	if (attachment->net)
		dpv_net_close(attachment->net);
	free(attachment->buffers);
	close(attachment->tap);
}

int attachment_start(struct attachment *attachment, struct dpv_device *device, bool retries)
{
	attachment->tap = tap_open(attachment->name, attachment->has_mac ? attachment->mac : NULL);
	if (attachment->tap < 0)
		return -1;
	if (!attach(attachment, device, retries) && !start_reader(attachment))
		return 0;
	release(attachment);
	return -1;
}

int attachment_check(const struct attachment *attachment)
{
	return attachment->is_lost ? fail("the interface %s has been deleted", attachment->name)
				   : 0;
}

static void print_totals(const struct attachment *attachment, const struct dpv_net_info *info)
{
	if (!attachment->json) {
		printf("%s: %" PRIu64 " frames sent, %" PRIu64 " unsent, %" PRIu64
		       " received, %" PRIu64 " missed, %" PRIu64 " malformed; %" PRIu64
		       " reconnects\n",
		       attachment->name, info->sent, info->unsent, info->received, info->missed,
		       info->malformed, info->reconnects);
		return;
	}
	json_open(NULL, '{');
	json_string("tap", attachment->name);
	json_integer("sent", info->sent);
	json_integer("unsent", info->unsent);
	json_integer("received", info->received);
	json_integer("missed", info->missed);
	json_integer("malformed", info->malformed);
	json_integer("reconnects", info->reconnects);
	json_close('}');
}

void attachment_stop(struct attachment *attachment)
{
	struct dpv_net_info info;

	attachment->stopping = true;
	pthread_join(attachment->reader, NULL);
	dpv_net_query(attachment->net, &info);
	release(attachment);
	flockfile(stdout);
	print_totals(attachment, &info);
	funlockfile(stdout);
}
