/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stand-in runs RC's responder for an XRC target of another process. Nothing tells it when that
 * target ends, so in silence it asks, ever more rarely.
 */
#include <rte_common.h>

#include "transport/xrc/xrc.h"
#include "util/map.h"

#define FIRST_PATIENCE (1 * SEC)
#define LAST_PATIENCE  (64 * SEC)

enum { MAX_RNR_TIMER = 31 };

static uint64_t key_of(const struct relayeth *header)
{
	return (uint64_t)header->connection << 32 | header->target_qp;
}

static bool is_sound(const struct relayeth *header)
{
	return header->mtu >= DPV_MTU_256 && header->mtu <= DPV_MTU_4096 &&
	       header->min_rnr_timer <= MAX_RNR_TIMER && header->target_qp <= MASK_24 &&
	       header->max_dest_rd_atomic <= MAX_RD_ATOMIC;
}

static struct qp *find(const struct qp_group *group, const struct relayeth *header)
{
	uint64_t key = key_of(header);

	return group->stand_ins ? map_find(group->stand_ins, &key) : NULL;
}

/* One that cannot be made whole is left to its timer, as an orphan that nothing finds. */
static struct qp *create(struct qp *srq, const struct packet *packet, uint64_t now)
{
	const struct relayeth *header = packet->vendor;
	struct qp_group *group = srq->group;
	uint64_t key = key_of(header);
	struct qp *qp;

	if (!group->stand_ins)
		group->stand_ins = map_create(sizeof(key), MAX_STAND_INS, false);
	qp = group->stand_ins ? srq->site->new_stand_in(srq) : NULL;
	if (!qp)
		return NULL;
	qp->stand_in.is_orphan = qp_init(qp, QP_STAND_IN, &(struct qp_shape){ 0 }) ||
				 map_add(group->stand_ins, &key, qp);
	qp_join_group(qp, group);
	qp->num = qp->conn.responder.envelope.dest_qp = header->target_qp;
	qp->pkey = packet->pkey;
	qp->stand_in.header = *header;
	qp->stand_in.header.turn = 0;
	qp->conn.requester.deadline = now;
	relay_headers(&qp->conn.path.headers, packet->ether_header);
	qp->state = DPV_QPS_RTR;
	qp_wake(qp);
	return qp->stand_in.is_orphan ? NULL : qp;
}

void stand_in_fini(struct qp *qp)
{
	uint64_t key = key_of(&qp->stand_in.header);

	if (find(qp->group, &qp->stand_in.header) == qp)
		map_remove(qp->group->stand_ins, &key);
	qp_reset(qp);
	qp_leave_group(qp);
	qp_fini(qp);
}

static void begin_turn(struct qp *qp, const struct relayeth *header)
{
	struct responder *responder = &qp->conn.responder;

	qp->stand_in.header.turn = header->turn;
	qp_start_responder(qp, DPV_MTU_BYTES(header->mtu), header->psn);
	responder->msn = responder->ack_msn = header->msn;
	responder->reply = REPLY_NONE;
	responder->quiet = false;
}

static void take_in_turn(struct qp *qp, const struct packet *packet)
{
	/* The target would take an ACK for success, and go on. */
	static const struct fault cannot_invalidate = { .syndrome = NAK_REMOTE_OPERATION };
	const struct fault *fault = borrower_receive(qp, packet);

	if (!fault)
		return;
	rq_abort(qp, fault->status);
	if (fault->syndrome == SYNDROME_ACK)
		qp->conn.responder.fault = &cannot_invalidate;
}

static void take_request(struct qp *qp, const struct packet *packet)
{
	const struct relayeth *header = packet->vendor;

	if (qp->conn.responder.fault) {
		qp->conn.responder.reply = REPLY_FATAL_NAK;
		return;
	}
	if (header->turn > qp->stand_in.header.turn)
		begin_turn(qp, header);
	qp->access = header->access;
	qp->conn.responder.min_rnr_timer = header->min_rnr_timer;
	if (qp_reserve_resources(qp, header->max_dest_rd_atomic))
		qp_count(qp, COUNT_rx_no_room);
	else if (header->turn == qp->stand_in.header.turn)
		take_in_turn(qp, packet);
	else if (header->turn || !resource_replay(qp, packet))
		qp_count(qp, COUNT_rx_stale);
}

/* It stays a while, so that a late copy of a request cannot begin its turn again. */
static void become_orphan(struct qp *qp, uint64_t now)
{
	qp_enter_error(qp, "the XRC target has gone");
	qp->stand_in.is_orphan = true;
	qp->conn.requester.deadline = now + FIRST_PATIENCE;
}

void stand_in_receive(struct qp *srq, const struct packet *packet, uint64_t now)
{
	const struct relayeth *header = packet->vendor;
	struct qp *qp = find(srq->group, header);
	bool is_new = !qp && header->turn && !(packet->properties & IS_RESYNC);

	if (!is_sound(header)) {
		qp_count(srq, COUNT_rx_malformed);
		return;
	}
	if (is_new)
		qp = create(srq, packet, now);
	if (!qp || qp->stand_in.is_orphan) {
		qp_count(srq, is_new ? COUNT_rx_no_room : COUNT_rx_stale);
		return;
	}
	if (packet->properties & IS_RESYNC) {
		become_orphan(qp, now);
	} else {
		qp->stand_in.header.srq_num = srq->num;
		qp->stand_in.patience = FIRST_PATIENCE;
		qp->conn.requester.deadline = now + FIRST_PATIENCE;
		take_request(qp, packet);
	}
	qp_wake(qp);
}

static const struct fault *stand_in_aim(struct qp *qp, const struct packet *packet)
{
	return xrc_aim_at(qp, packet->dest_qp);
}

/* Any response serves as the question, since a target that has gone answers each so. */
static enum expiry stand_in_expire(struct qp *qp, uint64_t now)
{
	struct responder *responder = &qp->conn.responder;
	struct stand_in *stand_in = &qp->stand_in;

	/* The answer needs an SRQ to come to. With none left, no request could run twice. */
	if (stand_in->is_orphan || LIST_EMPTY(&qp->group->lenders))
		return EXPIRY_SPENT;
	stand_in->header.srq_num = LIST_FIRST(&qp->group->lenders)->num;
	stand_in->patience = RTE_MIN(2 * stand_in->patience, LAST_PATIENCE);
	qp->conn.requester.deadline = now + stand_in->patience;
	if (responder->expected_psn - responder->ack_psn > PSN_HALF)
		responder->ack_psn = responder->expected_psn - PSN_HALF;
	if (responder->fault)
		responder->reply = REPLY_FATAL_NAK;
	qp_renew_ack(qp);
	return EXPIRY_ROUTINE;
}

static void stand_in_stop(struct qp *qp)
{
	rq_abort(qp, DPV_WC_WR_FLUSH_ERR);
	qp_borrow_from(qp, qp);
}

const struct service_ops stand_in_ops = {
	.aim = stand_in_aim,
	.has_work = connection_has_work,
	.transmit = connection_transmit,
	.expire = stand_in_expire,
	.stop = stand_in_stop,
};
