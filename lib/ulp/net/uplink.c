/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The uplink: a raw QP on a promiscuous device, with a pump of its own. That pump takes the
 * controller's lock inside its own, and the controller never takes the uplink's.
 */
#include <stdlib.h>

#include "net/controller.h"

/* Nothing holds a wire back while our thread is off its CPU, so it gets more than a host. */
enum { UPLINK_SENDS = 1024, UPLINK_RECEIVES = 2048, MAX_COUNTERS = 128 };

static struct uplink *uplink_of(struct pump *pump)
{
	return CONTAINER_OF(pump, struct uplink, pump);
}

/* Until the flush that follows, so that a batch takes the lock once. */
static struct dpv_net_controller *hold_switch(struct uplink *uplink)
{
	if (!uplink->holds_switch)
		pump_lock(&uplink->controller->pump);
	uplink->holds_switch = true;
	return uplink->controller;
}

static void uplink_flush(struct pump *pump)
{
	struct uplink *uplink = uplink_of(pump);

	if (!uplink->holds_switch)
		return;
	uplink->holds_switch = false;
	uplink->lane.released = uplink->lane.taken;
	pump_leave(&uplink->controller->pump);
}

static void uplink_complete(struct pump *pump, const struct dpv_wc *wc)
{
	struct uplink *uplink = uplink_of(pump);
	struct dpv_net_controller *controller = hold_switch(uplink);

	if (wc->status) {
		uplink->lane.is_broken = true;
	} else if (wc->opcode & DPV_WC_RECV) {
		controller->info.from_uplink++;
		switch_forward(controller, NULL, lane_take(&uplink->lane), wc->byte_len);
	} else {
		lane_note_sent(&uplink->lane, wc);
	}
}

static void uplink_tick(struct pump *pump, uint64_t now)
{
	struct uplink *uplink = uplink_of(pump);
	struct dpv_port_attr port;
	bool is_up = !dpv_query_port(pump->device, &port) && port.state == DPV_PORT_ACTIVE;
	struct dpv_net_controller *controller = hold_switch(uplink);

	(void)now;
	controller_set_link(controller, is_up && !uplink->lane.is_broken);
}

/* It has no ids, and so no CM events. */
static const struct pump_ops uplink_ops = {
	.complete = uplink_complete,
	.flush = uplink_flush,
	.tick = uplink_tick,
};

static int start_qp(struct uplink *uplink)
{
	const struct dpv_qp_init_attr attr = { .send_cq = uplink->pump.send_cq,
					       .recv_cq = uplink->pump.recv_cq,
					       .cap = lane_cap(&uplink->lane),
					       .qp_type = DPV_QPT_RAW_ETHERTYPE };
	struct dpv_qp *qp = dpv_create_qp(uplink->pump.pd, &attr);

	uplink->lane.qp = qp;
	if (!qp || dpv_connect_qp(qp, NULL, NULL, 0))
		return -errno;
	return lane_start(&uplink->lane, qp);
}

int uplink_create(struct dpv_net_controller *controller, struct dpv_device *device)
{
	const struct pump_config config = { .ops = &uplink_ops,
					    .thread_name = "dpv-net-uplink",
					    .sends = UPLINK_SENDS,
					    .receives = UPLINK_RECEIVES };
	const struct lane_shape shape = { .sends = UPLINK_SENDS,
					  .receives = UPLINK_RECEIVES,
					  .longest = DPV_NET_MAX_FRAME(controller->info.mtu),
					  .is_raw = true };
	struct dpv_device_attr attr;
	struct uplink *uplink;

	if (dpv_query_device(device, &attr))
		return -errno;
	if (!(attr.flags & DPV_DEVICE_PROMISCUOUS))
		return fail(EINVAL, "the uplink must be a device with DPV_DEVICE_PROMISCUOUS");
	uplink = calloc(1, sizeof(*uplink));
	if (!uplink)
		return fail(ENOMEM, "there is no memory for an uplink");
	controller->uplink = uplink;
	uplink->controller = controller;
	if (pump_init(&uplink->pump, device, &config) ||
	    lane_init(&uplink->lane, uplink->pump.pd, &shape))
		return -errno;
	return start_qp(uplink);
}

void uplink_destroy(struct uplink *uplink)
{
	lane_stop(&uplink->lane);
	lane_fini(&uplink->lane);
	pump_fini(&uplink->pump);
	free(uplink);
}

void uplink_add_losses(const struct uplink *uplink, struct dpv_net_controller_info *info)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_counters(uplink->pump.device, counters, MAX_COUNTERS);

	for (int i = 0; i < count && i < MAX_COUNTERS; i++) {
		const char *name = counters[i].name;

		if (!strcmp(name, "rx_no_receive") || !strcmp(name, "rx_missed") ||
		    !strcmp(name, "tx_link_stalled"))
			info->missed += counters[i].value;
		else if (!strcmp(name, "rx_malformed") || !strcmp(name, "rx_refused"))
			info->malformed += counters[i].value;
	}
}
