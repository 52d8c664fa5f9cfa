/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The transport as its worker sees it. It does no I/O: it is handed the time, parsed packets and
 * empty frames. Only the holder of the worker's role may call it.
 */
#ifndef DPV_TRANSPORT_QP_H
#define DPV_TRANSPORT_QP_H

#include <dpverbs/verbs.h>
#include <rte_common.h>

#include "memory/keys.h"
#include "queue/shared_queue.h"
#include "transport/journal.h"
#include "transport/service.h"

/* A loop over packets: all that it calls is inlined, across files too. */
#define FAST_PATH __attribute__((flatten))
/* Being cold is not enough to keep a function from being copied into those at every call. */
#define SLOW_PATH __attribute__((cold, noinline))

struct traffic {
	uint64_t rx_frames, rx_bytes;
	uint64_t tx_frames, tx_bytes;
};

struct qp {
	_Atomic enum dpv_qp_state state; /* Any thread may read it. */
	uint32_t num;
	uint8_t kind;          /* enum qp_kind */
	uint8_t service;       /* The base of its opcodes. */
	atomic_bool has_heard; /* A packet has been admitted since RESET. */
	bool owes_drained;     /* SQD was entered with a wish for its event. */
	uint32_t access;       /* The remote operations that the peer may use. */
	uint32_t qkey;
	uint16_t pkey;
	bool has_lived; /* It has reached RTR before. RESET does not clear this. */
	struct domain domain;
	struct domain recv_domain; /* An SRQ has a PD of its own. */
	struct shared_queue *srq;
	/* Whose receives and keys serve the message that comes in: itself, unless it borrows. */
	struct qp *receiver;
	const struct service_ops *ops; /* NULL on the plain services, whose code is inlined. */
	struct counters *counters;
	struct traffic traffic;
	struct connection conn;
	struct work_queue sq;
	struct work_queue rq; /* If it draws on another, only the WQE of a message in progress. */
	struct event_source events;

	_Atomic(const char *) error; /* Any thread may read it. It is set before the state. */
	struct journal *journal;     /* Or NULL. */
	struct site *site;
	struct qp_group *group;
	LIST_ENTRY(qp) in_group;
	union {
		struct rd_sender rd;
		struct eec eec;
		struct relay relay;
		struct stand_in stand_in;
		struct srd *srd;
		uint8_t next_header; /* Of raw IPv6. */
	};
};

static inline enum dpv_qp_state qp_state(const struct qp *qp)
{
	return atomic_load_explicit(&qp->state, memory_order_acquire);
}

#define KIND(name) (1U << QP_##name)

static inline bool qp_is_one_of(const struct qp *qp, uint32_t kinds)
{
	return kinds >> qp->kind & 1;
}

/* Whether it has one path, to one peer. */
static inline bool qp_is_connected(const struct qp *qp)
{
	return qp_is_one_of(qp, KIND(RC) | KIND(UC) | KIND(EEC) | KIND(XRC_INITIATOR) |
					KIND(XRC_TARGET));
}

/* Whether it runs RC's protocol. */
static inline bool qp_is_reliable(const struct qp *qp)
{
	return qp_is_one_of(qp, KIND(RC) | KIND(EEC) | KIND(XRC_INITIATOR) | KIND(XRC_TARGET));
}

/* Whether a message is one packet, which is done with once it has left. */
static inline bool qp_is_datagram(const struct qp *qp)
{
	return qp_is_one_of(qp, KIND(UD) | KIND(RAW_IPV6) | KIND(RAW_ETHERTYPE));
}

/* Whether sends are flushed, for which qp_transmit() needs no path. */
static inline bool qp_has_failed(const struct qp *qp)
{
	return qp_state(qp) >= DPV_QPS_SQE;
}

/* Whether a send has started and not completed. */
static inline bool qp_is_sending(const struct qp *qp)
{
	return !qp_is_datagram(qp) && wq_tail(&qp->sq) != qp->conn.requester.unstarted;
}

/* Count the frames that a QP has built, from first up to what is left of the supply. */
static inline void qp_count_sent(struct qp *qp, const struct frame *first,
				 const struct frame_supply *supply)
{
	if (supply->next == first)
		return;
	qp->traffic.tx_frames += supply->next - first;
	qp->traffic.tx_bytes += frames_len(first, supply->next);
}

/* Among those that it will count are some that are not its own, such as an ARP request. */
static inline void qp_discount_sent(struct qp *qp, const struct frame *first,
				    const struct frame_supply *supply)
{
	if (supply->next == first)
		return;
	qp->traffic.tx_frames -= supply->next - first;
	qp->traffic.tx_bytes -= frames_len(first, supply->next);
}

static inline void qp_count_received(struct qp *qp, const struct frame *frame)
{
	qp->traffic.rx_frames++;
	qp->traffic.rx_bytes += frame->len;
}

/* Add an event to its journal, which does not count it for the device. */
void qp_note(struct qp *qp, uint8_t event, uint32_t times) SLOW_PATH;

void qp_get_counts(const struct qp *qp, uint64_t counts[QP_COUNTER_COUNT]);
struct psns qp_psns(const struct qp *qp);

/* The send queue's depth and the size of a WQE in it, and the same of the receive queue. */
struct qp_shape {
	struct completion_queue *send_cq, *recv_cq; /* NULL for a queue that it lacks. */
	uint32_t send_depth, recv_depth;
	size_t send_size, recv_size;
	bool one_poster;
};

/* Give a zeroed QP its kind and queues. Returns 0 or -ENOMEM. Either way qp_fini() may follow. */
int qp_init(struct qp *qp, enum qp_kind kind, const struct qp_shape *shape);
void qp_fini(struct qp *qp);

/* A QP in RESET enters or leaves an XRC or RD domain. */
void qp_join_group(struct qp *qp, struct qp_group *group);
void qp_leave_group(struct qp *qp);

/* Enter RESET. Posted work is dropped. */
void qp_reset(struct qp *qp);

/* Give its early packets back to its site. */
void qp_drop_early(struct qp *qp);

/* Enter ERR and flush both queues. why must be static. */
void qp_enter_error(struct qp *qp, const char *why);

/* Make room for the peer's READs and atomics. Returns 0, or -ENOMEM with nothing changed. */
int qp_reserve_resources(struct qp *qp, uint8_t max_rd_atomic);

/* Get ready for RTR. mtu is in bytes. */
void qp_start_responder(struct qp *qp, uint32_t mtu, uint32_t psn);

/* And then, for what must differ from any earlier life of a QP with this number. */
void qp_start_life(struct qp *qp, uint64_t now, uint64_t random);

/* Get ready for RTS. */
void qp_start_requester(struct qp *qp, uint32_t psn);

/* Get ready to leave SQE for RTS. */
void qp_restart_requester(struct qp *qp);

/* Enter SQD. */
void qp_drain(struct qp *qp, bool wants_event);

/* The supply is for answers that cannot wait, of which UD has none. */
void qp_receive(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
		uint64_t now);

/* Tell the sender of an SRD or relayed packet that no QP is there for it. */
void qp_turn_away(const struct packet *packet, struct frame_supply *supply);

/* Give a raw QP a frame of its protocol. Only raw IPv6 needs packet, from packet_parse(). */
void qp_receive_raw(struct qp *qp, const struct frame *frame, const struct packet *packet);

/* Whether an unfinished send names an address handle's path. */
bool qp_uses_path(const struct qp *qp, const struct path *path);

/* Build the ACK or NAK that is owed, unless READ data must go first. The path must be resolved. */
void qp_acknowledge(struct qp *qp, struct frame_supply *supply);

/* The same for SRD, which needs no path. */
void srd_acknowledge(struct qp *qp, struct frame_supply *supply);

/* If a plain ACK is owed, put it off until qp_renew_ack() and return true. */
static inline bool qp_hold_ack(struct qp *qp)
{
	if (qp->conn.responder.reply != REPLY_ACK)
		return false;
	qp->conn.responder.reply = REPLY_NONE;
	return true;
}

/* Owe an ACK for the newest SEND or WRITE packet, unless a NAK is owed, which covers it. */
void qp_renew_ack(struct qp *qp);

/*
 * Build whatever is due, until the supply runs out; or flush, in ERR. Unless it does run out, the
 * QP has no more to send until a post, a packet or its deadline. A UD QP stops where the path
 * changes, and needs only that of its oldest send resolved.
 */
void qp_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now);

/* The path of a UD QP's next send; NULL if it has none, or qp_transmit() would only fail it. */
struct path *qp_datagram_path(const struct qp *qp);

/* Whether qp_transmit() may have anything to do. */
bool qp_has_work(const struct qp *qp);

/* For qp_transmit() while the path is unresolved: do what needs none, and time RC's wait. */
void qp_await_path(struct qp *qp, uint64_t now);

/* Whether it has gone back to its oldest packet, and has yet to send that again. */
static inline bool qp_owes_resend(const struct qp *qp)
{
	const struct requester *requester = &qp->conn.requester;

	return unlikely(requester->psn != requester->high) && requester->psn == requester->unacked;
}

/* When to call qp_expire(), or NEVER. Any call above may change it. */
static inline uint64_t qp_deadline(const struct qp *qp)
{
	const struct connection *conn = &qp->conn;
	uint64_t first = RTE_MIN(conn->requester.probe_at, conn->paced_until);

	return RTE_MIN(conn->requester.deadline, first);
}

enum expiry {
	EXPIRY_ROUTINE,
	EXPIRY_SILENCE, /* Of a connection's peer. */
	EXPIRY_SPENT,   /* A stand-in is no longer needed. */
};

enum expiry qp_expire(struct qp *qp, uint64_t now);

/* Undo all that a stand-in is part of, so that its memory may be freed. */
void stand_in_fini(struct qp *qp);

#endif
