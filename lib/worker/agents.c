/* SPDX-License-Identifier: BSD-3-Clause */
/* What a step does for the connection manager, and about the other processes of its device. */
#include <rte_common.h>

#include "worker/internal.h"

static struct worker_qp *find_qp(struct cm *cm, uint32_t qp_num)
{
	return crew_find_qp(container_of(cm, struct crew, cm), qp_num);
}

static bool qp_has_heard(struct cm *cm, uint32_t qp_num)
{
	const struct worker_qp *wqp = find_qp(cm, qp_num);

	return wqp && wqp->qp.has_heard;
}

static void qp_end(struct cm *cm, uint32_t qp_num)
{
	struct worker_qp *wqp = find_qp(cm, qp_num);

	wqp->must_end = true;
	if (!atomic_exchange(&wqp->rung, true))
		worker_push_doorbell(worker_of(wqp), wqp);
	worker_nudge(worker_of(wqp));
}

const struct cm_hooks worker_cm_hooks = { qp_has_heard, qp_end };

static struct cm *cm_of(struct worker *worker)
{
	lazy_lock_need(&worker->commons);
	return &worker->crew->cm;
}

void worker_receive_mad(struct worker *worker, const struct frame *frame,
			const struct packet *packet)
{
	struct cm *cm = cm_of(worker);

	cm_receive(cm, &(struct inbound){ frame, packet, &worker->outbox.supply, worker->now });
	worker->cm_at = cm_deadline(cm);
}

void worker_run_cm(struct worker *worker)
{
	struct cm *cm = cm_of(worker);

	cm_run(cm, &worker->outbox.supply, worker->now);
	worker->cm_at = cm_deadline(cm);
}

void worker_take_news(struct worker *worker)
{
	struct fabric *fabric = worker->fabric;
	struct cm *cm = cm_of(worker);

	if (fabric->has_new_uplink && ip_host_follow(cm->ip, &fabric->uplink))
		event_raise(&worker->port_events, DPV_EVENT_GID_CHANGE);
	for (unsigned int slot = 0; slot < SLOTS; slot++)
		if (fabric->gone >> slot & 1)
			cm_forget_slot(cm, slot);
	worker->cm_at = cm_deadline(cm);
	fabric->has_news = fabric->has_new_uplink = false;
	fabric->gone = 0;
}
