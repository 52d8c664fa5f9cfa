/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing and reading a QP's state and attributes. */
#include <string.h>

#include <rte_common.h>

#include "util/log.h"
#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/qp_rules.h"

enum {
	DEFAULT_RD_ATOMIC = 16,
	DEFAULT_TIMEOUT = 14,
	DEFAULT_RETRY_CNT = 7,
	DEFAULT_MIN_RNR_TIMER = 6,
	CONNECT_ATTRS = INIT_ATTRS | RTR_ATTRS | RTS_ATTRS,
};

static void lock(struct dpv_qp *qp)
{
	pthread_mutex_lock(&qp->device->lock);
	worker_lock(&qp->device->worker);
}

static void unlock(struct dpv_qp *qp)
{
	int saved_errno = errno;

	worker_unlock(&qp->device->worker);
	pthread_mutex_unlock(&qp->device->lock);
	errno = saved_errno;
}

/* A post sees the QP as it was before a change or after it, so none can outlive a RESET. */
static void lock_with_queues(struct dpv_qp *qp)
{
	wq_open(&qp->wqp.qp.sq);
	wq_open(&qp->wqp.qp.rq);
	lock(qp);
}

static void unlock_with_queues(struct dpv_qp *qp)
{
	wq_close(&qp->wqp.qp.rq, qp->wqp.qp.rq.head);
	wq_close(&qp->wqp.qp.sq, qp->wqp.qp.sq.head);
	unlock(qp);
}

/* A random PSN keeps the packets of an earlier connection out of this one. */
void qp_reset_attr(struct dpv_qp *qp)
{
	qp->attr = (struct dpv_qp_attr){ .sq_psn = entropy_take(&qp->device->entropy, 3),
					 .port_num = 1 };
	qp_start_requester(&qp->wqp.qp, qp->attr.sq_psn);
}

/* The only step that can fail once the attributes have passed, so it comes before any other. */
static int start_responder(struct dpv_qp *qp, const struct dpv_qp_attr *attr)
{
	const struct dpv_global_route *grh = &attr->ah_attr.grh;
	struct worker *worker = &qp->device->worker;
	struct route route = {
		.source_ip = worker->ip.config.addr,
		.source_qp = qp->wqp.qp.num,
		.dest_qp = attr->dest_qp_num,
		.flow_label = grh->flow_label,
		.traffic_class = grh->traffic_class,
		.hop_limit = grh->hop_limit,
	};
	struct neighbour *neighbour;

	memcpy(route.source_mac, worker->link->info.mac, MAC_LEN);
	gid_to_ipv4(&grh->dgid, &route.dest_ip);
	neighbour = neighbour_get(&worker->ip, route.dest_ip);
	if (!neighbour)
		return -errno;
	if (qp_start_responder(&qp->wqp.qp, &route, attr->path_mtu, attr->rq_psn,
			       attr->max_dest_rd_atomic)) {
		neighbour_put(&worker->ip, neighbour);
		return fail(ENOMEM, "there is no memory for the QP's READ and atomic state");
	}
	worker_connect(worker, &qp->wqp, neighbour);
	log_line(LEVEL_INFO, "QP %u is connected to QP %u at %s", route.source_qp, route.dest_qp,
		 dpv_format_gid(&grh->dgid, (char[DPV_GID_STRLEN]){ 0 }));
	return 0;
}

/* Go to INIT, RTR or RTS, through any states between, with attr as the QP's whole new set. */
static int rise(struct dpv_qp *qp, const struct dpv_qp_attr *attr, enum dpv_qp_state to)
{
	struct qp *transport = &qp->wqp.qp;
	struct requester *requester = &transport->conn.requester;
	enum dpv_qp_state from = qp_state(transport);
	int error = from < DPV_QPS_RTR && to >= DPV_QPS_RTR ? start_responder(qp, attr) : 0;

	if (error)
		return error;
	if (from < DPV_QPS_RTS && to == DPV_QPS_RTS) {
		qp_start_requester(transport, attr->sq_psn);
		requester->max_rd_atomic = attr->max_rd_atomic;
		requester->timeout = attr->timeout;
		requester->retry_cnt = attr->retry_cnt;
		requester->rnr_retry = attr->rnr_retry;
	}
	transport->conn.responder.min_rnr_timer = attr->min_rnr_timer;
	transport->access = attr->qp_access_flags;
	qp->attr = *attr;
	transport->state = to;
	return 0;
}

static int modify(struct dpv_qp *qp, const struct dpv_qp_attr *attr, unsigned int mask)
{
	enum dpv_qp_state from = qp_state(&qp->wqp.qp);
	enum dpv_qp_state to = mask & DPV_QP_STATE ? attr->qp_state : from;
	struct dpv_qp_attr merged = qp->attr;

	if (mask & DPV_QP_CUR_STATE && attr->cur_qp_state != from)
		return fail(EINVAL, "the QP is in %s, not %s", qp_state_name(from),
			    qp_state_name(attr->cur_qp_state));
	if (qp_check_transition(from, to, mask))
		return -EINVAL;
	if (to == DPV_QPS_RESET) {
		worker_reset(&qp->device->worker, &qp->wqp);
		qp_reset_attr(qp);
		return 0;
	}
	if (to == DPV_QPS_ERR) {
		qp_enter_error(&qp->wqp.qp, "the application moved the QP to ERR");
		return 0;
	}
	qp_attr_merge(&merged, attr, mask);
	return rise(qp, &merged, to);
}

int dpv_modify_qp(struct dpv_qp *qp, const struct dpv_qp_attr *attr, unsigned int mask)
{
	int error;

	if (MISSING(qp) || MISSING(attr) || is_inherited(qp->device))
		return -errno;
	error = qp_check_values(attr, mask, device_mtu(qp->device));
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

	if (qp_state(&qp->wqp.qp) == DPV_QPS_RESET)
		attr.qp_access_flags = REMOTE_ACCESS;
	attr.ah_attr.grh.dgid = peer->gid;
	attr.dest_qp_num = peer->qp_num;
	attr.rq_psn = peer->psn;
	attr.path_mtu = peer->mtu ? RTE_MIN(peer->mtu, mtu) : mtu;
	attr.max_rd_atomic = RTE_MIN(room, (uint32_t)DEFAULT_RD_ATOMIC);
	attr.max_dest_rd_atomic = DEFAULT_RD_ATOMIC;
	attr.min_rnr_timer = DEFAULT_MIN_RNR_TIMER;
	attr.timeout = DEFAULT_TIMEOUT;
	attr.retry_cnt = DEFAULT_RETRY_CNT;
	attr.rnr_retry = RNR_RETRY_FOREVER;
	return attr;
}

static int connect_to(struct dpv_qp *qp, const struct dpv_endpoint *peer,
		      const struct dpv_qp_attr *attr, unsigned int mask)
{
	enum dpv_qp_state state = qp_state(&qp->wqp.qp);
	struct dpv_qp_attr merged = connect_defaults(qp, peer);
	union dpv_gid *dgid = &merged.ah_attr.grh.dgid;
	int error;

	if (state > DPV_QPS_INIT)
		return fail(EINVAL, "the QP is in %s, and only one in RESET or INIT can connect",
			    qp_state_name(state));
	qp_attr_merge(&merged, attr, mask);
	if (!dgid->global.subnet_prefix && !dgid->global.interface_id)
		*dgid = peer->gid;
	error = qp_check_values(&merged, CONNECT_ATTRS | mask, device_mtu(qp->device));
	return error ? error : rise(qp, &merged, DPV_QPS_RTS);
}

/* What we sent it would turn around and reach our own QP of that number. */
static bool is_a_twin(const struct dpv_device *device, const struct dpv_endpoint *peer)
{
	union dpv_gid ours = gid_from_ipv4(device->worker.ip.config.addr);

	return peer->device_id && peer->device_id != device->id &&
	       memcmp(peer->gid.raw, ours.raw, sizeof(ours.raw)) == 0;
}

int dpv_connect_qp(struct dpv_qp *qp, const struct dpv_endpoint *peer,
		   const struct dpv_qp_attr *attr, unsigned int mask)
{
	int error;

	if (MISSING(qp) || MISSING(peer) || (mask && MISSING(attr)) || is_inherited(qp->device))
		return -errno;
	if (mask & STATE_ATTRS)
		return fail(EINVAL, "dpv_connect_qp always ends in RTS, so its mask takes no STATE "
				    "or CUR_STATE");
	if (is_a_twin(qp->device, peer))
		return fail(EADDRINUSE,
			    "the peer is another device with this one's own address: give each "
			    "its own ip, and a port that leads to the other");
	if (peer->mtu > DPV_MTU_4096)
		return fail(EINVAL, "the peer's mtu is %u, which is not an enum dpv_mtu",
			    peer->mtu);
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
	lock(qp);
	*attr = qp->attr;
	attr->qp_state = attr->cur_qp_state = qp_state(&qp->wqp.qp);
	attr->cap = qp->cap;
	attr->rq_psn = conn->responder.expected_psn & MASK_24;
	attr->sq_psn = conn->requester.high & MASK_24;
	unlock(qp);
	return 0;
}

int dpv_query_endpoint(struct dpv_qp *qp, struct dpv_endpoint *endpoint)
{
	bool connected;

	if (MISSING(qp) || MISSING(endpoint) || is_inherited(qp->device))
		return -errno;
	lock(qp);
	connected = qp->attr.dest_qp_num;
	*endpoint = (struct dpv_endpoint){
		.gid = gid_from_ipv4(qp->device->worker.ip.config.addr),
		.qp_num = qp->wqp.qp.num,
		.psn = qp->attr.sq_psn,
		.mtu = connected ? qp->attr.path_mtu : device_mtu(qp->device),
		.max_dest_rd_atomic = connected ? qp->attr.max_dest_rd_atomic : DEFAULT_RD_ATOMIC,
		.device_id = qp->device->id,
	};
	unlock(qp);
	return 0;
}
