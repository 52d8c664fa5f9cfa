/* SPDX-License-Identifier: BSD-3-Clause */
/* One end of the tests: a process with its device, and its line to the other. */
#ifndef DPV_APP_PERF_END_H
#define DPV_APP_PERF_END_H

#include "perf/channel.h"
#include "perf/wiring.h"

struct end {
	const struct end_config *config;
	struct channel channel;
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_device_attr limits;
	struct dpv_port_attr port;
	uint32_t mtu; /* The largest enum dpv_mtu on the way to the peer. */

	/* Between hosts, what connecting has shown. */
	struct dpv_cm_id_info peer;
	char peer_name[DPV_CM_ADDR_STRLEN];
	bool peer_is_lossy;
};

/* That of the peer on net_null. */
extern const uint8_t invented_mac[6];

/* Open the device and wait for its link. end_close() is due even if this fails. */
int end_open(struct end *end);
int end_close(struct end *end);

/* On net_null there is no other end. */
static inline bool end_is_alone(const struct end *end)
{
	return end->config->link == LINK_NULL;
}

/* The user started each end, and they met by address. */
static inline bool end_is_remote(const struct end *end)
{
	return end->config->link == LINK_REMOTE;
}

/* The link's name, or between hosts the port's. */
const char *end_link_name(const struct end *end);

/* Wait for the peer's next message, keeping the transport going meanwhile. */
int end_receive(struct end *end, struct message *message);

/* The same for a message of one type. */
int end_expect(struct end *end, enum message_type type, struct message *message);

/* Wait until both ends have come to this message. The client goes on last. */
int end_agree(struct end *end, enum message_type type);

/* Having found nothing to do, let the other threads on a crowded CPU run. */
void end_give_way(struct end *end);

int end_count_retransmits(struct end *end, uint64_t *count);

#endif
