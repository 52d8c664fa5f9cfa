/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A process's place on a host link. It listens on a socket named after its slot. To send to another
 * it connects there and passes a ring, without waiting for any answer. The socket then only wakes
 * the receiver, and tells each when the other has gone.
 */
#ifndef DPV_HOST_EXCHANGE_H
#define DPV_HOST_EXCHANGE_H

#include "host/realm.h"
#include "host/ring.h"
#include "link/link.h"

enum {
	/* The process that shares a port has no numbers of its own. */
	SHARE_SLOT = SLOTS,
	/* A slot's last ring may still be draining when its next process connects. */
	MAX_INBOUND = 3 * SLOTS,
	/* Changes with anything that two processes must agree on. */
	HOST_VERSION = 1,
};

struct hello {
	uint32_t version;
	uint32_t slot;
	struct uplink uplink; /* From SHARE_SLOT. */
};

struct outbound {
	struct ring *ring; /* NULL while there is no connection. */
	int fd;
	uint32_t head;
	uint32_t tail;       /* As last read. */
	uint64_t full_since; /* 0 while it has room. */
	bool touched;        /* In this burst. */
};

struct inbound_ring {
	struct ring *ring; /* NULL until its hello has come. */
	int fd;            /* -1 once its sender has gone. */
	uint32_t slot;
	uint64_t serial;
	/* Until the slot's last process has been heard out, and its end is known. */
	bool must_wait;
	uint32_t head; /* The next to take. */
	uint32_t tail;
	bool is_done[RING_CELLS]; /* Workers may finish with frames in any order. */
};

/* A frame that is still in its ring. */
struct arrival {
	struct inbound_ring *from;
	const uint8_t *bytes;
	uint32_t len;
};

struct exchange {
	struct realm realm;
	struct hello hello;
	struct fabric *news;
	struct link_counts counts;
	int listener;
	int epoll; /* Readable when a sleeper must wake. */
	int probe;
	uint64_t look_at;
	bool listener_is_paused;
	bool has_complained;
	uint64_t hellos;

	struct inbound_ring *in[MAX_INBOUND];
	unsigned int in_count;
	unsigned int next_in;

	struct outbound out[SLOTS + 1];
	uint8_t touched[SLOTS + 1];
	unsigned int touched_count;
};

/* exchange.c: its life, and sending. */

/*
 * Take a free slot or, with an uplink to offer, SHARE_SLOT. What it learns goes to news. Returns 0
 * or fail().
 */
int exchange_open(struct exchange *exchange, const struct realm *realm, const struct uplink *uplink,
		  struct fabric *news);
void exchange_close(struct exchange *exchange);

/* Whether a process with that user may have that slot. */
bool exchange_trusts(const struct exchange *exchange, uid_t uid, unsigned int slot);

/* Connect to a slot, if we have not. False, with errno ECONNREFUSED, if nobody is there. */
bool exchange_dial(struct exchange *exchange, unsigned int slot);
void exchange_hang_up(struct exchange *exchange, unsigned int slot);

/*
 * False if the frame should be offered again, as the slot's ring is full. It is lost if nobody is
 * there, or if the ring has long been full.
 */
bool exchange_put(struct exchange *exchange, unsigned int slot, const struct frame *frame);

/* Whether exchange_put() would return false. */
bool exchange_must_wait(struct exchange *exchange, unsigned int slot);

/* End a burst: wake those who sleep. */
void exchange_kick(struct exchange *exchange);

/* inbound.c: receiving, and watching the sockets. */

/* Each arrival needs exchange_done(). */
unsigned int exchange_take(struct exchange *exchange, struct arrival *arrivals, unsigned int max);
void exchange_done(struct inbound_ring *from, const uint8_t *bytes);

/* See who has come and gone. Taking does so often enough. */
void exchange_look(struct exchange *exchange);

/* As a link's doze(). */
bool exchange_doze(struct exchange *exchange);

void inbound_free(struct inbound_ring *in);

#endif
