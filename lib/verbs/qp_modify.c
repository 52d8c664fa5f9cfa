/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing and reading a QP's state and attributes. */
#include <rte_common.h>

#include "util/log.h"
#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/qp_rules.h"

enum {
	/* What must not change under a send in progress. */
	DRAINED_ATTRS = DPV_QP_AV | DPV_QP_PORT | RETRY_ATTRS | DPV_QP_MAX_DEST_RD_ATOMIC,
};

/* A post sees the QP as it was before a change or after it, so none can outlive a RESET. */
static void lock_with_queues(struct dpv_qp *qp)
{
	wq_open(&qp->wqp.qp.sq);
	wq_open(&qp->wqp.qp.rq);
	device_lock(qp->device);
}

static void unlock_with_queues(struct dpv_qp *qp)
{
	wq_close(&qp->wqp.qp.rq, qp->wqp.qp.rq.head);
	wq_close(&qp->wqp.qp.sq, qp->wqp.qp.sq.head);
	device_unlock(qp->device);
}

static void set_default_retries(struct dpv_qp_attr *attr)
{
	attr->timeout = DEFAULT_TIMEOUT;
	attr->retry_cnt = DEFAULT_RETRY_CNT;
	attr->rnr_retry = RNR_RETRY_FOREVER;
}

/* A random PSN keeps the packets of an earlier connection out of this one. */
void qp_reset_attr(struct dpv_qp *qp)
{
	qp->attr = (struct dpv_qp_attr){ .sq_psn = entropy_take(&qp->device->entropy, 3),
					 .port_num = 1 };
	/* What these types cannot set, or need not. */
	if (qp_type_has(qp->type, IN_RDD) || qp->type == DPV_QPT_SRD)
		qp->attr.max_rd_atomic = 1;
	if (qp->type == QPT_EEC)
		qp->attr.max_dest_rd_atomic = 1;
	if (qp->type == DPV_QPT_SRD)
		set_default_retries(&qp->attr);
	qp_start_requester(&qp->wqp.qp, qp->attr.sq_psn);
}

static int reserve_resources(struct dpv_qp *qp, const struct dpv_qp_attr *attr)
{
	if (qp->type != DPV_QPT_XRC_SEND &&
	    qp_reserve_resources(&qp->wqp.qp, attr->max_dest_rd_atomic))
		return fail(ENOMEM, "there is no memory for the QP's READ and atomic state");
	return 0;
}

static int set_path(struct dpv_qp *qp, const struct dpv_qp_attr *attr)
{
	struct route route;
	struct neighbour *neighbour = av_resolve(qp->device, &attr->ah_attr, &route);

	if (!neighbour)
		return -errno;
	if (reserve_resources(qp, attr)) {
		neighbour_put(&qp->device->crew.ip, neighbour);
		return -ENOMEM;
	}
	route.source_qp = qp->wqp.qp.num;
	route.dest_qp = attr->dest_qp_num;
	route.takes_marks = qp_is_connected(&qp->wqp.qp);
	path_set_route(&qp->wqp.qp.conn.path, &route);
	worker_connect(&qp->wqp, neighbour);
	log_line(LEVEL_INFO, "QP %u is connected to QP %u at %s", route.source_qp, route.dest_qp,
		 GID_TEXT(&route.dest_ip));
	return 0;
}

static void copy_to_transport(struct qp *transport, const struct dpv_qp_attr *attr)
{
	struct requester *requester = &transport->conn.requester;

	requester->max_rd_atomic = attr->max_rd_atomic;
	requester->timeout = attr->timeout;
	requester->retry_cnt = attr->retry_cnt;
	requester->rnr_retry = attr->rnr_retry;
	transport->conn.responder.min_rnr_timer = attr->min_rnr_timer;
	transport->access = attr->qp_access_flags;
	transport->qkey = attr->qkey;
	if (transport->kind == QP_EEC)
		transport->conn.responder.envelope.context = attr->dest_qp_num;
}

/* The most that one packet of the QP's carries. */
static uint32_t mtu_of(const struct dpv_qp *qp, const struct dpv_qp_attr *attr)
{
	uint32_t link_mtu = device_addresses(qp->device)->mtu;

	if (qp->device->crew.is_promiscuous)
		return link_mtu + ETHER_LEN + VLAN_LEN;
	if (qp_type_has(qp->type, IS_RAW))
		return qp->type == DPV_QPT_RAW_IPV6 ? link_mtu - IPV6_LEN : link_mtu + ETHER_LEN;
	return DPV_MTU_BYTES(qp_is_connected(&qp->wqp.qp) ? attr->path_mtu
							  : device_mtu(qp->device));
}

static void start_responder(struct dpv_qp *qp, const struct dpv_qp_attr *attr)
{
	struct entropy *entropy = &qp->device->entropy;
	uint64_t high = entropy_take(entropy, sizeof(uint32_t));

	qp_start_responder(&qp->wqp.qp, mtu_of(qp, attr), attr->rq_psn);
	qp_start_life(&qp->wqp.qp, crew_now(&qp->device->crew),
		      high << 32 | entropy_take(entropy, sizeof(uint32_t)));
}

/*
 * Go to a state from INIT to SQD, through any between. attr is the QP's whole new set, and mask
 * names what is new in it.
 */
static int advance(struct dpv_qp *qp, const struct dpv_qp_attr *attr, unsigned int mask,
		   enum dpv_qp_state to)
{
	struct qp *transport = &qp->wqp.qp;
	enum dpv_qp_state from = qp_state(transport);
	/* The only step that can fail once the attributes have passed, so it comes first. */
	int error = mask & DPV_QP_AV ? set_path(qp, attr) : reserve_resources(qp, attr);

	if (error)
		return error;
	if (from < DPV_QPS_RTR && to >= DPV_QPS_RTR)
		start_responder(qp, attr);
	if (mask & DPV_QP_SQ_PSN)
		qp_start_requester(transport, attr->sq_psn);
	if (from == DPV_QPS_SQE)
		qp_restart_requester(transport);
	copy_to_transport(transport, attr);
	transport->pkey = device_pkeys(qp->device)->values[attr->pkey_index];
	template_set_pkey(&transport->conn.path.headers, transport->pkey);
	qp->attr = *attr;
	if (from == DPV_QPS_RTS && to == DPV_QPS_SQD)
		qp_drain(transport, mask & DPV_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify);
	else
		transport->state = to;
	worker_resume(&qp->wqp);
	return 0;
}

static bool is_draining(const struct dpv_qp *qp)
{
	return qp_state(&qp->wqp.qp) == DPV_QPS_SQD && qp_is_sending(&qp->wqp.qp);
}

static int modify(struct dpv_qp *qp, const struct dpv_qp_attr *attr, unsigned int mask)
{
	enum dpv_qp_state from = qp_state(&qp->wqp.qp);
	enum dpv_qp_state to = mask & DPV_QP_STATE ? attr->qp_state : from;
	struct dpv_qp_attr merged = qp->attr;

	if (mask & DPV_QP_CUR_STATE && attr->cur_qp_state != from)
		return fail(EINVAL, "the QP is in %s, not %s", qp_state_name(from),
			    qp_state_name(attr->cur_qp_state));
	if (qp_check_transition(qp->type, from, to, mask))
		return -EINVAL;
	if (to == DPV_QPS_RESET) {
		worker_reset(&qp->wqp);
		qp_reset_attr(qp);
		return 0;
	}
	if (to == DPV_QPS_ERR) {
		qp_enter_error(&qp->wqp.qp, "the application moved the QP to ERR");
		return 0;
	}
	if (is_draining(qp) && (to == DPV_QPS_RTS || mask & DRAINED_ATTRS))
		return fail(EBUSY, "the QP is in SQD, and must finish draining first");
	qp_attr_merge(&merged, attr, mask);
	return advance(qp, &merged, mask, to);
}

int dpv_modify_qp(struct dpv_qp *qp, const struct dpv_qp_attr *attr, unsigned int mask)
{
	int error;

	if (MISSING(qp) || MISSING(attr) || is_inherited(qp->device))
		return -errno;
	error = qp_check_values(attr, mask, qp->device);
	if (error)
		return error;
	lock_with_queues(qp);
	error = modify(qp, attr, mask);
	unlock_with_queues(qp);
	return error;
}

static struct dpv_qp_attr connect_defaults(const struct dpv_qp *qp, const struct dpv_endpoint *peer)
{
	uint32_t mtu = device_mtu(qp->device);
	uint32_t room = peer->max_dest_rd_atomic ? peer->max_dest_rd_atomic : DEFAULT_RD_ATOMIC;
	struct dpv_qp_attr attr = qp->attr;

	attr.ah_attr.grh.dgid = peer->gid;
	attr.dest_qp_num = peer->qp_num;
	attr.rq_psn = peer->psn;
	attr.path_mtu = peer->path_mtu ? RTE_MIN(peer->path_mtu, mtu) : mtu;
	attr.max_rd_atomic = RTE_MIN(room, (uint32_t)DEFAULT_RD_ATOMIC);
	attr.max_dest_rd_atomic = DEFAULT_RD_ATOMIC;
	attr.min_rnr_timer = DEFAULT_MIN_RNR_TIMER;
	set_default_retries(&attr);
	return attr;
}

static int connect_to(struct dpv_qp *qp, const struct dpv_endpoint *peer,
		      const struct dpv_qp_attr *attr, unsigned int mask)
{
	unsigned int all = CONNECT_ATTRS & qp_type_attrs(qp->type);
	struct dpv_qp_attr merged = qp->attr;
	union dpv_gid *dgid = &merged.ah_attr.grh.dgid;
	int error = qp_check_connect(qp->type, qp_state(&qp->wqp.qp), mask);

	if (error)
		return error;
	if (qp_state(&qp->wqp.qp) == DPV_QPS_RESET && all & DPV_QP_ACCESS_FLAGS)
		merged.qp_access_flags = REMOTE_ACCESS | DPV_ACCESS_FLUSH_GLOBAL;
	if (peer) {
		struct dpv_qp_attr defaults = connect_defaults(qp, peer);

		qp_attr_merge(&merged, &defaults, all & ~DPV_QP_ACCESS_FLAGS);
	}
	qp_attr_merge(&merged, attr, mask);
	if (peer && gid_is_zero(dgid))
		*dgid = peer->gid;
	error = qp_check_values(&merged, all, qp->device);
	return error ? error : advance(qp, &merged, all, DPV_QPS_RTS);
}

int qp_connect(struct dpv_qp *qp, const struct dpv_qp_attr *attr)
{
	return connect_to(qp, NULL, attr, CONNECT_ATTRS & qp_type_attrs(qp->type));
}

/* What we sent it would turn around and reach our own QP of that number. */
static bool is_a_twin(const struct dpv_device *device, const struct dpv_endpoint *peer)
{
	return peer->device_id && peer->device_id != device->id &&
	       ip_find(device_addresses(device), &peer->gid);
}

static int check_peer(const struct dpv_qp *qp, const struct dpv_endpoint *peer)
{
	if (!qp_is_connected(&qp->wqp.qp))
		return peer ? fail(EINVAL, "%s has no one peer, so peer must be NULL",
				   qp_type_name(qp->type))
			    : 0;
	if (!peer)
		return fail(EINVAL, "dpv_connect_qp: peer is NULL");
	if (is_a_twin(qp->device, peer))
		return fail(EADDRINUSE,
			    "the peer is another device with this one's own address: give each "
			    "its own ip, and a port that leads to the other");
	if (peer->path_mtu > DPV_MTU_4096)
		return fail(EINVAL, "the peer's path_mtu is %u, which is not an enum dpv_mtu",
			    peer->path_mtu);
	return 0;
}

int dpv_connect_qp(struct dpv_qp *qp, const struct dpv_endpoint *peer,
		   const struct dpv_qp_attr *attr, unsigned int mask)
{
	int error;

	if (MISSING(qp) || (mask && MISSING(attr)) || is_inherited(qp->device) ||
	    check_peer(qp, peer))
		return -errno;
	if (mask & STATE_ATTRS)
		return fail(EINVAL, "dpv_connect_qp always ends in RTS, so its mask takes no STATE "
				    "or CUR_STATE");
	error = qp_check_values(attr, mask & ~CONNECT_ATTRS, qp->device);
	if (error)
		return error;
	lock_with_queues(qp);
	error = connect_to(qp, peer, attr, mask);
	unlock_with_queues(qp);
	return error;
}

int dpv_query_qp(struct dpv_qp *qp, struct dpv_qp_attr *attr)
{
	const struct connection *conn;

	if (MISSING(qp) || MISSING(attr) || is_inherited(qp->device))
		return -errno;
	conn = &qp->wqp.qp.conn;
	device_lock(qp->device);
	*attr = qp->attr;
	attr->qp_state = attr->cur_qp_state = qp_state(&qp->wqp.qp);
	attr->cap = qp->cap;
	attr->sq_draining = is_draining(qp);
	attr->rq_psn = conn->responder.expected_psn & MASK_24;
	attr->sq_psn = conn->requester.high & MASK_24;
	device_unlock(qp->device);
	return 0;
}

int dpv_query_endpoint(struct dpv_qp *qp, struct dpv_endpoint *endpoint)
{
	bool connected;

	if (MISSING(qp) || MISSING(endpoint) || is_inherited(qp->device))
		return -errno;
	device_lock(qp->device);
	connected = qp->attr.dest_qp_num;
	*endpoint = (struct dpv_endpoint){
		.gid = device_addresses(qp->device)->addresses[qp->attr.ah_attr.grh.sgid_index].gid,
		.qp_num = qp->wqp.qp.num,
		.psn = qp->attr.sq_psn,
		.path_mtu = connected ? qp->attr.path_mtu : device_mtu(qp->device),
		.max_dest_rd_atomic = connected ? qp->attr.max_dest_rd_atomic : DEFAULT_RD_ATOMIC,
		.device_id = qp->device->id,
	};
	device_unlock(qp->device);
	return 0;
}
