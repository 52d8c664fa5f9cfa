/* SPDX-License-Identifier: BSD-3-Clause */
/* A controller's keeper: it admits hosts, watches them, and lets them go. */
#include <stdlib.h>

#include "net/controller.h"

void port_destroy(struct port *port)
{
	struct dpv_net_controller *controller = port->controller;

	switch_set_mac(port, 0);
	switch_set_filter_flags(port, 0);
	peer_close(&port->peer, &controller->pump);
	controller->info.missed += peer_frames_held(&port->peer);
	/* This empties the list of touched ports, the last to point at this one. */
	controller_flush(&controller->pump);
	controller->ports[port->peer.lane.shape.tag] = NULL;
	lane_fini(&port->peer.lane);
	free(port);
}

static void dismiss(struct port *port)
{
	char gid[DPV_GID_STRLEN];

	dpv_format_gid(&port->address.gid, gid);
	if (port->mac)
		pump_notice(&port->controller->pump, "the host %s at %s is gone: %s",
			    MAC_TEXT(port->mac), gid, port->peer.cause);
	else if (port->peer.error != ECONNRESET)
		pump_notice(&port->controller->pump, "dropped a host at %s: %s", gid,
			    port->peer.cause);
	port_destroy(port);
}

/* A host may find its connection dead before we do. */
static void dismiss_former_self(struct dpv_net_controller *controller, const union dpv_gid *gid,
				uint64_t host_id)
{
	FOR_EACH_PORT(port, controller) {
		if (port->host_id != host_id ||
		    memcmp(port->address.gid.raw, gid->raw, sizeof(gid->raw)) != 0)
			continue;
		peer_fail(&port->peer, ECONNRESET, "it is connecting again");
		dismiss(port);
	}
}

/* Without the greeting, the host would take us for some other listener. */
static void reject(struct dpv_net_controller *controller, struct dpv_cm_id *id,
		   enum refusal refusal)
{
	const struct greeting greeting = greeting_make(refusal, 0);

	controller->info.refused++;
	dpv_cm_reject(id, &greeting, sizeof(greeting));
}

static void refuse(struct dpv_net_controller *controller, struct dpv_cm_id *id,
		   const union dpv_gid *gid, enum refusal refusal)
{
	static const char *const reasons[] = {
		[REFUSED_VERSION] = "it speaks another protocol or version",
		[REFUSED_ADDRESS] = "its address is not allowed",
		[REFUSED_FULL] = "there is no place for another",
	};
	char text[DPV_GID_STRLEN];

	if (refusal != controller->refused_for ||
	    memcmp(gid->raw, controller->refused_gid.raw, sizeof(gid->raw)) != 0)
		pump_notice(&controller->pump, "refused a host at %s: %s",
			    dpv_format_gid(gid, text),
			    refusal == REFUSED_RESOURCES ? dpv_last_error() : reasons[refusal]);
	controller->refused_for = refusal;
	controller->refused_gid = *gid;
	reject(controller, id, refusal);
	dpv_cm_destroy_id(id);
}

static struct port *create_port(struct dpv_net_controller *controller, uint32_t slot)
{
	struct port *port = calloc(1, sizeof(*port));

	if (!port)
		return fail_null(ENOMEM, "there is no memory for another host");
	if (peer_init(&port->peer, &controller->pump, controller->info.mtu, slot,
		      &controller->info.malformed)) {
		free(port);
		return NULL;
	}
	port->controller = controller;
	controller->ports[slot] = port;
	return port;
}

static void accept_host(struct port *port, struct dpv_cm_id *id)
{
	const struct greeting greeting = greeting_make(0, 0);
	const struct dpv_cm_param param = { .private_data = &greeting,
					    .private_data_len = sizeof(greeting) };

	dpv_cm_set_context(id, port);
	if (!peer_open(&port->peer, &port->controller->pump, id) && !dpv_cm_accept(id, &param))
		return;
	peer_fail(&port->peer, errno, "%s", dpv_last_error());
	reject(port->controller, id, REFUSED_RESOURCES);
}

/* Returns 0 if a port has taken over the id. */
static enum refusal admit(struct dpv_net_controller *controller, struct dpv_cm_id *id,
			  const struct dpv_cm_id_info *info)
{
	const struct greeting greeting = greeting_read(info);
	struct port *port;
	uint32_t slot = 0;

	if (!allow_has(&controller->allow, &info->peer.gid))
		return REFUSED_ADDRESS;
	if (greeting.version != NET_VERSION || info->qp_type != DPV_QPT_RC)
		return REFUSED_VERSION;
	dismiss_former_self(controller, &info->peer.gid, greeting.host_id);
	while (slot < controller->max_hosts && controller->ports[slot])
		slot++;
	if (slot == controller->max_hosts)
		return REFUSED_FULL;
	port = create_port(controller, slot);
	if (!port)
		return REFUSED_RESOURCES;
	port->address = info->peer;
	port->host_id = greeting.host_id;
	accept_host(port, id);
	return 0;
}

static void take_request(struct dpv_net_controller *controller, struct dpv_cm_id *id)
{
	struct dpv_cm_id_info info = { 0 };
	enum refusal refusal;

	dpv_cm_query_id(id, &info);
	refusal = admit(controller, id, &info);
	if (refusal)
		refuse(controller, id, &info.peer.gid, refusal);
}

void controller_cm_event(struct pump *pump, const struct dpv_cm_event *event)
{
	struct port *port = dpv_cm_context(event->id);

	if (event->type == DPV_CM_EVENT_CONNECT_REQUEST)
		take_request(controller_of(pump), event->id);
	else if (event->type != DPV_CM_EVENT_ESTABLISHED)
		peer_fail(&port->peer, ECONNRESET, "%s",
			  event->status ? dpv_last_error() : "it disconnected");
}

void controller_tick(struct pump *pump, uint64_t now)
{
	FOR_EACH_PORT(port, controller_of(pump)) {
		if (peer_beat(&port->peer, now))
			port_owe(port, MESSAGE_STATISTICS);
		if (port->peer.error)
			dismiss(port);
		else if (port->asked_at)
			port_settle_mac(port);
	}
}
