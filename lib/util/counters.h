/* SPDX-License-Identifier: BSD-3-Clause */
/* One list gives each counter its index, its public name and its description. */
#ifndef DPV_UTIL_COUNTERS_H
#define DPV_UTIL_COUNTERS_H

#include <stdint.h>

/* Those that a QP has too. */
#define QP_COUNTERS(X)                                                                        \
	X(rx_frames, "frames received")                                                       \
	X(tx_frames, "frames sent")                                                           \
	X(rx_bytes, "bytes in the frames received")                                           \
	X(tx_bytes, "bytes in the frames sent")                                               \
	X(retransmits, "request packets sent again")                                          \
	X(tx_probes, "probes sent, to learn whether an overdue packet was lost")              \
	X(timeouts, "local ACK timeouts")                                                     \
	X(implied_naks, "READ or atomic responses found missing")                             \
	X(rx_sequence_naks, "PSN sequence NAKs received")                                     \
	X(tx_sequence_naks, "PSN sequence NAKs sent")                                         \
	X(rx_rnr_naks, "RNR NAKs received")                                                   \
	X(tx_rnr_naks, "RNR NAKs sent")                                                       \
	X(rx_duplicates, "request packets received again, and not executed again")            \
	X(rx_probes, "probes received")                                                       \
	X(rx_old_responses, "responses to what was done with, as a needless probe draws")     \
	X(rx_held, "packets that came early, and were kept for their turn")                   \
	X(rx_cnps, "congestion notifications received")                                       \
	X(tx_cnps, "congestion notifications sent")                                           \
	X(qp_errors, "QPs that went to ERR by themselves")                                    \
	X(tx_resyncs, "RD messages given up or put off, and so followed by a RESYNC")         \
	X(xrc_held, "XRC request packets that waited for another process's answers")          \
	X(srd_paths_left, "SRD source ports given up as slow or lossy")                       \
	X(rx_malformed, "dropped: truncated, or breaks the rules of IP, UDP, ARP or the BTH") \
	X(rx_wrong_state, "dropped: the QP is not ready for it, or has failed")               \
	X(rx_wrong_service, "dropped: the opcode belongs to another transport service")       \
	X(rx_wrong_source, "dropped: not between the two addresses of the QP's connection")   \
	X(rx_bad_pkey, "dropped: wrong P_Key")                                                \
	X(rx_bad_qkey, "dropped: wrong Q_Key")                                                \
	X(rx_no_receive, "dropped: an unreliable message found no receive posted")            \
	X(rx_refused, "dropped: a UC, UD or SRD message with a wrong length, R_Key or right") \
	X(rx_out_of_sequence, "dropped: a packet before it is missing")                       \
	X(rx_stale, "dropped: a response or replay that nothing is waiting for")              \
	X(rx_no_room,                                                                         \
	  "dropped: a message with no buffer for its answer, or no room for its state")       \
	X(tx_unresolved, "dropped: a UC, UD or SRD packet whose next hop's MAC cannot be found")

#define OTHER_COUNTERS(X)                                                                       \
	X(tx_acks, "ACKs sent")                                                                 \
	X(tx_arp_requests, "ARP requests sent")                                                 \
	X(tx_arp_replies, "ARP replies sent")                                                   \
	X(tx_nd_solicitations, "IPv6 neighbour solicitations sent")                             \
	X(tx_nd_advertisements, "IPv6 neighbour advertisements sent")                           \
	X(tx_group_messages, "IGMP and MLD reports and leaves sent")                            \
	X(tx_echo_replies, "ICMP echo replies sent")                                            \
	X(tx_cm_messages, "connection manager messages sent")                                   \
	X(cm_retransmits, "connection manager messages sent again for want of an answer")       \
	X(rx_cm_duplicates, "connection requests and acceptances received again")               \
	X(rx_handed_over, "frames passed to the worker that owns their QP")                     \
	X(xrc_relayed, "XRC request packets passed to the process that has their SRQ")          \
	X(shared_inward, "frames passed from a shared port to the host link")                   \
	X(shared_outward, "frames passed from the host link to a shared port")                  \
	X(rx_missed, "dropped: the port's receive ring was full, or it had no buffer")          \
	X(rx_port_errors, "dropped: the port found the frame damaged or too long")              \
	X(rx_bad_icrc, "dropped: wrong ICRC")                                                   \
	X(rx_not_for_us, "dropped: another host's address, or a protocol that we do not speak") \
	X(rx_unknown_qp, "dropped: no such QP")                                                 \
	X(rx_cm_backlog, "dropped: a connection request beyond its listener's backlog")         \
	X(rx_worker_behind,                                                                     \
	  "dropped: a multicast or raw frame for a worker that was too far behind")             \
	X(tx_no_process, "dropped: no process of the host link has that QP's slot")             \
	X(tx_not_allowed, "dropped: a frame that a process may not send through a shared port") \
	X(tx_no_buffer, "dropped: a shared port had no buffer for a process's frame")           \
	X(tx_injected_drops, "dropped: on purpose, as the faults setting asks")                 \
	X(tx_port_errors, "dropped: the port could not send the frame")                         \
	X(tx_link_stalled, "dropped: the link was down, or took no frame for too long")

/* clang-format off */
#define X(name, description) COUNT_##name,
enum counter { QP_COUNTERS(X) OTHER_COUNTERS(X) COUNTER_COUNT };
#undef X
/* clang-format on */

enum { QP_COUNTER_COUNT = COUNT_tx_acks };

struct counters {
	uint64_t value[COUNTER_COUNT];
};

static inline void counters_add(struct counters *sum, const struct counters *more)
{
	for (int i = 0; i < COUNTER_COUNT; i++)
		sum->value[i] += more->value[i];
}

struct counter_text {
	const char *name;
	const char *description;
};

extern const struct counter_text counter_texts[COUNTER_COUNT];

#endif
