/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs of a service target. Each is the peer of its neighbour in the row. */
#ifndef FUZZ_SERVICE_H
#define FUZZ_SERVICE_H

#include "grants.h"
#include "rig.h"

enum { ENDS = 4, SRQS = 2, QKEY = 0x11, RAW_ETHERTYPE = 0x88b5, RAW_PROTOCOL = 253 };

struct end {
	enum dpv_qp_type type;
	struct dpv_qp *qp;
	struct dpv_srq *srq; /* That it takes its receives from, or NULL. */
	struct dpv_eec *eec; /* Ends 0 and 1 of RD have one, which ends 2 and 3 use too. */
	bool is_in_group;
};

extern struct service {
	uint8_t opcodes; /* The SERVICE_ part of them. */
	struct end ends[ENDS];
	struct dpv_cq *cq;
	bool has_overflowed;
	struct dpv_srq *srqs[SRQS];
	struct dpv_xrcd *xrcd;
	struct dpv_rdd *rdd;
	struct dpv_ah *ah, *group_ah;
	union dpv_gid group;
	uint32_t gid_index;
	/* XORed into the number of a peer, to put it in another process. */
	uint32_t detour;
	struct dpv_qp_attr attr; /* What all are connected with. */
} service;

static inline struct end *pick_end(void)
{
	static const uint8_t indexes[] = { 0, 1, 0, 1, 0, 2, 3, 2 };

	return &service.ends[PICK(indexes)];
}

static inline struct end *peer_of(const struct end *end)
{
	return &service.ends[(end - service.ends) ^ 1];
}

/* service.c. The rig must be open, with service_attend() in its role. */

void service_open(enum dpv_qp_type type, uint32_t detour);
void service_close(void);
bool service_attend(void);
void srq_create(uint32_t index);

/* ends.c */

void end_create(struct end *end);
void end_connect(struct end *end);
void end_destroy(struct end *end);

/* Mostly it mends a pair that has failed, or the rest of the script would go to waste. */
struct end *pick_working_end(void);

/* An action: any control call. */
void service_control(void);

/* work.c */

void post_receives(struct end *end, uint32_t count);
void post_bind(struct end *end);

/* Actions. */
void service_post_send(void);
void service_post_recv(void);
void service_forge(void);

#endif
