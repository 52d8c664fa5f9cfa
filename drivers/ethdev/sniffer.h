/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every frame that comes to a kernel interface, as it would be on a wire. net_af_packet cannot give
 * that: it cuts short what GRO has joined or TSO has yet to split, and passes on the unfinished
 * checksums of a veth's peer. A socket with PACKET_VNET_HDR is told what remains to be done.
 */
#ifndef DPV_ETHDEV_SNIFFER_H
#define DPV_ETHDEV_SNIFFER_H

#include "link/link.h"

struct sniffer;

/* The interface is promiscuous until the sniffer closes. Returns one or fail_null(). */
struct sniffer *sniffer_open(unsigned int index, const char *port_name);

/* It takes NULL too. */
void sniffer_close(struct sniffer *sniffer);

/* Readable when a frame waits, unless sniffer_has_more(). */
int sniffer_fd(const struct sniffer *sniffer);
bool sniffer_has_more(const struct sniffer *sniffer);

/* A link's receive operation, into buffers that it reserves from that link. */
unsigned int sniffer_receive(struct sniffer *sniffer, struct link *link, struct frame *frames,
			     unsigned int max);

#endif
