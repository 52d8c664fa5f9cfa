/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting receives. A list is published at once, as far as it is valid and fits. */
#include <rte_common.h>

#include "verbs/args.h"
#include "verbs/post.h"
#include "verbs/qp_rules.h"

/* A QP's own receive queue, or an SRQ. */
struct target {
	struct work_queue *wq;
	uint32_t max_sge;
	const char *max_sge_name;
};

static int add_receive(const struct target *to, const struct dpv_recv_wr *wr, uint32_t index)
{
	struct recv_wqe *wqe = wq_slot(to->wq, index);

	if (check_sgl(wr->sg_list, wr->num_sge, to->max_sge, to->max_sge_name))
		return -EINVAL;
	if (unlikely(!wq_has_room(to->wq, index)))
		return queue_is_full(to->wq, "receive");
	wqe->length =
		(uint32_t)RTE_MIN(sgl_length(wr->sg_list, wr->num_sge), (uint64_t)MAX_MESSAGE);
	wqe->wr_id = wr->wr_id;
	copy_sgl(wqe->sgl, wr->sg_list, wr->num_sge);
	return 0;
}

/* Fill an open queue from *list on and close it. *list is left at the first that was not posted. */
static inline int add_receives(const struct target *to, uint32_t head, struct dpv_recv_wr **list)
{
	struct dpv_recv_wr *wr = *list;
	int error = 0;

	for (; wr; wr = wr->next, head++) {
		error = add_receive(to, wr, head);
		if (unlikely(error))
			break;
	}
	wq_close(to->wq, head);
	*list = wr;
	return error;
}

static int post_to_qp(struct dpv_qp *qp, struct dpv_recv_wr **list)
{
	const struct target to = { &qp->wqp.qp.rq, qp->cap.max_recv_sge, "QP's max_recv_sge" };
	uint32_t head;
	int error;

	if (unlikely(qp->srq))
		return fail(EINVAL, "the QP has an SRQ, so its receives must be posted there");
	if (unlikely(!qp->recv_cq))
		return fail(EINVAL, "%s has no receive queue: receives go to an XRC SRQ",
			    qp_type_name(qp->type));
	head = wq_open(to.wq);
	if (unlikely(qp_state(&qp->wqp.qp) == DPV_QPS_RESET)) {
		wq_close(to.wq, head);
		return fail(EINVAL, "the QP is in RESET, and receives need INIT or later");
	}
	error = add_receives(&to, head, list);
	/* The worker needs telling only to flush. The fence pairs with its entering ERR. */
	if (!worker_of(&qp->wqp)->alone)
		atomic_thread_fence(memory_order_seq_cst);
	if (unlikely(qp_state(&qp->wqp.qp) == DPV_QPS_ERR))
		worker_ring(&qp->wqp);
	return error;
}

static int post_to_srq(struct dpv_srq *srq, struct dpv_recv_wr **list)
{
	const struct target to = { &srq->queue.wq, srq->max_sge, "SRQ's max_sge" };

	return add_receives(&to, wq_open(to.wq), list);
}

int dpv_post_recv(struct dpv_qp *qp, struct dpv_recv_wr *wr, struct dpv_recv_wr **bad_wr)
{
	int error = MISSING(qp) || MISSING(wr) || is_inherited(qp->device) ? -errno
									   : post_to_qp(qp, &wr);

	if (unlikely(error) && bad_wr)
		*bad_wr = wr;
	return error;
}

int dpv_post_srq_recv(struct dpv_srq *srq, struct dpv_recv_wr *wr, struct dpv_recv_wr **bad_wr)
{
	int error = MISSING(srq) || MISSING(wr) || is_inherited(srq->pd->device)
			    ? -errno
			    : post_to_srq(srq, &wr);

	if (unlikely(error) && bad_wr)
		*bad_wr = wr;
	return error;
}
