/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * -c RAW: each message is a frame of our own making, to the Ethertype of the peer's lane.
 *
 *   MACs, VLAN tag if our address has one, Ethertype, token (4 bytes), number (4), payload
 *
 * The token is the receiver's choice, and tells this test's frames from any others of that
 * Ethertype. The number stands in for immediate data.
 */
#ifndef DPV_APP_PERF_RAW_H
#define DPV_APP_PERF_RAW_H

#include <string.h>

#include "perf/run.h"

#define RAW_MAX_QPS 256
/* A link may pad a frame to this length, its VLAN tag included. */
#define RAW_PADDED_SIZE 64

/* Settle the header's length, if the service is RAW. */
int raw_prepare(struct run *run);

/* Make a QP on the next Ethertype that is free, which is left in attr. */
struct dpv_qp *raw_create_qp(struct run *run, struct dpv_qp_init_attr *attr);

/* Address the header, in step with the peer. No receive may have been posted yet. */
int raw_find_peer(struct run *run, const struct qp_offer *peer);

/* Write the header that ends at payload. number is as immediate data would be. */
void raw_stamp(const struct run *run, const struct lane *lane, uint8_t *payload, uint32_t number);

/* False if a received frame is not this test's. */
static inline bool raw_read(const struct run *run, const struct dpv_wc *wc, const uint8_t *payload,
			    uint32_t *number)
{
	const uint8_t *token = payload - 2 * sizeof(uint32_t);

	memcpy(number, token + sizeof(uint32_t), sizeof(*number));
	return wc->byte_len >= run->header && !memcmp(token, &run->raw.token, sizeof(uint32_t));
}

#endif
