/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting, accepting, rejecting and disconnecting. */
#include "verbs/cm.h"
#include "verbs/qp_rules.h"
#include "wire/inet.h"

enum {
	/* What we tell a peer of our own answers: within 16 times 0.54 s. */
	CM_TIMEOUT = 17,
	CM_RETRIES = 15,
	/* What Linux puts in the fields that mean nothing to RoCE. */
	PERMISSIVE_LID = 0xffff,
	PACKET_RATE = 3,
	TARGET_ACK_DELAY = 15,
	PARAM_FLAGS = DPV_CM_LITERAL | DPV_CM_AWAIT_LISTENER,
};

#define LISTENER_GRACE (500 * MSEC)

static const struct dpv_cm_param default_param;

static bool may_connect(const struct dpv_cm_id *id)
{
	return id->state == CM_IDLE ||
	       (id->state == CM_CLOSED && id->is_active && !id->was_established && !id->is_blocked);
}

static int choose_source(const struct dpv_cm_id *id, const union dpv_gid *dest,
			 struct dpv_ah_attr *av)
{
	const struct dpv_device *device = device_of_id(id);
	const struct ip_address *from = ip_source_for(device_addresses(device), dest);
	int is_reachable = true;

	*av = (struct dpv_ah_attr){ .grh.dgid = *dest };
	if (id->has_fixed_address && ip_find(device_addresses(device), &id->local.gid))
		av->grh.sgid_index = gid_index(device, &id->local.gid);
	else if (from)
		av->grh.sgid_index = gid_index(device, &from->gid);
	else
		is_reachable = ip_is_ours(&device->crew.ip, dest);
	if (!is_reachable)
		return fail(ENETUNREACH, "the device has no address of the IP version of %s",
			    GID_TEXT(dest));
	return RTE_MIN(is_reachable, 0);
}

static int resolve(struct dpv_cm_id *id, const struct dpv_cm_addr *peer)
{
	struct dpv_device *device = device_of_id(id);
	struct neighbour *next_hop;
	struct dpv_ah_attr av;
	struct route route;
	bool is_local;

	if (DIRTY(peer->reserved))
		return -EINVAL;
	if (!may_connect(id))
		return fail(EINVAL, "the id listens, or is or has been connected");
	if (gid_is_zero(&peer->gid) || gid_is_multicast(&peer->gid))
		return fail(EINVAL, "the peer's address, %s, is not that of a single host",
			    GID_TEXT(&peer->gid));
	crew_refresh(&device->crew);
	next_hop = choose_source(id, &peer->gid, &av) ? NULL : av_resolve(device, &av, &route);
	if (!next_hop)
		return -errno;
	if (id->next_hop)
		neighbour_put(&device->crew.ip, id->next_hop);
	id->next_hop = next_hop;
	id->route = route;
	id->peer = *peer;
	is_local = gid_equal(&route.source_ip, &route.dest_ip);
	if (!is_local)
		id->local.gid = route.source_ip;
	else if (!id->has_fixed_address || !gid_same_version(&id->local.gid, &peer->gid))
		id->local.gid = peer->gid;
	if (!id->local.port)
		id->local.port = cm_next_port(id->cm);
	return 0;
}

int dpv_cm_resolve(struct dpv_cm_id *id, const struct dpv_cm_addr *peer)
{
	if (MISSING(peer) || !LOCK_ID(id))
		return -errno;
	return cm_unlock(device_of_id(id), resolve(id, peer));
}

static int check_private_data(const void *data, uint32_t length, enum cm_attribute attribute)
{
	if (length && !data)
		return fail(EINVAL, "private_data_len is %u, but private_data is NULL", length);
	return check_range("private_data_len", length, 0, cm_private_room(attribute));
}

static int check_param(const struct dpv_cm_id *id, const struct dpv_cm_param *param,
		       enum cm_attribute attribute)
{
	if (DIRTY(param->reserved) ||
	    check_private_data(param->private_data, param->private_data_len, attribute) ||
	    check_range("responder_resources", param->responder_resources, 0, MAX_RD_ATOMIC) ||
	    check_range("initiator_depth", param->initiator_depth, 0, MAX_RD_ATOMIC) ||
	    check_range("retry_count", param->retry_count, 0, 7) ||
	    check_range("rnr_retry_count", param->rnr_retry_count, 0, RNR_RETRY_FOREVER) ||
	    check_range("ack_timeout", param->ack_timeout, 0, 31) ||
	    check_range("path_mtu", param->path_mtu, 0, DPV_MTU_4096))
		return -EINVAL;
	if (param->flags & ~PARAM_FLAGS)
		return fail(EINVAL, "the flags %#x are unknown", param->flags & ~PARAM_FLAGS);
	if (!id->qp && (param->qp_type == DPV_QPT_RD || param->qp_type == QPT_EEC ||
			(attribute == CM_REP && id_qp_type(id) == QPT_EEC)))
		return fail(EINVAL, "on RD an id needs an EE context from dpv_cm_create_eec()");
	if (param->qp_type &&
	    id_check_type(id, param->qp_type == DPV_QPT_RD ? QPT_EEC : param->qp_type))
		return -EINVAL;
	if (id->qp && id->qp->type == QPT_EEC)
		return check_range("qp_num", param->qp_num, 0, DPV_MULTICAST_QPN - 1);
	if (id->qp || attribute == CM_SIDR_REQ)
		return 0;
	if (!param->qp_num)
		return fail(EINVAL,
			    "the id has no QP: make one with dpv_cm_create_qp(), or give qp_num");
	return check_range("qp_num", param->qp_num, FIRST_QP_NUM, DPV_MULTICAST_QPN - 1);
}

static uint8_t term(const struct dpv_cm_param *param, uint8_t value, uint8_t fallback)
{
	return value || param->flags & DPV_CM_LITERAL ? value : fallback;
}

/* What both ends say. terms holds the default depths. */
static void fill_terms(struct dpv_cm_id *id, struct cm_message *terms,
		       const struct dpv_cm_param *param)
{
	bool is_rd = id->request.service_type == CM_SERVICE_RD;

	id->our_qp_num = id->qp ? dpv_qp_num(id->qp) : param->qp_num;
	if (cm_connects_by_eec(&id->request, terms)) {
		terms->eec_num = id->our_qp_num;
		terms->qp_num = is_rd ? param->qp_num : 0;
		terms->qkey = is_rd ? param->qkey : 0;
	} else {
		terms->qp_num = id->our_qp_num;
	}
	terms->srq = id->qp ? id->qp->srq != NULL : param->srq != 0;
	terms->flow_control = !terms->srq && id->request.service_type <= CM_SERVICE_UC;
	terms->ca_guid = cm_guid(id);
	terms->responder_resources =
		term(param, param->responder_resources, terms->responder_resources);
	terms->initiator_depth = term(param, param->initiator_depth, terms->initiator_depth);
	terms->rnr_retry_count = term(param, param->rnr_retry_count, RNR_RETRY_FOREVER);
	memset(terms->private_data, 0, sizeof(terms->private_data));
	if (param->private_data_len)
		memcpy(terms->private_data, param->private_data, param->private_data_len);
}

static void fill_request(struct dpv_cm_id *id, const struct dpv_cm_param *param)
{
	enum dpv_mtu mtu = ip_path_mtu(id->cm->ip, &id->route.dest_ip);
	int service =
		RTE_MAX(cm_service_of(id->qp ? id->qp->type : param->qp_type), (int)CM_SERVICE_RC);

	id->request = (struct cm_message){
		.attribute = cm_is_datagram(id) ? CM_SIDR_REQ : CM_REQ,
		.service_id = service_id_of(id->port_space, id->peer.port),
		.service_type = service,
		.extended_service = service == CM_SERVICE_EXTENDED ? CM_EXTENDED_XRC : 0,
		.starting_psn = entropy_take(&id->cm->entropy, 3),
		.pkey = id->cm->pkeys.values[id->qp ? id->qp->attr.pkey_index : 0],
		.responder_resources = DEFAULT_RD_ATOMIC,
		.initiator_depth = DEFAULT_RD_ATOMIC,
		.retry_count = term(param, param->retry_count, DEFAULT_RETRY_CNT),
		.ack_timeout = param->ack_timeout ? param->ack_timeout : DEFAULT_TIMEOUT,
		.path_mtu = param->path_mtu ? RTE_MIN(param->path_mtu, mtu) : mtu,
		.traffic_class = param->traffic_class,
		.remote_cm_timeout = CM_TIMEOUT,
		.local_cm_timeout = CM_TIMEOUT,
		.max_cm_retries = CM_RETRIES,
		.local_lid = PERMISSIVE_LID,
		.remote_lid = PERMISSIVE_LID,
		.packet_rate = PACKET_RATE,
		.hop_limit = DEFAULT_TTL,
		.local_gid = id->route.source_ip,
		.remote_gid = id->route.dest_ip,
		.ip_version = gid_is_ipv4(&id->peer.gid) ? 4 : 6,
		.source_port = id->local.port,
		.source_ip = id->local.gid,
		.dest_ip = id->peer.gid,
	};
	fill_terms(id, &id->request, param);
}

static int finish(struct dpv_cm_id *id)
{
	int result = id_outcome(id);

	id_unblock(id);
	return result;
}

static int connect_id(struct dpv_cm_id *id, const struct dpv_cm_addr *peer,
		      const struct dpv_cm_param *param)
{
	const struct dpv_cm_addr known = id->peer;
	uint64_t now;

	if (!peer && !id->next_hop)
		return fail(EINVAL, "dpv_cm_connect: peer is NULL, and none was resolved");
	if (check_param(id, param, cm_is_datagram(id) ? CM_SIDR_REQ : CM_REQ) ||
	    resolve(id, peer ? peer : &known) || id_block(id))
		return -errno;
	fill_request(id, param);
	now = crew_now(&device_of_id(id)->crew);
	id->listener_due_at = param->flags & DPV_CM_AWAIT_LISTENER ? now + LISTENER_GRACE : 0;
	cm_connect(id, now, param->timeout_ms * MSEC);
	return finish(id);
}

int dpv_cm_connect(struct dpv_cm_id *id, const struct dpv_cm_addr *peer,
		   const struct dpv_cm_param *param)
{
	if (!LOCK_ID(id))
		return -errno;
	return cm_unlock(device_of_id(id), connect_id(id, peer, param ? param : &default_param));
}

static int accept_id(struct dpv_cm_id *id, const struct dpv_cm_param *param)
{
	struct cm_message *reply = &id->reply;

	if (id->state == CM_CLOSED && !id->is_active && id->status)
		return id_failure(id);
	if (id->state != CM_REQ_RCVD)
		return fail(EINVAL, "the id holds no request to accept");
	if (check_param(id, param, cm_is_datagram(id) ? CM_SIDR_REP : CM_REP))
		return -EINVAL;
	id_default_reply(id);
	fill_terms(id, reply, param);
	reply->initiator_depth = RTE_MIN(reply->initiator_depth, id->request.responder_resources);
	reply->target_ack_delay = TARGET_ACK_DELAY;
	if (cm_is_datagram(id)) {
		reply->qkey = id->qp ? id->qp->attr.qkey : DPV_CM_QKEY;
	} else if (id_block(id) || (id->qp && id_connect_qp(id))) {
		int error = -errno;

		id_unblock(id);
		return error;
	}
	cm_accept(id, crew_now(&device_of_id(id)->crew), param->timeout_ms * MSEC);
	return finish(id);
}

int dpv_cm_accept(struct dpv_cm_id *id, const struct dpv_cm_param *param)
{
	return LOCK_ID(id)
		       ? cm_unlock(device_of_id(id), accept_id(id, param ? param : &default_param))
		       : -errno;
}

static int reject_id(struct dpv_cm_id *id, const void *data, uint32_t length)
{
	if (check_private_data(data, length, cm_is_datagram(id) ? CM_SIDR_REP : CM_REJ))
		return -EINVAL;
	/* The peer may give up first at any moment, which is no fault of the caller's. */
	if (id->state == CM_CLOSED && id->status)
		return 0;
	if (id->state != CM_REQ_RCVD && (id->state != CM_REP_RCVD || id->events))
		return fail(EINVAL, "the id holds no request or acceptance to refuse");
	cm_reject(id, REJ_CONSUMER, data, length);
	return 0;
}

int dpv_cm_reject(struct dpv_cm_id *id, const void *private_data, uint32_t private_data_len)
{
	return LOCK_ID(id)
		       ? cm_unlock(device_of_id(id), reject_id(id, private_data, private_data_len))
		       : -errno;
}

static int establish_id(struct dpv_cm_id *id)
{
	if (id->state == CM_CLOSED && id->is_active && id->status)
		return id_failure(id);
	if (id->state != CM_REP_RCVD || id->events)
		return fail(EINVAL,
			    "the id has taken no CONNECT_RESPONSE that waits to be confirmed");
	cm_establish(id);
	return 0;
}

int dpv_cm_establish(struct dpv_cm_id *id)
{
	return LOCK_ID(id) ? cm_unlock(device_of_id(id), establish_id(id)) : -errno;
}

static int disconnect_id(struct dpv_cm_id *id)
{
	int error = 0;

	if (id->state == CM_ESTABLISHED || id->state == CM_REP_SENT)
		cm_disconnect(id, crew_now(&device_of_id(id)->crew));
	else if (!id->was_established)
		return fail(ENOTCONN, "the id has never been connected");
	id_settle_qp(id);
	/* Another thread may be waiting for the same event, which it must then get. */
	if (id->channel || id->waiters)
		return 0;
	if (id->state == CM_DREQ_SENT || id->events)
		error = id_block(id);
	while (!error && (id->state == CM_DREQ_SENT || id->events))
		error = id_outcome(id);
	id_unblock(id);
	return error;
}

int dpv_cm_disconnect(struct dpv_cm_id *id)
{
	return LOCK_ID(id) ? cm_unlock(device_of_id(id), disconnect_id(id)) : -errno;
}
