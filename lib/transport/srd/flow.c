/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of flows, and which of them may send. */
#include <stdlib.h>

#include "transport/srd/srd.h"

static struct peer_key key_of(const union dpv_gid *ours, const union dpv_gid *peer, uint32_t qp_num)
{
	uint64_t hash = ours->global.subnet_prefix ^ ours->global.interface_id;

	return (struct peer_key){ *peer, qp_num, (uint32_t)(hash ^ hash >> 32) };
}

struct flow *flow_find(struct srd *srd, const union dpv_gid *ours, const union dpv_gid *peer,
		       uint32_t qp_num)
{
	const struct peer_key key = key_of(ours, peer, qp_num);

	if (!srd->last_flow || !peer_keys_equal(&srd->last_flow->key, &key))
		srd->last_flow = map_find(srd->flows, &key);
	return srd->last_flow;
}

static void move(struct flow *flow, struct flow_list *list)
{
	if (flow->list)
		TAILQ_REMOVE(flow->list, flow, entry);
	if (list)
		TAILQ_INSERT_TAIL(list, flow, entry);
	flow->list = list;
}

void flow_forget(struct srd *srd, struct flow *flow)
{
	move(flow, NULL);
	timer_set(&srd->timers, &flow->timer, NEVER);
	map_remove(srd->flows, &flow->key);
	srd->last_flow = NULL;
	free(flow);
}

static bool add(struct srd *srd, struct flow *flow)
{
	if (!map_add(srd->flows, &flow->key, flow))
		return true;
	if (TAILQ_EMPTY(&srd->idle))
		return false;
	flow_forget(srd, TAILQ_FIRST(&srd->idle));
	return !map_add(srd->flows, &flow->key, flow);
}

struct flow *flow_get(struct qp *qp, const struct send_wqe *wqe)
{
	const struct path *path = wqe->ud.path;
	struct flow *flow = flow_find(qp->srd, &path->local_ip, &path->peer_ip, wqe->ud.dest_qp);

	if (likely(flow))
		return flow;
	flow = malloc(sizeof(*flow));
	if (!flow)
		return NULL;
	*flow = (struct flow){
		.key = key_of(&path->local_ip, &path->peer_ip, wqe->ud.dest_qp),
		.session = qp->srd->next_session++,
		.base = qp->conn.requester.high,
		.next_psn = qp->conn.requester.high,
		.timer.when = NEVER,
	};
	TAILQ_INIT(&flow->queues[false]);
	TAILQ_INIT(&flow->queues[true]);
	TAILQ_INIT(&flow->segments);
	congestion_init(&flow->congestion);
	if (add(qp->srd, flow))
		return flow;
	free(flow);
	return NULL;
}

struct srd_operation *flow_next(const struct flow *flow, uint64_t now)
{
	struct srd_operation *plain = TAILQ_FIRST(&flow->queues[false]);
	struct srd_operation *closing = TAILQ_FIRST(&flow->queues[true]);

	if (!closing || flow->refused_until > now)
		return plain;
	return plain && plain->ticket < closing->ticket ? plain : closing;
}

bool flow_may_send(const struct flow *flow, uint64_t now)
{
	if (flow->resume_at > now)
		return false;
	if (flow->lost)
		return flow->owes_probe || flow->in_flight < flow->congestion.window;
	return flow_next(flow, now) && flow->in_flight < flow->congestion.window &&
	       flow->next_psn - flow->base < SRD_SPAN;
}

void flow_update(struct qp *qp, struct flow *flow, uint64_t now)
{
	struct srd *srd = qp->srd;

	if (!flow->operations) {
		move(flow, &srd->idle);
		timer_set(&srd->timers, &flow->timer, NEVER);
		return;
	}
	move(flow, flow_may_send(flow, now) ? &srd->ready : NULL);
	timer_set(&srd->timers, &flow->timer, recovery_deadline(qp, flow, now));
}
