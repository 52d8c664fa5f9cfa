/* SPDX-License-Identifier: BSD-3-Clause */
/* One Ethernet segment that delays and harms frames, and the outages that strike its hosts. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include <sys/queue.h>

#include "address.h"
#include "link/fabric.h"

enum outage {
	OUTAGE_BLACKOUT, /* All that the host sends is lost. */
	OUTAGE_JAM,      /* Its TX ring takes nothing. */
	OUTAGE_DROUGHT,  /* It has no buffers. */
	OUTAGE_STALL,    /* It does not run. */
	OUTAGES,
};

/* A frame on its way. */
struct parcel {
	TAILQ_ENTRY(parcel) entry;
	uint64_t due;
	uint32_t length;
	uint32_t from;
	bool corrupt; /* The receiver must drop it. */
	uint8_t bytes[];
};

struct port {
	TAILQ_HEAD(parcel_queue, parcel) inbound; /* By due time. */
	uint64_t last_due;                        /* Of the frames that keep their order. */
	uint64_t outage_end[OUTAGES];
	uint64_t burst_end;
	uint32_t burst_left;
	bool unplugged;       /* All that is sent to it or by it is lost. */
	bool vacant;          /* Its process is known to have gone. */
	struct fabric fabric; /* A process's, and its news. */
};

struct network {
	const struct scenario *scenario;
	struct port ports[MAX_PORTS];
	uint32_t frames;
	uint32_t outages;
	bool dead;
	bool paused; /* No frame arrives, so that a model can look without moving anything. */
};

void network_init(struct network *network, const struct scenario *scenario);
void network_free(struct network *network);

/* Lose the frames that are on their way to it. */
void port_empty(struct port *port);

void network_send(struct network *network, uint32_t from, const uint8_t *bytes, uint32_t length);

/* The next frame that has reached a host, for the caller to free, or NULL. */
struct parcel *network_receive(struct network *network, uint32_t host);

/* When a frame next reaches a host that can take it, or NEVER. */
uint64_t network_next_due(const struct network *network);

/*
 * Devices do not say when their timers are due, so idle time passes in steps that grow with it.
 * A long wait then costs little, and a timer that is early by an eighth still shows.
 */
void network_advance_clock(const struct network *network);

bool network_suffers(const struct network *network, uint32_t host, enum outage outage);

#endif
