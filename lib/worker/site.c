/* SPDX-License-Identifier: BSD-3-Clause */
/* What the transport may ask of its worker. */
#include <stdlib.h>

#include <rte_common.h>

#include "worker/internal.h"

static struct qp *find(const struct qp *asker, uint32_t num)
{
	struct worker_qp *wqp =
		crew_find_qp(container_of(asker->site, struct worker, site)->crew, num);

	return wqp ? &wqp->qp : NULL;
}

static void wake(struct qp *qp)
{
	struct worker_qp *wqp = worker_qp_of(qp);

	worker_make_ready(worker_of(wqp), wqp);
}

static packed_mac mac_of(const struct qp *asker, const struct path *path,
			 struct frame_supply *supply, bool in_doubt)
{
	struct worker *worker = container_of(asker->site, struct worker, site);
	struct neighbour *next_hop = container_of(path, const struct worker_ah, path)->next_hop;
	packed_mac mac = next_hop->mac;

	if (unlikely(!mac || in_doubt))
		neighbour_solicit(worker_ip(worker), next_hop, supply, worker->now);
	return mac;
}

static struct qp *new_stand_in(const struct qp *asker)
{
	struct worker *worker = container_of(asker->site, struct worker, site);
	struct worker_qp *wqp = worker->crew->stand_ins < MAX_STAND_INS
					? aligned_alloc(alignof(struct worker_qp), sizeof(*wqp))
					: NULL;

	if (!wqp)
		return NULL;
	worker->crew->stand_ins++;
	*wqp = (struct worker_qp){ .timer.when = NEVER };
	worker_equip(worker, wqp);
	return &wqp->qp;
}

const struct site worker_site = {
	.find = find,
	.wake = wake,
	.mac_of = mac_of,
	.new_stand_in = new_stand_in,
	.failed = worker_log_failure,
	.send_failed = worker_log_failed_send,
};
