/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking messages. Any of them may be a duplicate, late, or from a peer that has started again. */
#include <errno.h>

#include <rte_common.h>

#include "cm/internal.h"

/* 69 s. We repeat an MRA for each duplicate, but others wait this long after the first. */
enum { SERVICE_TIMEOUT = 24 };
/* 4.3 s, for a request that we have not kept, and so need again. */
enum { BACKLOG_TIMEOUT = 20 };
enum { MAX_RESTARTS = 8, MTU_INFO_SHIFT = 60 };

struct arrival {
	struct cm *cm;
	const struct inbound *in;
	const union dpv_gid *sender;
	struct cm_message message;
};

/* Answer without any id. */
static void turn_away(const struct arrival *arrival, enum reject_reason reason)
{
	const struct cm_message *message = &arrival->message;
	struct cm_message answer = {
		.attribute = message->attribute == CM_SIDR_REQ ? CM_SIDR_REP : CM_REJ,
		.transaction_id = message->transaction_id,
		.service_id = message->service_id,
		.local_id = message->remote_id,
		.remote_id = message->local_id,
		.about = message->attribute == CM_REP ? ABOUT_REP : ABOUT_REQ,
		.reason = reason,
		.status = reason == REJ_NO_RESOURCES ? SIDR_NO_QP : SIDR_UNSUPPORTED,
	};

	if (message->attribute == CM_RTU)
		answer.about = ABOUT_OTHER;
	if (reason == REJ_INVALID_MTU) {
		answer.reject_info_length = 1;
		answer.reject_info = (uint64_t)ip_path_mtu(arrival->cm->ip, arrival->sender)
				     << MTU_INFO_SHIFT;
	}
	cm_answer(arrival->cm, arrival->in, &answer);
}

static void ask_for_time(const struct arrival *arrival, const struct dpv_cm_id *id)
{
	struct cm_message mra = cm_brief(id, CM_MRA);

	mra.about = id->is_active ? ABOUT_REP : ABOUT_REQ;
	mra.service_timeout = SERVICE_TIMEOUT;
	cm_answer(arrival->cm, arrival->in, &mra);
}

/* Silence would make a busy listener look like an absent host. SIDR has no way to say so. */
static void put_off(const struct arrival *arrival)
{
	const struct cm_message mra = { .attribute = CM_MRA,
					.transaction_id = arrival->message.transaction_id,
					.remote_id = arrival->message.local_id,
					.about = ABOUT_REQ,
					.service_timeout = BACKLOG_TIMEOUT };

	cm_count(arrival->cm, COUNT_rx_cm_backlog);
	if (arrival->message.attribute == CM_REQ)
		cm_answer(arrival->cm, arrival->in, &mra);
}

static void lack_room(const struct arrival *arrival)
{
	cm_count(arrival->cm, COUNT_rx_no_room);
	turn_away(arrival, REJ_NO_RESOURCES);
}

/* The sender still believes in a connection that is over, or that we know nothing of. */
static void deny(const struct arrival *arrival, const struct dpv_cm_id *id)
{
	if (id && id->owes_reply)
		cm_answer(arrival->cm, arrival->in, &id->reply);
	else
		turn_away(arrival, REJ_INVALID_COMM_ID);
}

/* A duplicate means that our answer was lost, or that we are slow to give one. */
static void answer_again(const struct arrival *arrival, const struct dpv_cm_id *id)
{
	const struct cm_message rtu = cm_brief(id, CM_RTU);

	cm_count(arrival->cm, COUNT_rx_cm_duplicates);
	if (id->state == CM_REP_SENT)
		cm_answer(arrival->cm, arrival->in, &id->reply);
	else if (id->state == CM_CLOSED)
		deny(arrival, id);
	else if (id->state == CM_ESTABLISHED && id->is_active)
		cm_answer(arrival->cm, arrival->in, &rtu);
	else if ((id->state == CM_REQ_RCVD || id->state == CM_REP_RCVD) && !cm_is_datagram(id))
		ask_for_time(arrival, id);
}

/* A QP has one connection at a time, so an older one with it is over, whether we knew or not. */
static int adopt_peer_qp(struct dpv_cm_id *id, const struct arrival *arrival)
{
	const struct cm_key key = { *arrival->sender,
				    cm_connected_num(&id->request, &arrival->message),
				    KEY_PEER_QP };
	struct dpv_cm_id *stale = cm_id_by_key(id->cm, &key);

	if (stale)
		cm_end_stale(stale, arrival->in->now);
	id->peer_qp_num = key.number;
	return cm_id_add_key(id, &key);
}

static bool names_a_qp(const struct cm_message *request, const struct cm_message *message)
{
	uint32_t num = cm_connected_num(request, message);

	return num > GSI_QP && num != DPV_MULTICAST_QPN;
}

/* Within a host the frames bear one address, and only the request says which was dialled. */
static struct dpv_cm_addr dialled(const struct arrival *arrival)
{
	const union dpv_gid *dest = &arrival->in->packet->dest_ip;

	return (struct dpv_cm_addr){
		.gid = gid_equal(dest, arrival->sender) ? arrival->message.dest_ip : *dest,
		.port = (uint16_t)arrival->message.service_id,
	};
}

static struct dpv_cm_id *find_listener(const struct arrival *arrival)
{
	const struct cm_message *request = &arrival->message;
	struct dpv_cm_id *id = cm_port_holder(arrival->cm, request->service_id);
	const struct dpv_cm_addr addr = dialled(arrival);

	if (!id || id->state != CM_LISTEN ||
	    cm_is_datagram(id) != (request->attribute == CM_SIDR_REQ))
		return NULL;
	return gid_is_zero(&id->local.gid) || gid_equal(&id->local.gid, &addr.gid) ? id : NULL;
}

/* Returns a reason to reject it, or 0. */
static int check_request(const struct arrival *arrival)
{
	const struct cm_message *request = &arrival->message;

	if ((request->ip_version != 4 && request->ip_version != 6) ||
	    cm_find_pkey(arrival->cm, request->pkey) < 0)
		return REJ_UNSUPPORTED;
	if (request->attribute == CM_SIDR_REQ)
		return 0;
	if (request->service_type == CM_SERVICE_EXTENDED &&
	    request->extended_service != CM_EXTENDED_XRC)
		return REJ_INVALID_SERVICE_TYPE;
	if (!request->path_mtu || request->path_mtu > ip_path_mtu(arrival->cm->ip, arrival->sender))
		return REJ_INVALID_MTU;
	return names_a_qp(request, request) ? 0 : REJ_UNSUPPORTED;
}

static bool open_request(const struct arrival *arrival, struct dpv_cm_id *listener,
			 const struct cm_key *key)
{
	const struct cm_message *request = &arrival->message;
	struct dpv_cm_id *id = cm_id_create(arrival->cm, listener->port_space);

	if (!id)
		return false;
	id->state = CM_REQ_RCVD;
	id->request = *request;
	id->peer_id = request->local_id;
	id->route = cm_route_back(arrival->cm, arrival->in->packet);
	id->peer_mac = cm_mac_back(arrival->cm, arrival->in);
	id->local = dialled(arrival);
	id->peer.gid = gid_equal(arrival->sender, &id->route.source_ip) ? request->source_ip
									: *arrival->sender;
	id->peer.port = request->source_port;
	id->reply.starting_psn = entropy_take(&arrival->cm->entropy, 3);
	if (cm_id_add_key(id, key) || (!cm_is_datagram(id) && adopt_peer_qp(id, arrival))) {
		cm_id_free(id);
		return false;
	}
	cm_add_request(listener, id);
	return true;
}

static void take_request(const struct arrival *arrival)
{
	const struct cm_message *request = &arrival->message;
	const struct cm_key key = { *arrival->sender, request->local_id, KEY_PEER_ID };
	const struct dpv_cm_id *known = cm_id_by_key(arrival->cm, &key);
	struct dpv_cm_id *listener = find_listener(arrival);
	int reason = listener ? check_request(arrival) : REJ_INVALID_SERVICE_ID;

	/* A peer that has started again may pick the same number, but not the same transaction. */
	if (known && known->request.transaction_id == request->transaction_id)
		answer_again(arrival, known);
	else if (reason)
		turn_away(arrival, reason);
	else if (listener->request_count >= listener->backlog)
		put_off(arrival);
	else if (!open_request(arrival, listener, &key))
		lack_room(arrival);
}

/* The id that a message is for, if its sender is that id's peer. */
static struct dpv_cm_id *addressee(const struct arrival *arrival)
{
	const struct cm_message *message = &arrival->message;
	struct dpv_cm_id *id = cm_id_by_number(arrival->cm, message->remote_id);

	/* One that gives up before our reply does not know our number. */
	if (message->attribute == CM_REJ && !message->remote_id)
		return cm_id_by_key(
			arrival->cm,
			&(struct cm_key){ *arrival->sender, message->local_id, KEY_PEER_ID });
	if (!id || id->state < CM_REQ_SENT || !gid_equal(arrival->sender, &id->route.dest_ip) ||
	    cm_is_datagram(id) != (message->attribute == CM_SIDR_REP))
		return NULL;
	if (id->state == CM_REQ_SENT || cm_is_datagram(id))
		return message->transaction_id == id->request.transaction_id ? id : NULL;
	return message->local_id == id->peer_id ? id : NULL;
}

static void take_rep(const struct arrival *arrival, struct dpv_cm_id *id)
{
	if (id->state != CM_REQ_SENT) {
		if (id->is_active)
			answer_again(arrival, id);
		return;
	}
	id->peer_id = arrival->message.local_id;
	id->reply = arrival->message;
	id->state = CM_REP_RCVD;
	if (names_a_qp(&id->request, &id->reply) && !adopt_peer_qp(id, arrival)) {
		cm_raise(id, DPV_CM_EVENT_CONNECT_RESPONSE);
		return;
	}
	cm_reject(id, REJ_NO_RESOURCES, NULL, 0);
	cm_end(id, DPV_CM_EVENT_REJECTED, -ECONNRESET, "accepted with a QP that cannot be used");
}

static void end_rejected(struct dpv_cm_id *id, unsigned int reason)
{
	if (reason == REJ_INVALID_SERVICE_ID)
		cm_end(id, DPV_CM_EVENT_REJECTED, -ECONNREFUSED, "has no listener");
	else if (reason == REJ_CONSUMER)
		cm_end(id, DPV_CM_EVENT_REJECTED, -ECONNABORTED, "refused the connection");
	else if (reason == REJ_TIMEOUT || reason == REJ_INVALID_COMM_ID)
		cm_end(id, DPV_CM_EVENT_REJECTED, -ECONNRESET, "has given up");
	else
		cm_end(id, DPV_CM_EVENT_REJECTED, -ECONNRESET, "could not take the connection");
}

/* Mend what the peer objects to. A stale connection is one that it has now dropped. */
static bool can_try_again(struct dpv_cm_id *id, const struct cm_message *rej)
{
	unsigned int offered = rej->reject_info_length ? rej->reject_info >> MTU_INFO_SHIFT : 0;
	uint8_t *mtu = &id->request.path_mtu;

	if (id->state != CM_REQ_SENT || id->restarts++ == MAX_RESTARTS)
		return false;
	if (rej->reason != REJ_INVALID_MTU || *mtu == DPV_MTU_256)
		return rej->reason == REJ_STALE_CONNECTION;
	*mtu = offered && offered < *mtu ? offered : *mtu - 1U;
	return true;
}

static void take_rej(struct dpv_cm_id *id, const struct cm_message *rej, uint64_t now)
{
	if (id->state == CM_CLOSED ||
	    (rej->reason == REJ_INVALID_SERVICE_ID && now < id->listener_due_at))
		return;
	if (can_try_again(id, rej)) {
		cm_restart(id);
	} else if (id->was_established) {
		cm_lose_peer(id);
	} else {
		id->reply = *rej;
		end_rejected(id, rej->reason);
	}
}

static void take_sidr_rep(struct dpv_cm_id *id, const struct cm_message *reply, uint64_t now)
{
	static const uint16_t reasons[] = {
		[SIDR_UNSUPPORTED] = REJ_INVALID_SERVICE_ID, [SIDR_REJECTED] = REJ_CONSUMER
	};

	if (id->state != CM_REQ_SENT ||
	    (reply->status == SIDR_UNSUPPORTED && now < id->listener_due_at))
		return;
	id->reply = *reply;
	if (reply->status == SIDR_SUCCESS) {
		cm_end(id, DPV_CM_EVENT_ESTABLISHED, 0, NULL);
		return;
	}
	id->reply.reason = reply->status < RTE_DIM(reasons) ? reasons[reply->status] : REJ_NO_QP;
	end_rejected(id, id->reply.reason);
}

static void take_mra(struct dpv_cm_id *id, uint64_t now)
{
	if (id->state != CM_REQ_SENT && id->state != CM_REP_SENT)
		return;
	id->peer_is_slow = true;
	id->silent_at = RTE_MAX(id->silent_at, now + CM_PATIENCE);
}

/* It is answered even if the connection is unknown, or its sender would wait in vain. */
static void take_dreq(const struct arrival *arrival, struct dpv_cm_id *id)
{
	const struct cm_message *dreq = &arrival->message;
	const struct cm_message drep = { .attribute = CM_DREP,
					 .transaction_id = dreq->transaction_id,
					 .local_id = dreq->remote_id,
					 .remote_id = dreq->local_id };

	cm_answer(arrival->cm, arrival->in, &drep);
	if (!id || id->state == CM_CLOSED || dreq->qp_num != id->our_qp_num)
		return;
	/* The RTU was lost. */
	if (id->state == CM_REP_SENT)
		cm_confirm(id);
	cm_lose_peer(id);
}

static void dispatch(const struct arrival *arrival)
{
	const struct cm_message *message = &arrival->message;
	struct dpv_cm_id *id = addressee(arrival);

	if (message->attribute == CM_DREQ)
		take_dreq(arrival, id);
	else if ((!id && message->attribute == CM_REP) ||
		 (message->attribute == CM_RTU && (!id || id->state == CM_CLOSED)))
		deny(arrival, id);
	else if (!id)
		cm_count(arrival->cm, COUNT_rx_stale);
	else if (message->attribute == CM_REP)
		take_rep(arrival, id);
	else if (message->attribute == CM_REJ)
		take_rej(id, message, arrival->in->now);
	else if (message->attribute == CM_SIDR_REP)
		take_sidr_rep(id, message, arrival->in->now);
	else if (message->attribute == CM_MRA)
		take_mra(id, arrival->in->now);
	else if (message->attribute == CM_RTU && id->state == CM_REP_SENT)
		cm_confirm(id);
	else if (message->attribute == CM_DREP && id->state == CM_DREQ_SENT)
		cm_lose_peer(id);
}

void cm_receive(struct cm *cm, const struct inbound *in)
{
	const struct packet *packet = in->packet;
	struct arrival arrival = { .cm = cm, .in = in, .sender = &packet->source_ip };
	uint8_t mad[MAD_LEN];

	if (packet->opcode != SERVICE_UD + SEND_ONLY || packet->length != MAD_LEN ||
	    !packet_has_one_sender(packet)) {
		cm_count(cm, COUNT_rx_malformed);
		return;
	}
	/* The payload may lie in memory that its sender can still write. */
	memcpy(mad, packet->payload, MAD_LEN);
	if (packet->qkey != GSI_QKEY)
		cm_count(cm, COUNT_rx_bad_qkey);
	else if (cm_find_pkey(cm, packet->pkey) < 0)
		cm_count(cm, COUNT_rx_bad_pkey);
	else if (!cm_message_parse(mad, &arrival.message))
		cm_count(cm, COUNT_rx_not_for_us);
	else if (cm_is_request(arrival.message.attribute))
		take_request(&arrival);
	else
		dispatch(&arrival);
}
