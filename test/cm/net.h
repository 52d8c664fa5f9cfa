/* SPDX-License-Identifier: BSD-3-Clause */
/* Two hosts in virtual time, on a wire that can harm the connection manager's messages. */
#ifndef TEST_CM_NET_H
#define TEST_CM_NET_H

#include "../unit/fixture.h"
#include "util/prng.h"
#include "wire/frame.h"
#include "wire/mad.h"

enum { CLIENT, SERVER, HOSTS };

struct host {
	struct dpv_device *device;
	struct dpv_cm_channel *channel; /* NULL makes its ids block. */
	struct dpv_pd *pd;
	struct dpv_cq *cq;
	struct dpv_mr *mr;
};

/* What befalls the next messages of one kind. */
struct harm {
	unsigned int drops;
	unsigned int holds; /* Until net_release(). */
	bool doubles;
};

extern struct net {
	struct host hosts[HOSTS];
	struct harm harm[CM_SIDR_REP + 1];
	unsigned int sent[CM_SIDR_REP + 1];
	double chaos; /* The chance of each of loss, duplication and delay. */
	struct prng prng;
	struct fabric *fabric; /* If set, a server that starts is one process of a host link. */
	long buffers;          /* Not yet given back. */
	uint64_t now;
} net;

#define client (&net.hosts[CLIENT])
#define server (&net.hosts[SERVER])

/* Host n is 192.0.2.n+1 and 2001:db8::n+1. */
void net_start(int host, uint32_t mtu);
void net_stop(int host);
void net_open(void);
void net_close(void);
void net_run(unsigned int milliseconds);
void net_release(void);
/* A frame from some third host reaches the server. */
void net_inject(const struct frame *frame);

#endif
