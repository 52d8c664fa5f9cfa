/* SPDX-License-Identifier: BSD-3-Clause */
/* From the terms of a connection to the attributes of its QP. */
#include "verbs/cm.h"
#include "verbs/qp_rules.h"

static const struct {
	enum dpv_qp_type active;
	enum dpv_qp_type passive;
} types_by_service[] = {
	[CM_SERVICE_RC] = { DPV_QPT_RC, DPV_QPT_RC },
	[CM_SERVICE_UC] = { DPV_QPT_UC, DPV_QPT_UC },
	[CM_SERVICE_RD] = { QPT_EEC, QPT_EEC },
	[CM_SERVICE_EXTENDED] = { DPV_QPT_XRC_SEND, DPV_QPT_XRC_RECV },
};

int cm_service_of(enum dpv_qp_type type)
{
	for (size_t service = 0; service < RTE_DIM(types_by_service); service++)
		if (types_by_service[service].active == type)
			return (int)service;
	return -1;
}

enum dpv_qp_type id_qp_type(const struct dpv_cm_id *id)
{
	if (id->qp)
		return id->qp->type;
	if (cm_is_datagram(id))
		return DPV_QPT_UD;
	return id->is_active ? types_by_service[id->request.service_type].active
			     : types_by_service[id->request.service_type].passive;
}

int id_check_type(const struct dpv_cm_id *id, enum dpv_qp_type type)
{
	if (cm_is_datagram(id) && type != DPV_QPT_UD && type != DPV_QPT_SRD)
		return fail(
			EINVAL,
			"qp_type does not suit the port space: the id needs a UD QP or an SRD QP");
	if (cm_is_datagram(id))
		return 0;
	if (id->request.attribute == CM_REQ && !id->is_active)
		return type == id_qp_type(id)
			       ? 0
			       : fail(EINVAL, "the request needs %s", qp_type_name(id_qp_type(id)));
	if (cm_service_of(type) < 0)
		return fail(EINVAL,
			    "qp_type does not suit the port space: the id needs an RC QP, a UC QP, "
			    "an XRC initiator or an EE context");
	return 0;
}

uint8_t gid_index(const struct dpv_device *device, const union dpv_gid *gid)
{
	const struct ip_config *config = device_addresses(device);
	const struct ip_address *address = ip_find(config, gid);

	return address ? (uint8_t)(address - config->addresses) : 0;
}

struct dpv_ah_attr id_ah_attr(const struct dpv_cm_id *id)
{
	return (struct dpv_ah_attr){
		.grh = { .dgid = id->route.dest_ip,
			 .sgid_index = gid_index(device_of_id(id), &id->route.source_ip),
			 .traffic_class = id->request.traffic_class },
		.sl = id->request.sl % 8,
	};
}

void id_default_reply(struct dpv_cm_id *id)
{
	if (id->state != CM_REQ_RCVD)
		return;
	id->reply.responder_resources = RTE_MIN(id->request.initiator_depth, MAX_RD_ATOMIC);
	id->reply.initiator_depth = RTE_MIN(id->request.responder_resources, MAX_RD_ATOMIC);
}

static struct dpv_qp_attr qp_attr_of(const struct dpv_cm_id *id)
{
	const struct cm_message *ours = cm_our_terms(id), *theirs = cm_peer_terms(id);

	return (struct dpv_qp_attr){
		.path_mtu = id->request.path_mtu,
		.rq_psn = ours->starting_psn,
		.sq_psn = theirs->starting_psn,
		.dest_qp_num = cm_connected_num(&id->request, theirs),
		.qp_access_flags = REMOTE_ACCESS | DPV_ACCESS_FLUSH_GLOBAL,
		.ah_attr = id_ah_attr(id),
		.pkey_index = RTE_MAX(cm_find_pkey(id->cm, id->request.pkey), 0),
		.port_num = 1,
		.max_rd_atomic = RTE_MIN(ours->initiator_depth, theirs->responder_resources),
		.max_dest_rd_atomic = ours->responder_resources,
		.min_rnr_timer = DEFAULT_MIN_RNR_TIMER,
		.timeout = id->request.ack_timeout,
		.retry_cnt = id->request.retry_count,
		.rnr_retry = theirs->rnr_retry_count,
		.qkey = DPV_CM_QKEY,
	};
}

int id_connect_qp(struct dpv_cm_id *id)
{
	struct dpv_qp_attr attr = qp_attr_of(id);

	/* The application may have narrowed them in INIT. */
	if (qp_state(&id->qp->wqp.qp) == DPV_QPS_INIT)
		attr.qp_access_flags = id->qp->attr.qp_access_flags;
	return qp_connect(id->qp, &attr);
}

void id_settle_qp(const struct dpv_cm_id *id)
{
	if (id->qp && id->qp->wqp.must_end)
		worker_end(&id->qp->wqp);
}

static int init_qp_attr(const struct dpv_cm_id *id, struct dpv_qp_attr *attr, unsigned int *mask)
{
	static const unsigned int masks[] = {
		[DPV_QPS_INIT] = INIT_ATTRS, [DPV_QPS_RTR] = RTR_ATTRS, [DPV_QPS_RTS] = RTS_ATTRS
	};
	enum dpv_qp_state state = attr->qp_state;

	if (state < DPV_QPS_INIT || state > DPV_QPS_RTS)
		return fail(EINVAL, "qp_state must be INIT, RTR or RTS");
	if (state != DPV_QPS_INIT && !cm_is_datagram(id) &&
	    (id->state < CM_REP_RCVD || id->state > CM_ESTABLISHED))
		return id->status ? id_failure(id)
				  : fail(EINVAL, "the id has no peer whose terms are known");
	*attr = qp_attr_of(id);
	attr->qp_state = state;
	*mask = DPV_QP_STATE | (masks[state] & qp_type_attrs(id_qp_type(id)));
	return 0;
}

int dpv_cm_init_qp_attr(struct dpv_cm_id *id, struct dpv_qp_attr *attr, unsigned int *mask)
{
	if (MISSING(attr) || MISSING(mask) || !LOCK_ID(id))
		return -errno;
	return cm_unlock(device_of_id(id), init_qp_attr(id, attr, mask));
}

static int check_new_qp(const struct dpv_cm_id *id, const struct dpv_device *device,
			enum dpv_qp_type type)
{
	if (device != device_of_id(id))
		return fail(EINVAL, "the %s belongs to another device",
			    type == QPT_EEC || type == DPV_QPT_XRC_RECV ? "domain" : "PD");
	if (id->qp || id->was_established ||
	    (id->state != CM_IDLE && id->state != CM_REQ_RCVD && id->state != CM_CLOSED))
		return fail(EINVAL, "the id has a QP already, listens or has connected");
	return id_check_type(id, type);
}

static int give_qp(struct dpv_cm_id *id, struct dpv_qp *qp)
{
	if (check_new_qp(id, qp->device, qp->type))
		return -EINVAL;
	id->qp = qp;
	qp->cm_id = id;
	return 0;
}

static int start_qp(struct dpv_qp *qp, struct dpv_qp_attr attr)
{
	if (qp_type_has(qp->type, USES_AH))
		return dpv_connect_qp(qp, NULL, &attr, DPV_QP_QKEY | DPV_QP_PKEY_INDEX);
	attr.qp_state = DPV_QPS_INIT;
	return dpv_modify_qp(qp, &attr, DPV_QP_STATE | (INIT_ATTRS & qp_type_attrs(qp->type)));
}

/* Takes NULL too. The QP is destroyed if the id cannot have it. */
static struct dpv_qp *adopt_qp(struct dpv_cm_id *id, struct dpv_qp *qp, struct dpv_qp_attr first)
{
	int error;

	if (!qp)
		return NULL;
	error = start_qp(qp, first);
	if (!error) {
		device_lock(device_of_id(id));
		error = cm_unlock(device_of_id(id), give_qp(id, qp));
	}
	if (!error)
		return qp;
	dpv_destroy_qp(qp);
	errno = -error;
	return NULL;
}

struct dpv_qp *dpv_cm_create_qp(struct dpv_cm_id *id, struct dpv_pd *pd,
				const struct dpv_qp_init_attr *attr)
{
	struct dpv_qp_init_attr init;
	struct dpv_qp_attr first;
	int error;

	if (MISSING(attr) || !LOCK_ID(id))
		return NULL;
	init = *attr;
	init.qp_type = attr->qp_type ? attr->qp_type : id_qp_type(id);
	first = qp_attr_of(id);
	if (init.qp_type == QPT_EEC || init.qp_type == DPV_QPT_RD)
		error = fail(EINVAL, "on RD an id connects an EE context: see dpv_cm_create_eec()");
	else if (init.qp_type == DPV_QPT_XRC_RECV)
		error = MISSING(attr->xrcd)
				? -EINVAL
				: check_new_qp(id, attr->xrcd->domain.device, init.qp_type);
	else
		error = MISSING(pd) ? -EINVAL : check_new_qp(id, pd->device, init.qp_type);
	if (cm_unlock(device_of_id(id), error))
		return NULL;
	return adopt_qp(id, dpv_create_qp(pd, &init), first);
}

struct dpv_eec *dpv_cm_create_eec(struct dpv_cm_id *id, struct dpv_rdd *rdd)
{
	struct dpv_qp_attr first;

	if (MISSING(rdd) || !LOCK_ID(id))
		return NULL;
	first = qp_attr_of(id);
	if (cm_unlock(device_of_id(id), check_new_qp(id, rdd->domain.device, QPT_EEC)))
		return NULL;
	return (struct dpv_eec *)adopt_qp(id, (struct dpv_qp *)dpv_create_eec(rdd), first);
}

int dpv_cm_join_multicast(struct dpv_cm_id *id, const union dpv_gid *group,
			  struct dpv_ah_attr *ah_attr)
{
	const struct ip_address *from;
	struct dpv_qp *qp;
	union dpv_gid own;

	if (MISSING(group) || !LOCK_ID(id))
		return -errno;
	crew_refresh(&device_of_id(id)->crew);
	qp = id->qp;
	own = id->local.gid;
	device_unlock(device_of_id(id));
	if (!qp)
		return fail(EINVAL, "the id has no QP to attach");
	if (dpv_attach_mcast(qp, group))
		return -errno;
	from = ip_find(device_addresses(qp->device), &own);
	if (!from || !gid_same_version(&own, group))
		from = ip_source_for(device_addresses(qp->device), group);
	if (ah_attr)
		*ah_attr = (struct dpv_ah_attr){
			.grh = { .dgid = *group,
				 .sgid_index = from ? gid_index(qp->device, &from->gid) : 0 }
		};
	return 0;
}
