/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * XRC's receiving side. A target runs RC's responder on the SRQ that each request names. If that is
 * in another process, the target relays the request to a stand-in there, which does the same.
 */
#ifndef DPV_TRANSPORT_XRC_H
#define DPV_TRANSPORT_XRC_H

#include "transport/internal.h"

/* srq.c */

/* The SRQ of that number in the QP's domain becomes its receiver. */
const struct fault *xrc_aim_at(struct qp *qp, uint32_t srq_num);

/* relay.c */

/* Headers for a frame to another process of the device that has this MAC. */
void relay_headers(struct header_template *headers, const uint8_t mac[MAC_LEN]);

/* Whether its payload is sure to fit a frame, with the headers that passing it on will need. */
bool relay_can_carry(const struct qp *target, const struct packet *packet);

/* Pass a request on, for the current turn or else for a replay. The supply must have a frame. */
void relay_request(struct qp *target, const struct packet *packet, bool is_replay,
		   struct frame_supply *supply);

void relay_take_response(struct qp *target, const struct packet *packet,
			 struct frame_supply *supply);

/* Answer a packet whose SRQ or target is not there. The supply must have a frame. */
void relay_turn_away(const struct packet *packet, struct frame_supply *supply);

/* hold.c: a target's requests that wait for their turn. */

/* False if there is no room. */
bool hold_add(struct qp *target, const struct packet *packet);
const struct packet *hold_oldest(const struct qp *target);
void hold_drop(struct qp *target);

/* stand_in.c */

/* Take a relayed request for an SRQ of the same domain. */
void stand_in_receive(struct qp *srq, const struct packet *packet, uint64_t now);

/* The PSNs that a request takes. */
static inline uint32_t request_psns(const struct qp *qp, const struct packet *packet)
{
	return packet->properties & IS_READ ? path_packets(&qp->conn.path, packet->dma_length) : 1;
}

#endif
