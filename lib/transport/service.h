/* SPDX-License-Identifier: BSD-3-Clause */
/* What RD, XRC and SRD add to a QP. Their QPs work for each other, and so share a worker. */
#ifndef DPV_TRANSPORT_SERVICE_H
#define DPV_TRANSPORT_SERVICE_H

#include <sys/queue.h>

#include "queue/wqe.h"
#include "transport/connection.h"

enum { MAX_SRD_PEERS = MAX_QP_WR, MAX_STAND_INS = 1 << 16 };

/* Whatever has a number, a state and a place in its worker's schedule is a QP here. */
enum qp_kind {
	QP_RC,
	QP_UC,
	QP_UD,
	QP_RAW_IPV6,
	QP_RAW_ETHERTYPE,
	QP_RD,
	QP_EEC,
	QP_XRC_INITIATOR,
	QP_XRC_TARGET,
	QP_XRC_SRQ,  /* Gives an SRQ its number, PD and CQ. */
	QP_STAND_IN, /* For an XRC target of another process. It bears that one's number. */
	QP_SRD,
	QP_KINDS
};

/* What a worker lends its QPs. */
struct site {
	/* The QP with a number, or NULL. Of one in another group, read only group and kind. */
	struct qp *(*find)(const struct qp *asker, uint32_t num);
	/* Have a step look at a QP that another has given work. */
	void (*wake)(struct qp *qp);
	/* The next hop of an address handle, or 0. It is asked for if unknown or in doubt. */
	packed_mac (*mac_of)(const struct qp *asker, const struct path *path,
			     struct frame_supply *supply, bool in_doubt);
	/* A zeroed QP that has no place in the table of numbers, or NULL. */
	struct qp *(*new_stand_in)(const struct qp *asker);
	/* A QP has failed by itself, and flushed nothing yet. The send at fault may be NULL. */
	void (*failed)(struct qp *qp, const struct send_wqe *send);
	/* A send has failed, and its QP goes on. */
	void (*send_failed)(struct qp *qp, const struct send_wqe *send, enum dpv_wc_status status,
			    const char *why);

	const uint64_t *now;
	const struct packet *packet; /* That a QP is taking in, or NULL. */
	struct early_pool early;

	/* A QP that lately sent a lone short request. Others make way for its like until then. */
	uint32_t light_qp;
	uint64_t hurried_until;

	/* The packets now being taken in reached the port after this time. */
	uint64_t arrived_after;
	bool has_siblings; /* Other processes are part of the device. */
	/* A packet has needed a frame that nothing could wait for, so others may too. */
	bool answers_at_once;
};

struct map;

/* An XRC or RD domain. */
struct qp_group {
	uint64_t id; /* The same in each process that shares it. 0 if none can. */
	/* Targets, stand-ins and EE contexts, which take their receives from the others. */
	LIST_HEAD(, qp) borrowers;
	LIST_HEAD(, qp) lenders;
	struct map *stand_ins;
	struct packet_pool packets;
};

/* Free what it holds, once no QP is in it. */
void qp_group_fini(struct qp_group *group);

struct rd_sender {
	struct rd_address to; /* Of the send that has started. */
	struct qp *eec;       /* That it is using, or waiting for. */
	TAILQ_ENTRY(qp) entry;
};

struct eec {
	struct qp *sender; /* Its oldest WQE is the context's only one. NULL for a RESYNC. */
	TAILQ_HEAD(, qp) waiting;
	struct send_wqe *resync;
};

/* An XRC target's dealings with the SRQs of other processes. */
struct relay {
	uint64_t turns;
	/* Counted, through resets too: random ones would repeat, and get an old stand-in's ACKs. */
	uint32_t connection;
	/* In a turn, the PSNs from the expected one up to sent_psn are with the slot's process. */
	bool in_turn;
	bool is_midway;    /* The last of them ended no message. */
	bool has_advanced; /* Some have been answered since a NAK was last allowed. */
	uint8_t slot;
	uint32_t sent_psn;
	uint32_t held_end; /* The PSN after those that wait for their turn. */
	STAILQ_HEAD(, held_packet) held;
};

struct stand_in {
	struct relayeth header; /* As the turn began. */
	uint64_t patience;      /* Until it next asks whether its target still exists. */
	bool is_orphan;
};

struct srd;

#endif
