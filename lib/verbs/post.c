/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting sends. A list is published at once, as far as it is valid and fits. */
#include <inttypes.h>
#include <string.h>

#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/post.h"
#include "verbs/qp_rules.h"

enum {
	LIST_FLAGS = DPV_SEND_ALL_OR_NONE | DPV_SEND_MORE,
	SEND_FLAGS = DPV_SEND_FENCE | DPV_SEND_SIGNALED | DPV_SEND_SOLICITED | DPV_SEND_INLINE |
		     LIST_FLAGS,
	MW_ACCESS = DPV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | DPV_ACCESS_ZERO_BASED,
};

static int check_bind(const struct dpv_qp *qp, const struct dpv_send_wr *wr, enum dpv_mw_type type)
{
	const struct dpv_mw_bind_info *info = &wr->wr.bind_mw.bind_info;
	const struct dpv_mw *mw = wr->wr.bind_mw.mw;

	if (!mw || (info->length && !info->mr))
		return fail(EINVAL, "a bind's %s is NULL", mw ? "mr" : "mw");
	if (mw->pd->device != qp->device || (info->length && info->mr->pd->device != qp->device))
		return fail(EINVAL, "a bind's window and region must be of the QP's device");
	if (mw->window.type != type)
		return fail(EINVAL,
			    "dpv_bind_mw() binds type 1 windows, and DPV_WR_BIND_MW type 2");
	if (info->mw_access_flags & ~MW_ACCESS)
		return fail(EINVAL, "a window cannot have the access flags %#x",
			    info->mw_access_flags & ~MW_ACCESS);
	return 0;
}

static int check_flush(const struct dpv_send_wr *wr)
{
	if (check_range("a FLUSH's type", wr->wr.flush.type, DPV_FLUSH_GLOBAL,
			DPV_FLUSH_GLOBAL | DPV_FLUSH_PERSISTENT))
		return -EINVAL;
	return check_range("a FLUSH's level", wr->wr.flush.level, DPV_FLUSH_RANGE, DPV_FLUSH_MR);
}

static int check_rd_atomic(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length)
{
	if (unlikely(wr_table[wr->opcode].properties & WR_ATOMIC && length != sizeof(uint64_t)))
		return fail(EINVAL, "an atomic's buffer has %" PRIu64 " bytes, and must have 8",
			    length);
	if (unlikely(!qp->wqp.qp.conn.requester.max_rd_atomic) &&
	    qp_state(&qp->wqp.qp) == DPV_QPS_RTS)
		return fail(EINVAL,
			    "the QP's max_rd_atomic is 0, so it cannot send a READ or atomic");
	return wr->opcode == DPV_WR_FLUSH ? check_flush(wr) : 0;
}

/* Anything but a SEND or WRITE. */
static int check_special(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length,
			 enum dpv_mw_type mw_type)
{
	uint8_t properties = wr_table[wr->opcode].properties;

	if (unlikely(wr->send_flags & DPV_SEND_INLINE))
		return fail(EINVAL, "only a SEND or WRITE can be inline");
	if (unlikely(properties & WR_NO_BUFFER && length))
		return fail(EINVAL, "the opcode %d takes no buffer, so num_sge must be 0",
			    wr->opcode);
	if (properties & WR_RD_ATOMIC)
		return check_rd_atomic(qp, wr, length);
	return wr->opcode == DPV_WR_BIND_MW ? check_bind(qp, wr, mw_type) : 0;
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

static int check_send(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t *length,
		      enum dpv_mw_type mw_type)
{
	enum dpv_qp_state state = qp_state(&qp->wqp.qp);

	if (unlikely(!qp->send_cq))
		return fail(EINVAL, "%s has no send queue", qp_type_name(qp->type));
	if (unlikely(state < DPV_QPS_RTS))
		return fail(EINVAL, "the QP is in %s, and sends need RTS", qp_state_name(state));
	if (unlikely((unsigned int)wr->opcode >= WR_OPCODES ||
		     !(wr_table[wr->opcode].qp_types & QP_TYPE_BIT(qp->type))))
		return fail(EINVAL, "the opcode %d is not one that %s supports", wr->opcode,
			    qp_type_name(qp->type));
	if (unlikely(wr->send_flags & ~SEND_FLAGS))
		return fail(EINVAL, "the send flags %#x are unknown", wr->send_flags & ~SEND_FLAGS);
	if (check_sgl(wr->sg_list, wr->num_sge, qp->cap.max_send_sge, "QP's max_send_sge"))
		return -EINVAL;
	*length = sgl_length(wr->sg_list, wr->num_sge);
	if (unlikely(*length > MAX_MESSAGE))
		return fail(EINVAL, "the message has %" PRIu64 " bytes, and the limit is %u, 2^31",
			    *length, MAX_MESSAGE);
	if (sends_have_address(qp) && !(wr_table[wr->opcode].properties & WR_LOCAL) &&
	    check_address(qp, wr, *length))
		return -EINVAL;
	if (wr_table[wr->opcode].properties & (WR_RD_ATOMIC | WR_LOCAL))
		return check_special(qp, wr, *length, mw_type);
	return wr->send_flags & DPV_SEND_INLINE ? check_inline(qp, wr, *length) : 0;
}

static void copy_inline(uint8_t *to, const struct dpv_sge *sgl, int count)
{
	for (int i = 0; i < count; to += sgl[i++].length)
		if (sgl[i].length)
			memcpy(to, (const void *)(uintptr_t)sgl[i].addr, sgl[i].length);
}

static void fill_atomic(struct send_wqe *wqe, const struct dpv_send_wr *wr)
{
	bool is_add = wr->opcode == DPV_WR_ATOMIC_FETCH_AND_ADD;

	wqe->remote_addr = wr->wr.atomic.remote_addr;
	wqe->rkey = wr->wr.atomic.rkey;
	wqe->atomic.swap_add = is_add ? wr->wr.atomic.compare_add : wr->wr.atomic.swap;
	wqe->atomic.compare = is_add ? 0 : wr->wr.atomic.compare_add;
}

static void fill_bind(struct send_wqe *wqe, const struct dpv_send_wr *wr)
{
	const struct dpv_mw_bind_info *info = &wr->wr.bind_mw.bind_info;
	struct dpv_mw *mw = wr->wr.bind_mw.mw;

	wqe->remote_addr = info->addr;
	wqe->rkey = (mw->rkey & ~KEY_TAG_MASK) | (wr->wr.bind_mw.rkey & KEY_TAG_MASK);
	wqe->window_serial = mw->window.serial;
	wqe->bind.length = info->length;
	wqe->bind.lkey = info->length ? dpv_mr_lkey(info->mr) : 0;
	wqe->bind.access = info->mw_access_flags;
	wqe->bind.tag_change = (uint8_t)(mw->rkey ^ wqe->rkey);
	mw->rkey = wqe->rkey;
}

static void fill_flush(struct send_wqe *wqe, const struct dpv_send_wr *wr)
{
	wqe->remote_addr = wr->wr.flush.remote_addr;
	wqe->rkey = wr->wr.flush.rkey;
	wqe->flush.length = wr->wr.flush.length;
	wqe->flush.placement = wr->wr.flush.type;
	wqe->flush.selectivity = wr->wr.flush.level;
}

static void fill_target(struct send_wqe *wqe, const struct dpv_send_wr *wr)
{
	if (likely(!wqe_is(wqe, WR_ATOMIC | WR_NO_BUFFER))) {
		wqe->remote_addr = wr->wr.rdma.remote_addr;
		wqe->rkey = wr->wr.rdma.rkey;
	} else if (wr->opcode == DPV_WR_BIND_MW) {
		fill_bind(wqe, wr);
	} else if (wr->opcode == DPV_WR_FLUSH) {
		fill_flush(wqe, wr);
	} else if (wr->opcode != DPV_WR_LOCAL_INV) {
		fill_atomic(wqe, wr);
	}
}

static void fill_send(struct dpv_qp *qp, struct send_wqe *wqe, const struct dpv_send_wr *wr)
{
	uint8_t properties = wr_table[wr->opcode].properties;
	unsigned int ignored =
		LIST_FLAGS | (properties & WR_TAKES_RECEIVE ? 0 : DPV_SEND_SOLICITED);

	wqe->opcode = wr->opcode;
	wqe->flags = (wr->send_flags & ~ignored) | qp->forced_flags;
	wqe->imm = wr->imm_data;
	wqe->wr_id = wr->wr_id;
	fill_target(wqe, wr);
	if (sends_have_address(qp))
		fill_address(qp, wqe, wr);
	if (wr->send_flags & DPV_SEND_INLINE)
		copy_inline((uint8_t *)wqe->sgl, wr->sg_list, wr->num_sge);
	else
		copy_sgl(wqe->sgl, wr->sg_list, wr->num_sge);
}

static int add_send(struct dpv_qp *qp, const struct dpv_send_wr *wr, uint32_t index,
		    enum dpv_mw_type mw_type)
{
	struct work_queue *sq = &qp->wqp.qp.sq;
	struct send_wqe *wqe;
	uint64_t length;

	if (check_send(qp, wr, &length, mw_type))
		return -EINVAL;
	if (unlikely(!wq_has_room(sq, index)))
		return queue_is_full(sq, "send");
	wqe = wq_slot(sq, index);
	wqe->length = (uint32_t)length;
	fill_send(qp, wqe, wr);
	return 0;
}

/* Undo what filling the WQEs from first to head has done outside them. */
static __attribute__((cold)) void take_back(struct dpv_qp *qp, const struct dpv_send_wr *wr,
					    uint32_t first, uint32_t head)
{
	for (uint32_t index = first; index != head; index++, wr = wr->next) {
		const struct send_wqe *wqe = wq_slot(&qp->wqp.qp.sq, index);

		if (wr->opcode == DPV_WR_BIND_MW)
			wr->wr.bind_mw.mw->rkey ^= wqe->bind.tag_change;
	}
}

int post_sends(struct dpv_qp *qp, struct dpv_send_wr **list, enum dpv_mw_type mw_type)
{
	uint32_t first = wq_open(&qp->wqp.qp.sq), head = first;
	struct dpv_send_wr *wr = *list;
	int error = 0;

	for (; wr; wr = wr->next, head++) {
		error = add_send(qp, wr, head, mw_type);
		if (unlikely(error))
			break;
	}
	if (unlikely(error) && (*list)->send_flags & DPV_SEND_ALL_OR_NONE) {
		take_back(qp, *list, first, head);
		head = first;
	}
	wq_close(&qp->wqp.qp.sq, head);
	if (likely(head != first))
		((*list)->send_flags & DPV_SEND_MORE ? worker_ring_softly : worker_ring)(&qp->wqp);
	*list = wr;
	return error;
}

int dpv_post_send(struct dpv_qp *qp, struct dpv_send_wr *wr, struct dpv_send_wr **bad_wr)
{
	int error = MISSING(qp) || MISSING(wr) || is_inherited(qp->device)
			    ? -errno
			    : post_sends(qp, &wr, DPV_MW_TYPE_2);

	if (unlikely(error) && bad_wr)
		*bad_wr = wr;
	return error;
}
