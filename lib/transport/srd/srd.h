/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * SRD, as doc/protocol-srd.md describes it. A send becomes an operation, which is cut into segments
 * of a packet each. A flow is what a QP keeps of a peer that it sends to, and a session what that
 * peer keeps of the flow.
 */
#ifndef DPV_TRANSPORT_SRD_H
#define DPV_TRANSPORT_SRD_H

#include "transport/internal.h"
#include "util/map.h"
#include "util/prng.h"
#include "util/timers.h"

enum {
	/* The PSNs from a flow's base on that may be in use. */
	SRD_SPAN = 256,
	MAX_WINDOW = 128,
	FIRST_PORT = 0xc000,
	AGE_MANTISSA_BITS = 11,
	AGE_UNKNOWN = 0xffff,
};

#define FORGET_AFTER (10 * SEC)

enum verdict {
	VERDICT_NONE,
	VERDICT_EXECUTED,
	VERDICT_NO_RECEIVE,
	VERDICT_NO_QP,
	VERDICT_INVALID,
	VERDICT_NO_ACCESS,
	VERDICT_BROKEN,
	VERDICT_FORGOTTEN,
	VERDICTS
};

struct peer_key {
	union dpv_gid gid;
	uint32_t qp_num;
	uint32_t variant; /* A session's number, or for a flow a hash of our own address. */
};

/* Sends finish in any order, so each is copied out of the queue, and only counted there. */
struct srd_operation {
	TAILQ_ENTRY(srd_operation) entry; /* In a queue of its flow's, or among the spare. */
	struct send_wqe *wqe;
	struct flow *flow; /* NULL while it is spare. */
	uint64_t ticket;   /* Its place in line, across both queues. */
	uint32_t offset;   /* Of the first byte that has no segment yet. */
	uint32_t segments;
	enum dpv_wc_status status;
	uint8_t rnr_retries;
	bool is_queued;
	bool is_closing; /* Its next or only segment takes one of the peer's receives. */
};

struct segment {
	TAILQ_ENTRY(segment) entry;
	struct srd_operation *operation;
	uint64_t first_sent_at;
	uint64_t sent_at;
	uint64_t serial; /* Of its latest sending, among all of its flow's. */
	uint32_t psn;
	uint32_t offset;
	uint32_t length;
	uint32_t resends;
	uint8_t port;
	bool port_was_good;
	bool is_lost;
};

/* What a flow has learnt of the network. */
struct congestion {
	uint64_t rtt; /* Smoothed. 0 until it is measured. */
	uint64_t deviation;
	uint32_t window;
	uint32_t threshold;
	uint32_t growth;     /* Answers since the window last grew. */
	uint64_t cut_serial; /* Losses of what was sent before this cut nothing more. */
	uint8_t good_ports[MAX_WINDOW];
	uint32_t ports_head;
	uint32_t ports_tail;
};

struct flow {
	struct peer_key key;
	uint32_t session;
	uint32_t base;
	uint32_t next_psn;
	uint64_t unanswered[SRD_SPAN / 64]; /* A bit for each PSN from the base on. */

	uint32_t operations;
	/* Those that have more to send, by is_closing. */
	TAILQ_HEAD(, srd_operation) queues[2];
	uint64_t tickets;
	TAILQ_HEAD(, segment) segments; /* By serial, so the lost ones come first. */
	uint32_t in_flight;
	uint32_t lost;
	uint64_t serial;
	uint64_t answered_serial; /* The latest sending that is known to have arrived. */

	uint64_t progress_at;
	uint64_t probed_at;
	uint64_t resume_at;     /* It pauses for a MAC. */
	uint64_t refused_until; /* What takes a receive pauses. */
	uint32_t silences;      /* Since the last progress. */
	uint8_t refusals;       /* Pauses since a receive was last found. */
	bool owes_probe;

	struct congestion congestion;
	struct timer timer;
	struct flow_list *list; /* The ready list, the idle list or NULL. */
	TAILQ_ENTRY(flow) entry;
};

TAILQ_HEAD(flow_list, flow);

struct session {
	struct peer_key key;
	uint32_t base;
	uint32_t span;
	uint8_t verdicts[SRD_SPAN];
	uint64_t horizon;  /* It knows nothing of what was first sent before this. */
	uint32_t in_doubt; /* How many PSNs from the base may be that old, or ALL_IN_DOUBT. */
	uint64_t heard_at;
	TAILQ_ENTRY(session) by_age;

	/* The latest request. */
	uint32_t psn;
	uint16_t port;
	uint8_t attempt;
	bool owes_ack;
	STAILQ_ENTRY(session) owing;
	struct header_template headers;
};

struct srd {
	/* Counted, through resets too: random ones would repeat, and get an old one's verdicts. */
	uint32_t next_session;
	struct prng ports_prng;

	struct map *flows;
	struct flow *last_flow;
	struct flow_list ready;
	struct flow_list idle; /* The longest idle first. */
	struct timers timers;  /* Of the flows that are not idle. */

	/* Pools, whose memory is untouched until it is first needed. */
	struct srd_operation *operations;
	uint8_t *wqes;
	uint32_t operations_made;
	TAILQ_HEAD(, srd_operation) spare_operations;
	TAILQ_HEAD(, segment) spare_segments;

	struct map *sessions;
	struct session *last_session;
	TAILQ_HEAD(, session) sessions_by_age;
	STAILQ_HEAD(, session) owing;
	uint64_t horizon;
	bool is_refusing; /* The latest message found no receive. */

	uint32_t told_statuses; /* A bit for each that a send has ended in, and the log has had. */
};

static inline bool peer_keys_equal(const struct peer_key *a, const struct peer_key *b)
{
	return gid_equal(&a->gid, &b->gid) && a->qp_num == b->qp_num && a->variant == b->variant;
}

/* congestion.c */

void congestion_init(struct congestion *congestion);

/* Give a segment that is about to leave its source port. */
void congestion_choose_port(struct qp *qp, struct flow *flow, struct segment *segment);

void congestion_measure(struct congestion *congestion, uint64_t rtt);
void congestion_note_answer(struct qp *qp, struct flow *flow, const struct segment *segment,
			    uint64_t now);
void congestion_note_loss(struct qp *qp, struct flow *flow, const struct segment *segment);
void congestion_note_silence(struct flow *flow);

/* flow.c */

struct flow *flow_find(struct srd *srd, const union dpv_gid *ours, const union dpv_gid *peer,
		       uint32_t qp_num);

/* The flow that a send belongs to, or NULL for want of memory. */
struct flow *flow_get(struct qp *qp, const struct send_wqe *wqe);

/* Free a flow that has no operations. */
void flow_forget(struct srd *srd, struct flow *flow);

/* The operation that has waited longest of those that may send, or NULL. */
struct srd_operation *flow_next(const struct flow *flow, uint64_t now);

bool flow_may_send(const struct flow *flow, uint64_t now);

/* Put it on the list, and set the timer, that its state now calls for. */
void flow_update(struct qp *qp, struct flow *flow, uint64_t now);

/* operation.c */

/* Take the send queue's next WQE. */
void operation_start(struct qp *qp, const struct send_wqe *wqe, uint64_t now);

/* An operation's next segment. For want of memory it is NULL, and the operation fails. */
struct segment *segment_cut(struct qp *qp, struct srd_operation *operation, uint64_t now);

/* Be done with a segment. Its operation ends with the first status that is not SUCCESS. */
void segment_finish(struct qp *qp, struct segment *segment, enum dpv_wc_status status);

/* The same, but its operation sends it again as a new one. */
void segment_put_off(struct qp *qp, struct segment *segment);

/* End all of a flow's operations. In RESET they give no completions. */
void operations_end(struct qp *qp, struct flow *flow, enum dpv_wc_status status);

/* failure.c */

/* Say why a send is about to end in a status, once for each status. flow may be NULL. */
void srd_tell_failure(struct qp *qp, const struct send_wqe *wqe, enum dpv_wc_status status,
		      const struct flow *flow) SLOW_PATH;

/* sender.c */

void sender_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now);

/* recovery.c */

void recovery_take_response(struct qp *qp, const struct packet *packet, uint64_t now);

/* When recovery_expire() is due for a flow that has operations. */
uint64_t recovery_deadline(const struct qp *qp, const struct flow *flow, uint64_t now);
void recovery_expire(struct qp *qp, struct flow *flow, uint64_t now);

/* Count a silence. False if that was one too many, and the flow has gone. */
bool recovery_note_silence(struct qp *qp, struct flow *flow, uint64_t now);

/* session.c */

void session_take_request(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
			  uint64_t now);
void session_forget(struct srd *srd, struct session *session);

#endif
