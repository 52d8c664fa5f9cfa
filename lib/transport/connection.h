/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What makes a connection reliable: its path, PSNs, retries and replay. No work queue is here.
 *
 * PSNs and MSNs are kept in 32 bits and cut to 24 on the wire, so that they subtract plainly.
 */
#ifndef DPV_TRANSPORT_CONNECTION_H
#define DPV_TRANSPORT_CONNECTION_H

#include <stdbool.h>
#include <stdint.h>

#include "transport/cwnd.h"
#include "transport/dcqcn.h"
#include "transport/early.h"
#include "util/clock.h"

enum {
	/* The most PSNs that may be outstanding: half of them. */
	PSN_HALF = 1 << 23,
	/* The READs and atomics that may be outstanding in each direction. */
	MAX_RD_ATOMIC = 128,
	RNR_RETRY_FOREVER = 7,
	DEFAULT_TIMEOUT = 14,
};

static inline bool serial_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

struct path {
	struct header_template headers;
	union dpv_gid local_ip;
	union dpv_gid peer_ip;
	uint32_t mtu;
	uint8_t mtu_shift;
	bool resolved; /* The template has the next hop's MAC. */
};

/* Aim a path along a route. Its MAC is then unknown. */
static inline void path_set_route(struct path *path, const struct route *route)
{
	template_init(&path->headers, route);
	path->local_ip = route->source_ip;
	path->peer_ip = route->dest_ip;
	path->resolved = false;
}

static inline bool is_on_path(const struct path *path, const struct packet *packet)
{
	return gid_equal(&packet->source_ip, &path->peer_ip) &&
	       gid_equal(&packet->dest_ip, &path->local_ip);
}

/* The PSNs that a message takes. An empty one still takes a packet. */
static inline uint32_t path_packets(const struct path *path, uint32_t length)
{
	return length ? ((length - 1) >> path->mtu_shift) + 1 : 1;
}

/* What the headers of RD and relayed packets hold beyond their path's. */
struct envelope {
	uint32_t dest_qp;
	uint32_t source_qp;
	uint32_t qkey;
	uint32_t context; /* Of a response. */
};

enum repair {
	REPAIR_NONE,
	REPAIR_ALL,       /* Go-back-N. */
	REPAIR_REQUESTS,  /* A few packets, whose answer shows whether the peer has the rest. */
	REPAIR_PROBE,     /* The oldest packet, on a mere suspicion. */
	REPAIR_RESPONSES, /* READs and atomics that the peer has executed. */
};

/* Zeroed, nothing is known to be lost. */
struct recovery {
	uint8_t repair; /* It runs from unacked up to end, and lasts until that is acknowledged. */
	uint8_t span;   /* The length of REPAIR_REQUESTS. */
	uint8_t leeway; /* The packets that the window lets pass meanwhile. */
	bool is_sent;
	bool is_paused;  /* Nothing more is sent until it is answered. */
	bool is_free;    /* A probe found the loss, so it takes no retry and gains no time. */
	bool peer_holds; /* Its answers have shown that it keeps early packets. */
	bool is_behind;  /* The peer has executed all before reached, and a response is missing. */

	bool owes_probe;
	bool has_probed; /* Since unacked was last sent. */
	uint8_t probes;  /* Since the last progress. */
	/* Earlier ones, whose answers may come until what was sent after them is acknowledged. */
	uint8_t old_probes;
	bool has_anchor;
	/* A PSN as of which the peer's answer to an empty probe can be believed. */
	uint32_t anchor;
	uint32_t probed_high; /* The requester's, at the latest probe. */

	uint32_t end;
	uint32_t gap_end; /* From here on, REPAIR_RESPONSES covers only whole READs. */
	uint32_t high;    /* The requester's, as the repair began. */
	uint32_t reached;
};

struct requester {
	/* unacked <= psn <= high. To send again is to move psn to unacked. */
	uint32_t unacked;
	uint32_t psn;
	uint32_t high;      /* One past the highest PSN ever sent. */
	uint32_t current;   /* The send queue index of the WQE that psn lies in. */
	uint32_t unstarted; /* That of the first WQE with no PSNs yet. */

	/* End-to-end credits count messages that take one of the peer's receives. */
	uint32_t credits_started;
	uint32_t credits_completed;
	uint32_t credit_limit;
	uint32_t completed; /* Messages of any kind, to compare with the peer's MSN. */

	uint64_t deadline; /* Of the RNR wait if there is one, or else of the ACK timeout. */
	uint64_t probe_at;
	uint64_t timed_at; /* When timed_psn left, or 0 if no round trip is being measured. */
	uint32_t timed_psn;
	struct cwnd cwnd;
	bool rnr_wait;
	bool is_refused;    /* There has been an RNR NAK, and no progress or timeout since. */
	bool expects_nak;   /* We know that unacked must be sent again, and a NAK may yet say so. */
	bool recovering;    /* We went back, and responses from beyond the loss may still arrive. */
	uint8_t rd_atomics; /* Started and not completed. */
	uint8_t retries;    /* Spent since the last progress. */
	uint8_t rnr_retries; /* Likewise. */

	uint8_t max_rd_atomic;
	uint8_t timeout;
	uint8_t retry_cnt;
	uint8_t rnr_retry;

	struct recovery recovery;
	struct envelope envelope;
	struct early early; /* Responses. */
};

struct qp;

/* A request with a response of its own, which the responder keeps for answering and for replay. */
struct resource {
	const struct qp *receiver; /* Whose keys a READ uses. NULL once that has gone. */
	uint64_t va;
	uint64_t original; /* An atomic's result. */
	uint32_t rkey;
	uint32_t length;
	uint32_t psn;
	uint32_t msn;
	/* The bytes of a READ that the current response covers, and how far it has come. */
	uint32_t start;
	uint32_t offset;
	uint32_t end;
	uint32_t resume; /* The offset at which a request for a part interrupted the rest. */
	uint32_t kind;   /* Its MESSAGE_KIND. */
	bool pending;    /* A response is owed. */
	bool is_interrupted;
	bool answered; /* One was sent to its end, so the requester may be done with it. */
};

/* What the responder owes once its READs and atomics are answered. It only ever owes one. */
enum reply { REPLY_NONE, REPLY_ACK, REPLY_SEQUENCE_NAK, REPLY_RNR_NAK, REPLY_FATAL_NAK };

struct fault;

struct responder {
	uint32_t expected_psn;
	uint32_t msn;
	/* The newest SEND or WRITE packet. An ACK must not name a READ or atomic. */
	uint32_t ack_psn;
	uint32_t ack_msn;

	/* The message in progress: IS_SEND, IS_WRITE, or 0 between messages. */
	uint32_t kind;
	uint32_t received;
	uint32_t dma_length;
	uint32_t rkey;
	uint64_t va;

	enum reply reply;
	bool is_sound;      /* Only a send has failed, so an ACK that was held may still leave. */
	bool quiet;         /* The gap at expected_psn has had its NAK. */
	bool is_refusing;   /* That NAK was an RNR NAK. */
	uint32_t early_psn; /* The highest that came early, while a sequence NAK is owed. */
	uint8_t min_rnr_timer;

	/* Behind REPLY_FATAL_NAK. */
	bool fault_fails_receive;
	uint32_t fault_psn;
	const struct fault *fault;

	/* A FIFO of the latest resource_count, a power of two or 0. The indexes run freely. */
	struct resource *resources;
	uint32_t resource_count;
	uint32_t resources_kept;
	uint32_t resource_head;
	uint32_t resource_cursor; /* None before this one is pending. */

	struct early early; /* Requests. */
	uint64_t gap_until; /* When they give up waiting for gap_psn, or 0 until set. */
	uint32_t gap_psn;
	struct envelope envelope;
};

struct connection {
	struct path path;
	struct requester requester;
	struct responder responder;
	uint64_t paced_until; /* NEVER unless the rate limit holds work back. */
	struct dcqcn dcqcn;
	uint64_t next_cnp_at;
};

static inline void connection_stop_timers(struct connection *conn)
{
	conn->requester.deadline = conn->requester.probe_at = conn->paced_until = NEVER;
}

#endif
