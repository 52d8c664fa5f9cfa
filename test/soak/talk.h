/* SPDX-License-Identifier: BSD-3-Clause */
/* One connection's worth of traffic between the long-lived hub and a visitor. Both ends run it. */
#ifndef TEST_SOAK_TALK_H
#define TEST_SOAK_TALK_H

#include <err.h>
#include <stdbool.h>

#include <dpverbs/cm.h>

#include "util/prng.h"

#define MUST(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum service { RC, UC, UD, MULTICAST, RD, XRC, SRD, RAW_ETHERTYPE, RAW_IPV6, SERVICES };

extern const struct service_info {
	const char *name;
	enum dpv_qp_type type;
	bool is_reliable;
	uint32_t opcodes; /* A bit for each that it draws from. */
} services[SERVICES];

enum {
	HUB_PORT = 7471,
	/* A visitor has a seat, and a place for each talk that it holds at once. */
	SEATS = 4,
	PLACES_EACH = 3,
	LANES = 4,
	LANE_BYTES = 32 * 1024,
	RECEIVES = 8,
	/* The wr_id of a request is its lane, and that of a receive its index plus this. */
	FIRST_RECEIVE = LANES,
	/* Seven retries take several seconds, which outlasts any flap or pause. */
	ACK_TIMEOUT = 16,
	CM_TIMEOUT_MS = 60000,
};

/* A device, and what all of its talks share. */
struct site {
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_cm_channel *channel;
	struct dpv_xrcd *xrcd;
	struct site *annex; /* NULL, or another device of the host link, for the XRC SRQs. */
	struct dpv_port_attr port;
};

/* What each end tells the other as private data. */
struct card {
	uint64_t addr;
	uint32_t rkey;
	uint32_t number; /* Of its QP or XRC SRQ. */
	uint32_t qkey;
	uint8_t service;
	uint8_t place;
	uint8_t mac[6];
};

struct arena {
	uint8_t target[LANES][LANE_BYTES]; /* The peer's to change. */
	uint8_t shadow[LANES][LANE_BYTES]; /* What the peer's target must hold. */
	uint8_t scratch[LANES][LANE_BYTES];
	uint8_t receives[RECEIVES][LANE_BYTES + sizeof(struct dpv_grh)];
};

/* It has one request at a time, and its own part of the memory, so it needs no order. */
struct lane {
	bool is_busy;
	bool owes_read; /* Of what it has just changed. */
	enum dpv_wr_opcode opcode;
	uint32_t offset, length;
	uint64_t original; /* What an atomic must find. */
	uint32_t sent, heard;
};

struct talk {
	struct site *site;
	bool is_hub;
	struct card ours, theirs;
	struct prng dice;

	struct dpv_cm_id *id;
	struct dpv_cq *cq;
	struct dpv_mr *mr;
	struct dpv_qp *qp;
	struct dpv_qp *tether; /* The id's own, where qp has no connection. */
	struct dpv_rdd *rdd;
	struct dpv_eec *eec;
	struct dpv_srq *srq;
	struct dpv_ah *ah;
	struct dpv_mw *mw;
	struct arena *arena;

	bool has_started, has_said_last, has_heard_last;
	const char *failure; /* The status of a request that did not succeed. */
	struct lane lanes[LANES];
	uint32_t requests, heard;
	uint64_t bytes; /* Verified. */

	/* Unreliable services. */
	uint32_t credit; /* Messages that it may send. */
	uint32_t written;
	double nudge_at;

	enum { WINDOW_FREE, WINDOW_BOUND, WINDOW_AWAY } window;
	uint32_t borrowed_key;
};

/* talk.c */
void site_open(struct site *site, const struct dpv_device_config *config, int xrcd_file);
void site_close(struct site *site);
/* The talk takes over the id. Of the terms it uses the service, the place and the Q_Key. */
struct talk *talk_open(struct site *site, struct dpv_cm_id *id, struct card terms, bool is_hub);
/* The parameters to connect or accept with. */
struct dpv_cm_param talk_param(const struct talk *talk);
struct card card_of_peer(struct dpv_cm_id *id);
void talk_start(struct talk *talk);
void talk_close(struct talk *talk);
uint16_t ethertype_of(const struct talk *talk, bool of_hub);
double seconds(void);

/* requests.c */
/* Post what may be posted. */
void talk_post(struct talk *talk);
void talk_post_receive(struct talk *talk, uint32_t index);
bool talk_is_over(const struct talk *talk);

/* verify.c. A wrong byte ends the process. */
/* Take completions. False if there were none. */
bool talk_poll(struct talk *talk);

/* A message describes itself, so that its receiver can check it. Its pattern follows this. */
struct message {
	uint64_t seed;
	uint32_t length;
	uint32_t sequence; /* In its lane. */
	uint32_t lent_key; /* Of a window that the receiver is to invalidate, or 0. */
	uint8_t lane;
	bool is_from_hub;
	bool is_last;
	uint8_t unused;
};

enum { ETHER_HEADER = 14 };

void pattern_fill(uint8_t *bytes, size_t length, uint64_t seed);
void message_write(uint8_t *bytes, const struct message *message);

#endif
