/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's public calls. */
#include "net/host.h"

#include <stdlib.h>
#include <time.h>

static const struct pump_ops host_ops = {
	.complete = host_complete,
	.flush = host_flush,
	.deliver = host_deliver,
	.cm_event = host_cm_event,
	.tick = host_tick,
};

static int check_mac(uint64_t mac)
{
	if (!mac_suits_a_host(mac))
		return fail(EINVAL, "%s cannot be a host's MAC, which is unicast and not zero",
			    MAC_TEXT(mac));
	return 0;
}

static int check_attr(const struct dpv_net_attr *attr)
{
	uint64_t mac = mac_load(attr->mac);

	if (check_reserved(attr) || check_zero(&attr->reserved0, sizeof(attr->reserved0)) ||
	    check_zero(&attr->reserved1, sizeof(attr->reserved1)))
		return -EINVAL;
	if (attr->flags & ~DPV_NET_NO_WAIT)
		return fail(EINVAL, "the flags %#x are unknown", attr->flags & ~DPV_NET_NO_WAIT);
	return mac ? check_mac(mac) : 0;
}

static uint64_t random_mac(void)
{
	return (random_id() & MAC_BROADCAST & ~(uint64_t)MAC_GROUP) | MAC_LOCAL;
}

/* It keeps errno and the sentence. */
static void destroy(struct dpv_net *net)
{
	int saved_errno = errno;

	pump_stop(&net->pump);
	pump_lock(&net->pump);
	if (net->peer.id)
		peer_close(&net->peer, &net->pump);
	pump_unlock(&net->pump);
	lane_fini(&net->peer.lane);
	pump_fini(&net->pump);
	pthread_cond_destroy(&net->progressed);
	free(net);
	errno = saved_errno;
}

static int start(struct dpv_net *net, struct dpv_device *device)
{
	const struct pump_config config = { .ops = &host_ops,
					    .thread_name = "dpv-net-host",
					    .sends = PEER_SENDS,
					    .receives = PEER_RECEIVES,
					    .notice = net->attr.notice,
					    .context = net->attr.context };
	int error = pump_init(&net->pump, device, &config);

	/* Receives are posted before the controller tells its MTU, so they suit any. */
	if (!error)
		error = peer_init(&net->peer, &net->pump, DPV_NET_MAX_MTU, 0, &net->info.malformed);
	return error ? error : pump_start(&net->pump);
}

static int await_attachment(struct dpv_net *net)
{
	char address[DPV_CM_ADDR_STRLEN];
	int error;

	pump_lock(&net->pump);
	while (net->is_opening)
		pthread_cond_wait(&net->progressed, &net->pump.lock);
	error = net->open_error;
	if (error)
		dpv_set_error(error, "cannot attach to the controller at %s: %s",
			      dpv_cm_format_addr(&net->controller, address), net->peer.cause);
	pump_unlock(&net->pump);
	return -error;
}

struct dpv_net *dpv_net_open(struct dpv_device *device, const struct dpv_cm_addr *controller,
			     const struct dpv_net_attr *attr)
{
	static const struct dpv_net_attr defaults;
	struct dpv_net *net;

	attr = attr ? attr : &defaults;
	if (MISSING(device) || MISSING(controller) || check_attr(attr))
		return NULL;
	if (pump_would_deadlock(__func__))
		return NULL;
	net = calloc(1, sizeof(*net));
	if (!net)
		return fail_null(ENOMEM, "there is no memory for a host");
	net->attr = *attr;
	net->controller = *controller;
	net->id = random_id();
	net->mac = mac_load(attr->mac) ? mac_load(attr->mac) : random_mac();
	net->is_opening = !(attr->flags & DPV_NET_NO_WAIT);
	pthread_cond_init(&net->progressed, NULL);
	if (!start(net, device) && !await_attachment(net))
		return net;
	destroy(net);
	return NULL;
}

int dpv_net_close(struct dpv_net *net)
{
	if (MISSING(net))
		return -EINVAL;
	if (pump_is_inherited(&net->pump))
		return 0;
	if (pump_would_deadlock(__func__))
		return -EDEADLK;
	destroy(net);
	return 0;
}

int dpv_net_query(struct dpv_net *net, struct dpv_net_info *info)
{
	if (MISSING(net) || MISSING(info) || pump_is_inherited(&net->pump))
		return -errno;
	pump_lock(&net->pump);
	*info = host_describe(net);
	pump_unlock(&net->pump);
	return 0;
}

static int refuse_frame(struct dpv_net *net, const struct iovec *frame)
{
	net->info.unsent++;
	if (!peer_is_up(&net->peer))
		return fail(ENOTCONN, "the host is not connected to its controller");
	return fail(EMSGSIZE, "the frame has %zu bytes, and an MTU of %u allows %d to %u",
		    frame->iov_len, net->info.mtu, DPV_NET_MIN_FRAME,
		    DPV_NET_MAX_FRAME(net->info.mtu));
}

/*
 * A sender that never waits must not depend on the callback thread, which may have no CPU or may be
 * the sender. We hold the pump's locks in the wrong order, and so only try.
 */
static void reap_sends(struct dpv_net *net)
{
	struct dpv_wc wcs[LANE_GROUP];
	int count;

	if (pthread_mutex_trylock(&net->pump.polling))
		return;
	count = dpv_poll_cq(net->pump.send_cq, LANE_GROUP, wcs);
	pthread_mutex_unlock(&net->pump.polling);
	for (int i = 0; i < count; i++)
		host_complete(&net->pump, &wcs[i]);
}

static int put_frames(struct dpv_net *net, const struct iovec *frames, uint32_t count)
{
	struct peer *peer = &net->peer;
	uint32_t done = 0;

	if (peer_is_up(peer) && lane_room(&peer->lane) < (uint64_t)count + CONTROL_SLOTS)
		reap_sends(net);
	if (!peer_is_up(peer) || !frame_fits(frames->iov_len, net->info.mtu))
		return refuse_frame(net, frames);
	for (; done < count && peer_takes_a_frame(peer); done++) {
		if (!frame_fits(frames[done].iov_len, net->info.mtu))
			break;
		peer_put(peer, MESSAGE_FRAME, frames[done].iov_base, frames[done].iov_len);
	}
	net->info.sent += done;
	return (int)done;
}

int dpv_net_send(struct dpv_net *net, const struct iovec *frames, uint32_t count)
{
	int result;

	if (MISSING(net) || MISSING(frames) || pump_is_inherited(&net->pump))
		return -errno;
	pump_lock(&net->pump);
	result = count ? put_frames(net, frames, count) : 0;
	pump_leave(&net->pump);
	return result;
}

int dpv_net_wait_for_room(struct dpv_net *net, int timeout_ms)
{
	uint64_t end = time_now() + (timeout_ms < 0 ? INT32_MAX * SEC : timeout_ms * MSEC);
	const struct timespec deadline = { (time_t)(end / SEC), (long)(end % SEC) };
	bool is_full, is_late = false;

	if (MISSING(net) || pump_is_inherited(&net->pump))
		return -errno;
	if (pump_would_deadlock(__func__))
		return -EDEADLK;
	pump_lock(&net->pump);
	while ((is_full = peer_is_up(&net->peer) && !peer_takes_a_frame(&net->peer)) && !is_late)
		is_late = pthread_cond_clockwait(&net->progressed, &net->pump.lock, CLOCK_MONOTONIC,
						 &deadline);
	pump_unlock(&net->pump);
	return is_full ? fail(EAGAIN, "the send ring is still full") : 0;
}

/* Before the controller's version, nothing is due yet: its arrival makes all settings so. */
static void tell_controller(struct dpv_net *net, enum message_kind kind)
{
	if (net->peer.id && net->peer.has_version)
		peer_owe(&net->peer, kind);
}

int dpv_net_set_mac(struct dpv_net *net, const uint8_t mac[6])
{
	if (MISSING(net) || MISSING(mac) || pump_is_inherited(&net->pump) ||
	    check_mac(mac_load(mac)))
		return -errno;
	pump_lock(&net->pump);
	if (net->mac != mac_load(mac))
		tell_controller(net, MESSAGE_ADDRESS);
	net->mac = mac_load(mac);
	pump_leave(&net->pump);
	return 0;
}

static int encode_filter(const struct dpv_net_filter *filter, struct filter_message *message)
{
	if (filter->flags & ~FILTER_FLAGS)
		return fail(EINVAL, "the filter flags %#x are unknown",
			    filter->flags & ~FILTER_FLAGS);
	if (filter->group_count > DPV_NET_MAX_GROUPS)
		return fail(EINVAL, "a filter has at most %d groups: use DPV_NET_ALL_MULTICAST",
			    DPV_NET_MAX_GROUPS);
	*message = (struct filter_message){ .flags = htobe16(filter->flags),
					    .group_count = htobe16(filter->group_count) };
	for (uint32_t i = 0; i < filter->group_count; i++) {
		uint64_t group = mac_load(filter->groups[i]);

		if (!(group & MAC_GROUP))
			return fail(EINVAL, "%s is not a multicast MAC", MAC_TEXT(group));
		mac_store(message->groups[i], group);
	}
	return 0;
}

int dpv_net_set_filter(struct dpv_net *net, const struct dpv_net_filter *filter)
{
	struct filter_message message;

	if (MISSING(net) || MISSING(filter) || pump_is_inherited(&net->pump) ||
	    check_reserved(filter) || encode_filter(filter, &message))
		return -errno;
	pump_lock(&net->pump);
	if (memcmp(&net->filter, &message, sizeof(message)) != 0)
		tell_controller(net, MESSAGE_FILTER);
	net->filter = message;
	pump_leave(&net->pump);
	return 0;
}
