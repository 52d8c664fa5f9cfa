/* SPDX-License-Identifier: BSD-3-Clause */
/* What a QP is waiting for, for whoever wonders why it does not move. */
#ifndef DPV_TRANSPORT_WAIT_H
#define DPV_TRANSPORT_WAIT_H

#define WAITS(X)                                                                                  \
	X(nothing, "nothing: it is idle, or about to send")                                       \
	X(connect, "the application to take it to RTR and RTS")                                   \
	X(reset, "the application, since it has failed")                                          \
	X(resume, "the application to take it from SQD back to RTS")                              \
	X(progress, "the application to poll, as nothing else runs the transport in caller mode") \
	X(link, "the link, which is down or takes no frames")                                     \
	X(neighbour, "its next hop to answer ARP or neighbour discovery")                         \
	X(ack, "the peer to answer what was sent")                                                \
	X(retry, "the peer to answer what was sent again")                                        \
	X(peer_receive, "the peer to post a receive")                                             \
	X(receive, "the application to post a receive, as the peer has been refused")             \
	X(gap, "a missing request packet, ahead of those that came early")                        \
	X(window, "answers, since its congestion window is full")                                 \
	X(rate_limit, "its rate limit, after congestion notifications")                           \
	X(fence, "earlier requests to complete, before a fenced or local one")                    \
	X(read_limit, "answers, since max_rd_atomic READs and atomics are in flight")             \
	X(context, "its EE context")

/* clang-format off */
#define X(name, sentence) WAIT_##name,
enum wait { WAITS(X) WAIT_COUNT };
#undef X
/* clang-format on */

struct qp;

/* As far as the transport knows. Of several waits, this is the one most likely to last. */
enum wait qp_wait(const struct qp *qp);

#endif
