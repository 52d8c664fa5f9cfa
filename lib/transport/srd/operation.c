/* SPDX-License-Identifier: BSD-3-Clause */
/* From a send to its segments, and from their ends to its completion. */
#include <stdlib.h>

#include <rte_common.h>

#include "transport/srd/srd.h"

static struct srd_operation *take_operation(struct qp *qp)
{
	struct srd *srd = qp->srd;
	struct srd_operation *operation = TAILQ_FIRST(&srd->spare_operations);

	if (operation) {
		TAILQ_REMOVE(&srd->spare_operations, operation, entry);
		return operation;
	}
	operation = &srd->operations[srd->operations_made];
	operation->wqe = (void *)(srd->wqes + (size_t)srd->operations_made++ * qp->sq.stride);
	return operation;
}

static void enqueue(struct srd_operation *operation)
{
	TAILQ_INSERT_TAIL(&operation->flow->queues[operation->is_closing], operation, entry);
	operation->ticket = operation->flow->tickets++;
	operation->is_queued = true;
}

static void dequeue(struct srd_operation *operation)
{
	if (operation->is_queued)
		TAILQ_REMOVE(&operation->flow->queues[operation->is_closing], operation, entry);
	operation->is_queued = false;
}

/* Whether the packet that takes the peer's receive holds all of the data. */
static bool is_one_packet(const struct qp *qp, const struct send_wqe *wqe)
{
	return wr_table[wqe->opcode].operation == SEND_FIRST ||
	       (wqe_is(wqe, WR_HAS_IMM) && wqe->length + sizeof(struct immdt) <= qp->conn.path.mtu);
}

/* A buffer at fault is found before the peer sees any of a request. */
static enum dpv_wc_status check(const struct qp *qp, const struct send_wqe *wqe)
{
	uint32_t access = wqe_is(wqe, WR_RD_ATOMIC) ? DPV_ACCESS_LOCAL_WRITE : 0;
	struct span spans[MAX_SGE];

	if (unlikely(!wqe->ud.path))
		return DPV_WC_LOC_QP_OP_ERR;
	if (wqe->flags & DPV_SEND_INLINE || (!access && wqe->length <= qp->conn.path.mtu))
		return DPV_WC_SUCCESS;
	return sgl_resolve(&qp->domain, wqe->sgl, access, 0, wqe->length, spans) < 0
		       ? DPV_WC_LOC_PROT_ERR
		       : DPV_WC_SUCCESS;
}

void operation_start(struct qp *qp, const struct send_wqe *wqe, uint64_t now)
{
	enum dpv_wc_status status = check(qp, wqe);
	struct flow *flow = status ? NULL : flow_get(qp, wqe);
	struct srd_operation *operation;

	qp->conn.requester.unstarted++;
	if (unlikely(!flow)) {
		status = status ? status : DPV_WC_LOC_QP_OP_ERR;
		srd_tell_failure(qp, wqe, status, NULL);
		sq_complete(qp, wqe, status);
		return;
	}
	operation = take_operation(qp);
	*operation = (struct srd_operation){
		.wqe = memcpy(operation->wqe, wqe, qp->sq.stride),
		.flow = flow,
		.is_closing = is_one_packet(qp, wqe),
	};
	enqueue(operation);
	if (!flow->operations++)
		flow->progress_at = now;
	if (flow->list != &qp->srd->ready)
		flow_update(qp, flow, now);
}

static void finish_if_done(struct qp *qp, struct srd_operation *operation)
{
	if (operation->segments || operation->is_queued)
		return;
	if (!operation->status && !operation->is_closing && wqe_is(operation->wqe, WR_HAS_IMM)) {
		operation->is_closing = true;
		enqueue(operation);
		return;
	}
	if (unlikely(operation->status))
		srd_tell_failure(qp, operation->wqe, operation->status, operation->flow);
	if (likely(qp_state(qp) != DPV_QPS_RESET))
		sq_complete(qp, operation->wqe, operation->status);
	operation->flow->operations--;
	operation->flow = NULL;
	TAILQ_INSERT_HEAD(&qp->srd->spare_operations, operation, entry);
}

static uint64_t *word_of(struct flow *flow, uint32_t psn)
{
	return &flow->unanswered[psn % SRD_SPAN / 64];
}

static uint64_t bit_of(uint32_t psn)
{
	return UINT64_C(1) << psn % 64;
}

static void condemn(struct srd_operation *operation, enum dpv_wc_status status)
{
	if (!operation->status)
		operation->status = status;
	dequeue(operation);
}

/* The pool grows to the most that have been in flight, so silent peers cannot use it up. */
static struct segment *take_segment(struct srd *srd)
{
	struct segment *segment = TAILQ_FIRST(&srd->spare_segments);

	if (unlikely(!segment))
		return malloc(sizeof(*segment));
	TAILQ_REMOVE(&srd->spare_segments, segment, entry);
	return segment;
}

struct segment *segment_cut(struct qp *qp, struct srd_operation *operation, uint64_t now)
{
	struct flow *flow = operation->flow;
	struct segment *segment = take_segment(qp->srd);
	uint32_t left = operation->wqe->length - operation->offset;

	if (unlikely(!segment)) {
		condemn(operation, DPV_WC_LOC_QP_OP_ERR);
		finish_if_done(qp, operation);
		return NULL;
	}
	*segment = (struct segment){
		.operation = operation,
		.first_sent_at = now,
		.psn = flow->next_psn++,
		.offset = operation->offset,
		.length = RTE_MIN(left, qp->conn.path.mtu),
	};
	*word_of(flow, segment->psn) |= bit_of(segment->psn);
	TAILQ_INSERT_TAIL(&flow->segments, segment, entry);
	flow->in_flight++;
	operation->segments++;
	operation->offset += segment->length;
	if (segment->length == left)
		dequeue(operation);
	return segment;
}

static void release(struct srd *srd, struct segment *segment)
{
	struct flow *flow = segment->operation->flow;

	TAILQ_REMOVE(&flow->segments, segment, entry);
	TAILQ_INSERT_HEAD(&srd->spare_segments, segment, entry);
	if (segment->is_lost)
		flow->lost--;
	else
		flow->in_flight--;
	segment->operation->segments--;
	*word_of(flow, segment->psn) &= ~bit_of(segment->psn);
	while (flow->base != flow->next_psn && !(*word_of(flow, flow->base) & bit_of(flow->base)))
		flow->base++;
}

void segment_finish(struct qp *qp, struct segment *segment, enum dpv_wc_status status)
{
	release(qp->srd, segment);
	if (unlikely(status))
		condemn(segment->operation, status);
	finish_if_done(qp, segment->operation);
}

void segment_put_off(struct qp *qp, struct segment *segment)
{
	release(qp->srd, segment);
	segment->operation->offset = segment->offset;
	enqueue(segment->operation);
}

void operations_end(struct qp *qp, struct flow *flow, enum dpv_wc_status status)
{
	struct srd_operation *operation, *next;

	while (!TAILQ_EMPTY(&flow->segments))
		segment_finish(qp, TAILQ_FIRST(&flow->segments), status);
	for (size_t i = 0; i < RTE_DIM(flow->queues); i++) {
		for (operation = TAILQ_FIRST(&flow->queues[i]); operation; operation = next) {
			next = TAILQ_NEXT(operation, entry);
			condemn(operation, status);
			finish_if_done(qp, operation);
		}
	}
}
