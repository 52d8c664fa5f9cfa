/* SPDX-License-Identifier: BSD-3-Clause */
/* What a seed decides for the whole run: the network's size, timing and faults. */
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include <stdbool.h>
#include <stdint.h>

#include <dpverbs/verbs.h>

enum {
	MAX_HOSTS = 4,
	MAX_PORTS = 6, /* For a driver that makes one host of several. */
	MAX_CONNECTIONS = 6,
	/* How far a QP's timeout code may be above the scenario's. */
	TIMEOUT_SPREAD = 2,
};

enum climate {
	CLIMATE_CLEAN, /* No faults: only an RNR NAK may cause a resend. */
	CLIMATE_TIGHT, /* The same, though rings fill and buffers run short. */
	CLIMATE_MILD,  /* Every fault, but too little of it to use up seven retries. */
	CLIMATE_HARSH, /* Retries may run out, and still no byte may be wrong. */
};

struct faults {
	/* For each frame. */
	double drop, burst, duplicate, reorder, corrupt, outage;
	/* For each call to a link. */
	double short_send, short_reserve;
	uint32_t max_outages;
	uint32_t max_outage_ns;
	uint32_t max_lag_ns;  /* How far a duplicate or a reordered frame falls behind. */
	uint32_t fatal_frame; /* The network dies for good at this frame, unless it is 0. */
};

struct scenario {
	enum climate climate;
	struct faults faults;
	uint32_t hosts;
	uint32_t processes; /* The first so many hosts are processes of one, with its addresses. */
	uint32_t connections;
	uint32_t latency_ns;
	uint32_t jitter_ns;
	uint32_t max_step_ns; /* How long a busy host takes over one step. */
	enum dpv_mtu max_mtu;
	uint8_t timeout;
	bool uses_arp; /* Or neighbour discovery, on IPv6. */
	bool uses_ipv6;
	bool few_buffers; /* A link lends one burst, so each frame is offered as soon as it is
			     built. */
	bool has_raw_frames;
	bool has_mishaps; /* Some requests are wrong on purpose. */
};

void scenario_draw(struct scenario *scenario);

static inline bool scenario_is_lossless(const struct scenario *scenario)
{
	return scenario->climate <= CLIMATE_TIGHT;
}

/* The waits that a QP's timeout and min_rnr_timer stand for. */
uint64_t ack_timeout_ns(uint8_t code);
uint64_t rnr_wait_ns(uint8_t code);

#endif
