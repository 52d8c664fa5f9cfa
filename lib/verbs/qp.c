/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying queue pairs. */
#include <stdlib.h>

#include <rte_common.h>

#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/qp_rules.h"
#include "wire/raw.h"

static void free_qp(struct dpv_qp *qp)
{
	qp_fini(&qp->wqp.qp);
	free(qp);
}

static struct qp_shape shape_of(const struct dpv_qp *qp)
{
	const struct dpv_qp_cap *cap = &qp->cap;

	return (struct qp_shape){
		.send_cq = qp->send_cq ? &qp->send_cq->queue : NULL,
		.recv_cq = qp->recv_cq ? &qp->recv_cq->queue : NULL,
		.send_depth = cap->max_send_wr,
		.recv_depth = qp->srq && qp->type != QPT_XRC_SRQ ? 1 : cap->max_recv_wr,
		.send_size = sizeof(struct send_wqe) +
			     RTE_MAX(cap->max_send_sge * sizeof(struct dpv_sge),
				     (size_t)cap->max_inline_data),
		.recv_size = recv_wqe_size(qp->srq ? qp->srq->max_sge : cap->max_recv_sge),
		.one_poster =
			qp->device->single_threaded || qp->flags & DPV_QP_CREATE_SINGLE_THREADED,
	};
}

static struct qp_domain *domain_of(const struct dpv_qp_init_attr *attr)
{
	if (qp_type_has(attr->qp_type, IN_XRCD))
		return &attr->xrcd->domain;
	return qp_type_has(attr->qp_type, IN_RDD) ? &attr->rdd->domain : NULL;
}

static struct dpv_qp *new_qp(struct dpv_device *device, struct dpv_pd *pd,
			     const struct dpv_qp_init_attr *attr)
{
	static _Atomic uint64_t qps_ever;
	struct dpv_qp *qp = aligned_alloc(alignof(struct dpv_qp), sizeof(*qp));
	struct qp_shape shape;

	if (!qp)
		return NULL;
	*qp = (struct dpv_qp){
		.wqp.qp = {
			.domain = { .keys = &device->keys, .pd = pd, .qp = ++qps_ever },
			.recv_domain = { .keys = &device->keys, .pd = attr->srq ? attr->srq->pd : pd },
			.srq = attr->srq ? &attr->srq->queue : NULL,
		},
		.type = attr->qp_type,
		.flags = attr->flags,
		.context = attr->qp_context,
		.srq = attr->srq,
		.device = device,
		.pd = pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.domain = domain_of(attr),
		.raw_protocol = attr->raw_protocol,
		.cap = attr->cap,
		.forced_flags = attr->sq_sig_all ? DPV_SEND_SIGNALED : 0,
	};
	if (qp->type == DPV_QPT_RAW_IPV6)
		qp->wqp.qp.next_header = attr->raw_protocol;
	shape = shape_of(qp);
	if (!qp_init(&qp->wqp.qp, qp_types[qp->type].kind, &shape))
		return qp;
	free_qp(qp);
	return NULL;
}

static void count_as_user(const struct dpv_qp *qp, int change)
{
	/* An XRC SRQ is counted as itself. */
	if (qp->pd && qp->type != QPT_XRC_SRQ)
		qp->pd->users += change;
	if (qp->send_cq)
		qp->send_cq->users += change;
	if (qp->recv_cq)
		qp->recv_cq->users += change;
	if (qp->srq)
		qp->srq->users += change;
	if (qp->domain)
		qp->domain->users += change;
}

static uint32_t protocol_of(const struct dpv_qp *qp)
{
	return qp->raw_protocol + (qp->type == DPV_QPT_RAW_IPV6 ? RAW_NEXT_HEADER : 0);
}

static bool has_protocol(const struct dpv_qp *qp)
{
	return qp_type_has(qp->type, IS_RAW) &&
	       (qp->raw_protocol || qp->device->crew.is_promiscuous);
}

static int attach(struct dpv_device *device, struct dpv_qp *qp)
{
	uint32_t num = id_pool_take(&device->qp_nums);

	if (!num)
		return fail(ENOSPC, "the device already has %d QPs, which is its limit",
			    END_QP_NUM - FIRST_QP_NUM);
	if (has_protocol(qp) && worker_claim_protocol(&device->crew, protocol_of(qp), &qp->wqp)) {
		id_pool_return(&device->qp_nums, num);
		return -errno;
	}
	qp->wqp.qp.num = device->crew.qp_base | num;
	if (qp->domain)
		qp_join_group(&qp->wqp.qp, &qp->domain->group);
	worker_attach(qp_place(qp), &qp->wqp, qp);
	qp_reset_attr(qp);
	count_as_user(qp, 1);
	LIST_INSERT_HEAD(&device->qps, qp, in_device);
	if (qp_type_has(qp->type, USES_AH))
		LIST_INSERT_HEAD(&qp->pd->datagram_qps, qp, in_pd);
	return 0;
}

struct dpv_qp *qp_create(struct dpv_device *device, struct dpv_pd *pd,
			 const struct dpv_qp_init_attr *attr)
{
	struct dpv_qp *qp;
	int error;

	if (device->is_shared)
		return fail_null(EOPNOTSUPP, "a device that shares its port has no QPs of its own");
	if (device->crew.is_promiscuous &&
	    (attr->qp_type != DPV_QPT_RAW_ETHERTYPE || attr->raw_protocol))
		return fail_null(EOPNOTSUPP, "a promiscuous device has only a raw Ethertype QP, "
					     "with a raw_protocol of 0");
	qp = new_qp(device, pd, attr);
	if (!qp)
		return fail_null(ENOMEM, "there is no memory for a QP with queues of that size");
	device_lock(device);
	error = attach(device, qp);
	device_unlock(device);
	if (!error)
		return qp;
	free_qp(qp);
	errno = -error;
	return NULL;
}

int dpv_destroy_qp(struct dpv_qp *qp)
{
	struct dpv_device *device;

	if (MISSING(qp))
		return -EINVAL;
	if (is_inherited(qp->device))
		return 0;
	if (qp->wqp.groups)
		return fail(EBUSY, "the QP is still attached to %u multicast groups",
			    qp->wqp.groups);
	device = qp->device;
	device_lock(device);
	worker_detach(&qp->wqp);
	LIST_REMOVE(qp, in_device);
	id_pool_return(&device->qp_nums, qp_index(&device->crew, qp->wqp.qp.num));
	if (qp->cm_id)
		qp->cm_id->qp = NULL;
	count_as_user(qp, -1);
	if (qp_type_has(qp->type, USES_AH))
		LIST_REMOVE(qp, in_pd);
	if (qp->domain)
		qp_leave_group(&qp->wqp.qp);
	if (has_protocol(qp))
		worker_release_protocol(&device->crew, protocol_of(qp));
	device_unlock(device);
	free_qp(qp);
	return 0;
}

static int set_ethertype(struct dpv_qp *qp, uint16_t ethertype)
{
	struct crew *crew = &qp->device->crew;

	if (ethertype == qp->raw_protocol)
		return 0;
	if (ethertype && worker_claim_protocol(crew, ethertype, &qp->wqp))
		return -errno;
	if (has_protocol(qp))
		worker_release_protocol(crew, protocol_of(qp));
	qp->raw_protocol = ethertype;
	return 0;
}

int dpv_set_ethertype(struct dpv_qp *qp, uint16_t ethertype)
{
	int error;

	if (MISSING(qp) || is_inherited(qp->device))
		return -errno;
	if (qp->type != DPV_QPT_RAW_ETHERTYPE || qp->device->crew.is_promiscuous)
		return fail(EINVAL,
			    "only a raw Ethertype QP of an ordinary device has an Ethertype");
	if (qp_check_protocol(qp->type, ethertype))
		return -EINVAL;
	device_lock(qp->device);
	error = set_ethertype(qp, ethertype);
	device_unlock(qp->device);
	return error;
}

int dpv_query_qp_init_attr(struct dpv_qp *qp, struct dpv_qp_init_attr *attr)
{
	if (MISSING(qp) || MISSING(attr) || is_inherited(qp->device))
		return -errno;
	*attr = (struct dpv_qp_init_attr){
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.cap = qp->cap,
		.qp_type = qp->type,
		.sq_sig_all = qp->forced_flags != 0,
		.flags = qp->flags,
		.srq = qp->srq,
		.qp_context = qp->context,
		.xrcd = qp->type == DPV_QPT_XRC_RECV ? (struct dpv_xrcd *)qp->domain : NULL,
		.rdd = qp->type == DPV_QPT_RD ? (struct dpv_rdd *)qp->domain : NULL,
		.raw_protocol = qp->raw_protocol,
	};
	return 0;
}

void *dpv_qp_context(const struct dpv_qp *qp)
{
	return qp ? qp->context : NULL;
}

uint32_t dpv_qp_num(const struct dpv_qp *qp)
{
	return qp ? qp->wqp.qp.num : 0;
}

unsigned int dpv_qp_worker(const struct dpv_qp *qp)
{
	return qp ? worker_of(&qp->wqp)->index : 0;
}

const char *dpv_qp_error(const struct dpv_qp *qp)
{
	return qp && qp_has_failed(&qp->wqp.qp) ? qp->wqp.qp.error : NULL;
}
