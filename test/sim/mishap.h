/* SPDX-License-Identifier: BSD-3-Clause */
/* One request of a flow that is made wrong on purpose, and what must come of it. */
#ifndef SIM_MISHAP_H
#define SIM_MISHAP_H

#include "request.h"

struct flow;

enum site { SITE_LOCAL, SITE_REMOTE, SITE_RECEIVE };

enum flaw {
	FLAW_STALE_KEY,
	FLAW_WRONG_TAG,
	FLAW_OTHER_PD,
	FLAW_RANGE,
	FLAW_RIGHTS,
	FLAW_DEREGISTERED, /* In mid-transfer, which may be too late to matter. */
	FLAW_MISALIGNED,
	FLAW_TOO_SHORT,
	FLAW_MISSING,
};

struct mishap_type {
	const char *name;
	enum site site;
	enum flaw flaw;
	enum dpv_wc_status send_status;
	enum syndrome nak;                 /* SYNDROME_ACK if the responder does not fail. */
	enum dpv_wc_status receive_status; /* If the message had taken a receive. */
};

struct mishap {
	const struct mishap_type *type;
	struct request *victim; /* NULL if the flow has no mishap. */
	struct piece *piece;    /* The flawed one, while it has memory. */
	struct dpv_mr *mr;
	uint32_t trigger_psn; /* The region goes when the flow has got this far. */
	bool struck;
	/* Bytes that the device has no right to, and what they must stay. */
	uint8_t *forbidden, *snapshot;
	uint32_t forbidden_length;
};

extern const struct mishap_type mishap_types[];
extern const size_t mishap_type_count;

/* For the planner. */
void mishap_draw(struct flow *flow);
void mishap_adapt_victim(struct flow *flow);
uint32_t mishap_receive_room(const struct mishap *mishap, uint32_t needed);

/* For the application: call the first for each buffer placed, and the second at each step. */
void mishap_spoil(struct flow *flow, struct buffer *buffer);
void mishap_step(struct flow *flow, uint32_t host);
bool mishap_withholds_receive(const struct flow *flow, const struct request *request);

/* For the model. */
void mishap_check_release(struct flow *flow, const struct buffer *buffer);
bool mishap_lets_succeed(const struct flow *flow, const struct request *request);
bool mishap_lets_run(const struct flow *flow, const struct request *request);
bool mishap_may_fail_responder(const struct flow *flow);

void mishap_free(struct mishap *mishap);

#endif
