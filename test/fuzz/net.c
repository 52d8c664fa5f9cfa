/* SPDX-License-Identifier: BSD-3-Clause */
/* The Ethernet protocol: a controller and its hosts, with the script rewriting what they say. */
#include <dpverbs/net.h>

#include "pumps.h"
#include "rig.h"

enum { HOSTS = 3, LONGEST = DPV_NET_MAX_FRAME(DPV_NET_MAX_MTU) };

static struct {
	struct dpv_net_controller *controller;
	struct dpv_net *hosts[HOSTS];
} net;

static void take_frames(struct dpv_net *host, void *context, const struct iovec *frames,
			uint32_t count)
{
	static uint8_t copy[LONGEST];

	(void)host;
	(void)context;
	for (const struct iovec *frame = frames; frame < frames + count; frame++) {
		EXPECT(frame->iov_len >= DPV_NET_MIN_FRAME && frame->iov_len <= LONGEST,
		       "a host was given a frame of %zu bytes", frame->iov_len);
		memcpy(copy, frame->iov_base, frame->iov_len);
	}
}

static void watch(struct dpv_net *host, void *context, const struct dpv_net_info *info)
{
	(void)host;
	(void)context;
	EXPECT(!info->connected || (info->mtu >= DPV_NET_MIN_MTU && info->mtu <= DPV_NET_MAX_MTU),
	       "a host has taken an MTU of %u", info->mtu);
}

static void toggle_controller(void)
{
	static const uint32_t mtus[] = { 0, DPV_NET_MIN_MTU, DPV_NET_MAX_MTU };
	struct dpv_net_controller_attr attr = { .address.port = DPV_NET_PORT,
						.max_hosts = HOSTS - 1,
						.notice = take_notice };

	if (net.controller) {
		MUST(!dpv_net_controller_close(net.controller));
		net.controller = NULL;
		return;
	}
	attr.mtu = PICK(mtus);
	attr.allow = rarely() ? "192.0.2.2" : NULL;
	net.controller = dpv_net_serve(rig_device, &attr);
	MUST(net.controller);
}

static void toggle_host(struct dpv_net **host)
{
	const struct dpv_cm_addr controller = { .gid = subnet_gid(0, 1), .port = DPV_NET_PORT };
	struct dpv_net_attr attr = { .mac = { 0x02, [5] = host - net.hosts },
				     .flags = rarely() ? 0 : DPV_NET_NO_WAIT,
				     .receive = take_frames,
				     .changed = watch,
				     .notice = take_notice };

	MUST(!*host || !dpv_net_close(*host));
	*host = *host ? NULL : dpv_net_open(rig_device, &controller, &attr);
}

static void pick_mac(uint8_t mac[MAC_LEN])
{
	static const uint8_t first_bytes[] = { 0x02, 0x03 };

	memset(mac, rarely() ? 0xff : 0, MAC_LEN);
	mac[0] |= PICK(first_bytes);
	mac[5] |= pick(HOSTS + 1);
}

/* The payload is the script's, since a changed immediate value makes it a control message. */
static void send_frames(void)
{
	static uint8_t bytes[LONGEST];
	uint32_t index = pick(HOSTS), count = rarely() ? 1 + pick(600) : 1;
	struct iovec frame = { bytes, count > 1 ? DPV_NET_MIN_FRAME : pick_length(LONGEST) };

	memset(bytes, 0, FRAME_HEAD);
	pick_mac(bytes);
	bytes[MAC_LEN] = 0x02;
	bytes[2 * MAC_LEN - 1] = index;
	if (rarely())
		take_bytes(bytes, 2 * MAC_LEN);
	while (count-- && dpv_net_send(net.hosts[index], &frame, 1) > 0)
		;
}

static void configure(void)
{
	struct dpv_net *host = PICK(net.hosts);
	struct dpv_net_filter filter = { .flags = pick(4) };
	struct dpv_net_controller_info info;

	filter.group_count = pick(3);
	for (uint32_t i = 0; i <= filter.group_count; i++)
		pick_mac(filter.groups[i]);
	if (dpv_net_set_filter(host, &filter))
		dpv_net_set_mac(host, filter.groups[0]);
	dpv_net_controller_query(net.controller, &info);
}

static void come_or_go(void)
{
	if (rarely())
		toggle_controller();
	else
		toggle_host(&PICK(net.hosts));
}

void fuzz_net(void)
{
	static action *const actions[] = { send_frames, rig_corrupt_message, configure,
					   send_frames, rig_corrupt_message, come_or_go };
	static const struct role role = { actions, RTE_DIM(actions), pumps_turn };

	rig_open(nic_open(false), &role);
	toggle_controller();
	toggle_host(&net.hosts[0]);
	toggle_host(&net.hosts[1]);
	rig_flow(pick(4) < 3 ? LINK_BURST : 0);
	rig_play();
	for (uint32_t i = 0; i < HOSTS; i++)
		if (net.hosts[i])
			toggle_host(&net.hosts[i]);
	if (net.controller)
		toggle_controller();
	rig_close();
}
