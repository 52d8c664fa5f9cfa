/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting work requests. A list is published at once, as far as it is valid and fits. */
#include <inttypes.h>
#include <string.h>

#include <rte_common.h>

#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/qp_rules.h"

enum { SEND_FLAGS = DPV_SEND_FENCE | DPV_SEND_SIGNALED | DPV_SEND_SOLICITED | DPV_SEND_INLINE };

static int check_sgl(const struct dpv_sge *sgl, int count, uint32_t max, const char *limit_name)
{
	if (unlikely((uint32_t)count > max))
		return fail(EINVAL, "num_sge is %d, and the QP's %s is %u", count, limit_name, max);
	if (unlikely(count && !sgl))
		return fail(EINVAL, "num_sge is %d, but sg_list is NULL", count);
	return 0;
}

static uint64_t sgl_length(const struct dpv_sge *sgl, int count)
{
	uint64_t length = 0;

	if (likely(count == 1))
		return sgl->length;
	for (int i = 0; i < count; i++)
		length += sgl[i].length;
	return length;
}

static void copy_sgl(struct dpv_sge *to, const struct dpv_sge *from, int count)
{
	if (likely(count == 1))
		*to = *from;
	else if (count)
		memcpy(to, from, (size_t)count * sizeof(*to));
}

static int check_rd_atomic(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length)
{
	if (unlikely(wr->send_flags & DPV_SEND_INLINE))
		return fail(EINVAL, "a READ or atomic cannot be inline");
	if (unlikely(wr_table[wr->opcode].properties & WR_ATOMIC && length != sizeof(uint64_t)))
		return fail(EINVAL, "an atomic's buffer has %" PRIu64 " bytes, and must have 8",
			    length);
	if (unlikely(!qp->wqp.qp.conn.requester.max_rd_atomic) &&
	    qp_state(&qp->wqp.qp) == DPV_QPS_RTS)
		return fail(EINVAL,
			    "the QP's max_rd_atomic is 0, so it cannot send a READ or atomic");
	return 0;
}

static int check_inline(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length)
{
	if (unlikely(length > qp->cap.max_inline_data))
		return fail(EINVAL,
			    "the inline data has %" PRIu64
			    " bytes, and the QP's max_inline_data is %u",
			    length, qp->cap.max_inline_data);
	for (int i = 0; i < wr->num_sge; i++)
		if (unlikely(wr->sg_list[i].length && !wr->sg_list[i].addr))
			return fail(EINVAL, "the inline data's address is 0");
	return 0;
}

static int check_send(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t *length)
{
	enum dpv_qp_state state = qp_state(&qp->wqp.qp);

	if (unlikely(state != DPV_QPS_RTS && state != DPV_QPS_ERR))
		return fail(EINVAL, "the QP is in %s, and sends need RTS", qp_state_name(state));
	if (unlikely((unsigned int)wr->opcode >= WR_OPCODES))
		return fail(EINVAL, "the opcode %d is not one that an RC QP supports", wr->opcode);
	if (unlikely(wr->send_flags & ~SEND_FLAGS))
		return fail(EINVAL, "the send flags %#x are unknown", wr->send_flags & ~SEND_FLAGS);
	if (check_sgl(wr->sg_list, wr->num_sge, qp->cap.max_send_sge, "max_send_sge"))
		return -EINVAL;
	*length = sgl_length(wr->sg_list, wr->num_sge);
	if (unlikely(*length > MAX_MESSAGE))
		return fail(EINVAL, "the message has %" PRIu64 " bytes, and the limit is 2^31",
			    *length);
	if (wr_table[wr->opcode].properties & WR_RD_ATOMIC)
		return check_rd_atomic(qp, wr, *length);
	return wr->send_flags & DPV_SEND_INLINE ? check_inline(qp, wr, *length) : 0;
}

static void copy_inline(uint8_t *to, const struct dpv_sge *sgl, int count)
{
	for (int i = 0; i < count; to += sgl[i++].length)
		if (sgl[i].length)
			memcpy(to, (const void *)(uintptr_t)sgl[i].addr, sgl[i].length);
}

static void fill_send(const struct dpv_qp *qp, struct send_wqe *wqe, const struct dpv_send_wr *wr)
{
	uint8_t properties = wr_table[wr->opcode].properties;
	unsigned int ignored = properties & WR_TAKES_RECEIVE ? 0 : DPV_SEND_SOLICITED;

	wqe->opcode = wr->opcode;
	wqe->flags = (wr->send_flags & ~ignored) | qp->forced_flags;
	wqe->imm = wr->imm_data;
	wqe->wr_id = wr->wr_id;
	if (properties & WR_ATOMIC) {
		bool is_add = wr->opcode == DPV_WR_ATOMIC_FETCH_AND_ADD;

		wqe->remote_addr = wr->wr.atomic.remote_addr;
		wqe->rkey = wr->wr.atomic.rkey;
		wqe->swap_add = is_add ? wr->wr.atomic.compare_add : wr->wr.atomic.swap;
		wqe->compare = is_add ? 0 : wr->wr.atomic.compare_add;
	} else {
		wqe->remote_addr = wr->wr.rdma.remote_addr;
		wqe->rkey = wr->wr.rdma.rkey;
	}
	if (wr->send_flags & DPV_SEND_INLINE)
		copy_inline((uint8_t *)wqe->sgl, wr->sg_list, wr->num_sge);
	else
		copy_sgl(wqe->sgl, wr->sg_list, wr->num_sge);
}

static int queue_is_full(const struct work_queue *wq, const char *name)
{
	return fail(ENOMEM,
		    "the %s queue is full: its %u requests are unfinished, or wait behind a "
		    "completion that has not been polled",
		    name, wq->depth);
}

static int add_send(struct dpv_qp *qp, const struct dpv_send_wr *wr, uint32_t index)
{
	struct work_queue *sq = &qp->wqp.qp.sq;
	struct send_wqe *wqe = wq_slot(sq, index);
	uint64_t length;

	if (check_send(qp, wr, &length))
		return -EINVAL;
	if (unlikely(!wq_has_room(sq, index)))
		return queue_is_full(sq, "send");
	wqe->length = (uint32_t)length;
	fill_send(qp, wqe, wr);
	return 0;
}

/* Post from *list on, and leave it at the first request that was not posted. */
static int post_sends(struct dpv_qp *qp, struct dpv_send_wr **list)
{
	uint32_t first = wq_open(&qp->wqp.qp.sq), head = first;
	struct dpv_send_wr *wr = *list;
	int error = 0;

	for (; wr; wr = wr->next, head++) {
		error = add_send(qp, wr, head);
		if (unlikely(error))
			break;
	}
	wq_close(&qp->wqp.qp.sq, head);
	if (likely(head != first))
		worker_ring(&qp->device->worker, &qp->wqp);
	*list = wr;
	return error;
}

int dpv_post_send(struct dpv_qp *qp, struct dpv_send_wr *wr, struct dpv_send_wr **bad_wr)
{
	int error = MISSING(qp) || MISSING(wr) || is_inherited(qp->device) ? -errno
									   : post_sends(qp, &wr);

	if (unlikely(error) && bad_wr)
		*bad_wr = wr;
	return error;
}

static int add_receive(struct dpv_qp *qp, const struct dpv_recv_wr *wr, uint32_t index)
{
	struct work_queue *rq = &qp->wqp.qp.rq;
	struct recv_wqe *wqe = wq_slot(rq, index);

	if (unlikely(qp_state(&qp->wqp.qp) == DPV_QPS_RESET))
		return fail(EINVAL, "the QP is in RESET, and receives need INIT or later");
	if (check_sgl(wr->sg_list, wr->num_sge, qp->cap.max_recv_sge, "max_recv_sge"))
		return -EINVAL;
	if (unlikely(!wq_has_room(rq, index)))
		return queue_is_full(rq, "receive");
	wqe->length =
		(uint32_t)RTE_MIN(sgl_length(wr->sg_list, wr->num_sge), (uint64_t)MAX_MESSAGE);
	wqe->wr_id = wr->wr_id;
	copy_sgl(wqe->sgl, wr->sg_list, wr->num_sge);
	return 0;
}

static int post_receives(struct dpv_qp *qp, struct dpv_recv_wr **list)
{
	uint32_t head = wq_open(&qp->wqp.qp.rq);
	struct dpv_recv_wr *wr = *list;
	int error = 0;

	for (; wr; wr = wr->next, head++) {
		error = add_receive(qp, wr, head);
		if (unlikely(error))
			break;
	}
	wq_close(&qp->wqp.qp.rq, head);
	/* The worker needs telling only to flush. The fence pairs with its entering ERR. */
	if (!qp->device->worker.alone)
		atomic_thread_fence(memory_order_seq_cst);
	if (unlikely(qp_state(&qp->wqp.qp) == DPV_QPS_ERR))
		worker_ring(&qp->device->worker, &qp->wqp);
	*list = wr;
	return error;
}

int dpv_post_recv(struct dpv_qp *qp, struct dpv_recv_wr *wr, struct dpv_recv_wr **bad_wr)
{
	int error = MISSING(qp) || MISSING(wr) || is_inherited(qp->device) ? -errno
									   : post_receives(qp, &wr);

	if (unlikely(error) && bad_wr)
		*bad_wr = wr;
	return error;
}
