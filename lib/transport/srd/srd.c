/* SPDX-License-Identifier: BSD-3-Clause */
/* An SRD QP's life, and the way in to its two halves. */
#include "transport/srd/srd.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_common.h>

int srd_init(struct qp *qp)
{
	struct srd *srd = calloc(1, sizeof(*srd));
	uint32_t depth = qp->sq.depth;

	qp->srd = srd;
	if (!srd)
		return -ENOMEM;
	TAILQ_INIT(&srd->ready);
	TAILQ_INIT(&srd->idle);
	TAILQ_INIT(&srd->spare_operations);
	TAILQ_INIT(&srd->spare_segments);
	TAILQ_INIT(&srd->sessions_by_age);
	STAILQ_INIT(&srd->owing);
	/* An rte_hash would take the memory for its limit at once, in every QP. */
	srd->flows = map_create(sizeof(struct peer_key), MAX_SRD_PEERS, false);
	srd->sessions = map_create(sizeof(struct peer_key), MAX_SRD_PEERS, false);
	srd->operations = calloc(depth, sizeof(*srd->operations));
	srd->wqes = calloc(depth, qp->sq.stride);
	if (!srd->flows || !srd->sessions || !srd->operations || !srd->wqes)
		return -ENOMEM;
	return timers_init(&srd->timers, depth);
}

void srd_fini(struct qp *qp)
{
	struct srd *srd = qp->srd;

	if (!srd)
		return;
	map_destroy(srd->flows);
	map_destroy(srd->sessions);
	timers_fini(&srd->timers);
	free(srd->operations);
	free(srd->wqes);
	for (struct segment *segment = TAILQ_FIRST(&srd->spare_segments), *next; segment;
	     segment = next) {
		next = TAILQ_NEXT(segment, entry);
		free(segment);
	}
	free(srd);
}

void srd_start_life(struct qp *qp, uint64_t now, uint64_t random)
{
	qp->srd->horizon = now;
	if (!qp->has_lived)
		qp->srd->next_session = (uint32_t)random;
	qp->srd->ports_prng.state = qp->num;
}

bool srd_uses_path(const struct qp *qp, const struct path *path)
{
	for (uint32_t i = 0; i < qp->srd->operations_made; i++)
		if (qp->srd->operations[i].flow && qp->srd->operations[i].wqe->ud.path == path)
			return true;
	return false;
}

static uint64_t forget_flow_at(const struct srd *srd)
{
	return TAILQ_EMPTY(&srd->idle) ? NEVER
				       : TAILQ_FIRST(&srd->idle)->progress_at + FORGET_AFTER;
}

static uint64_t forget_session_at(const struct srd *srd)
{
	const struct session *oldest = TAILQ_FIRST(&srd->sessions_by_age);

	return oldest ? oldest->heard_at + FORGET_AFTER : NEVER;
}

static void set_deadline(struct qp *qp)
{
	uint64_t forget_at = RTE_MIN(forget_flow_at(qp->srd), forget_session_at(qp->srd));

	qp->conn.requester.deadline = RTE_MIN(forget_at, timers_next(&qp->srd->timers));
}

static void srd_receive(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
			uint64_t now)
{
	if (unlikely(!qp_admit(qp, packet))) {
		if (packet->properties & HAS_SRDETH)
			qp_turn_away(packet, supply);
		return;
	}
	if (unlikely(!packet->properties))
		qp_count(qp, COUNT_rx_malformed);
	else if (packet->properties & IS_RESPONSE)
		recovery_take_response(qp, packet, now);
	else
		session_take_request(qp, packet, supply, now);
	set_deadline(qp);
}

static const struct send_wqe *next_send(const struct qp *qp)
{
	return qp_state(qp) == DPV_QPS_RTS ? wq_peek(&qp->sq, qp->conn.requester.unstarted) : NULL;
}

static bool srd_has_work(const struct qp *qp)
{
	return !STAILQ_EMPTY(&qp->srd->owing) || !TAILQ_EMPTY(&qp->srd->ready) || next_send(qp);
}

static void srd_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	const struct send_wqe *wqe;

	srd_acknowledge(qp, supply);
	while ((wqe = next_send(qp)))
		operation_start(qp, wqe, now);
	sender_transmit(qp, supply, now);
	set_deadline(qp);
}

static struct flow *next_due(const struct srd *srd)
{
	return container_of(timers_first(&srd->timers), struct flow, timer);
}

static enum expiry srd_expire(struct qp *qp, uint64_t now)
{
	struct srd *srd = qp->srd;
	/* The worker vouches only for this time, that no answer from before it is still unread. */
	uint64_t due = qp_deadline(qp);

	while (timers_next(&srd->timers) <= due)
		recovery_expire(qp, next_due(srd), now);
	while (forget_flow_at(srd) <= due)
		flow_forget(srd, TAILQ_FIRST(&srd->idle));
	while (forget_session_at(srd) <= due) {
		struct session *session = TAILQ_FIRST(&srd->sessions_by_age);

		srd->horizon = session->heard_at + FORGET_AFTER / 2;
		session_forget(srd, session);
	}
	set_deadline(qp);
	return EXPIRY_ROUTINE;
}

static void srd_stop(struct qp *qp)
{
	struct srd *srd = qp->srd;

	for (uint32_t i = 0; i < srd->operations_made; i++) {
		struct flow *flow = srd->operations[i].flow;

		if (flow) {
			operations_end(qp, flow, DPV_WC_WR_FLUSH_ERR);
			flow_forget(srd, flow);
		}
	}
	while (!TAILQ_EMPTY(&srd->idle))
		flow_forget(srd, TAILQ_FIRST(&srd->idle));
	while (!TAILQ_EMPTY(&srd->sessions_by_age))
		session_forget(srd, TAILQ_FIRST(&srd->sessions_by_age));
	srd->is_refusing = false;
}

const struct service_ops srd_ops = {
	.receive = srd_receive,
	.has_work = srd_has_work,
	.transmit = srd_transmit,
	.expire = srd_expire,
	.stop = srd_stop,
};
