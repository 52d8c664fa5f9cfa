/* SPDX-License-Identifier: BSD-3-Clause */
/* An id's changes of state, other than the details of taking a message. */
#include <errno.h>

#include <rte_common.h>

#include "cm/internal.h"
#include "wire/slot.h"

/* How long a listener may take to decide, if it keeps saying that it is there. */
#define DEFAULT_TIMEOUT (60 * SEC)

static void await(struct dpv_cm_id *id, enum cm_state state, uint64_t now, uint64_t patience,
		  uint64_t timeout)
{
	id->state = state;
	id->interval = FIRST_INTERVAL;
	id->peer_is_slow = false;
	id->give_up_at = now + (timeout ? timeout : DEFAULT_TIMEOUT);
	id->silent_at = timeout ? NEVER : now + patience;
	cm_prompt(id);
}

void cm_restart(struct dpv_cm_id *id)
{
	cm_id_renumber(id);
	id->request.local_id = id->local_id;
	id->request.transaction_id = cm_new_transaction(id->cm);
	id->peer_id = 0;
	id->reply = (struct cm_message){ 0 };
	id->interval = FIRST_INTERVAL;
	cm_prompt(id);
}

void cm_connect(struct dpv_cm_id *id, uint64_t now, uint64_t timeout)
{
	id->is_active = true;
	id->owes_reply = id->reply_has_left = false;
	id->restarts = 0;
	id->status = 0;
	id->events = 0;
	cm_announce(id);
	cm_restart(id);
	await(id, CM_REQ_SENT, now, CM_PATIENCE, timeout);
}

static void close_id(struct dpv_cm_id *id)
{
	bool qp_is_connected = id->state == CM_REP_SENT || id->state == CM_ESTABLISHED;

	if (id->qp && qp_is_connected)
		id->cm->hooks->qp_end(id->cm, id->our_qp_num);
	id->state = CM_CLOSED;
	cm_id_drop_key(id, KEY_PEER_QP);
	cm_prompt(id);
}

static void address_reply(struct dpv_cm_id *id, enum cm_attribute attribute)
{
	id->reply.attribute = attribute;
	id->reply.transaction_id = id->request.transaction_id;
	id->reply.service_id = id->request.service_id;
	id->reply.local_id = id->local_id;
	id->reply.remote_id = id->peer_id;
}

/* The request says how long its sender may take to confirm. */
static uint64_t confirmation_time(const struct cm_message *request)
{
	uint64_t each = timeout_ns(request->local_cm_timeout);

	return RTE_MAX(each * (request->max_cm_retries + 1), CM_PATIENCE);
}

void cm_accept(struct dpv_cm_id *id, uint64_t now, uint64_t timeout)
{
	if (cm_is_datagram(id)) {
		address_reply(id, CM_SIDR_REP);
		id->owes_reply = true;
		close_id(id);
	} else {
		address_reply(id, CM_REP);
		await(id, CM_REP_SENT, now, confirmation_time(&id->request), timeout);
	}
}

void cm_establish(struct dpv_cm_id *id)
{
	id->state = CM_ESTABLISHED;
	id->was_established = true;
	cm_prompt(id);
}

void cm_confirm(struct dpv_cm_id *id)
{
	cm_establish(id);
	cm_raise(id, DPV_CM_EVENT_ESTABLISHED);
}

void cm_reject(struct dpv_cm_id *id, enum reject_reason reason, const void *data, uint32_t length)
{
	struct cm_message *reply = &id->reply;

	*reply = (struct cm_message){
		.reason = reason,
		.status = reason == REJ_CONSUMER ? SIDR_REJECTED : SIDR_UNSUPPORTED,
		.about = id->state == CM_REQ_RCVD ? ABOUT_REQ : ABOUT_OTHER,
	};
	if (id->state == CM_REP_RCVD)
		reply->about = ABOUT_REP;
	/* The peer may not know our number yet, and then finds its id by our GUID. */
	if (reason == REJ_TIMEOUT) {
		reply->reject_info = cm_guid(id);
		reply->reject_info_length = sizeof(reply->reject_info);
	}
	if (length)
		memcpy(reply->private_data, data, length);
	address_reply(id, cm_is_datagram(id) ? CM_SIDR_REP : CM_REJ);
	id->owes_reply = !(cm_is_datagram(id) && id->is_active);
	id->events &= ~EVENT(CONNECT_RESPONSE);
	cm_announce(id);
	close_id(id);
}

void cm_disconnect(struct dpv_cm_id *id, uint64_t now)
{
	close_id(id);
	id->was_established = true;
	id->dreq_transaction = cm_new_transaction(id->cm);
	await(id, CM_DREQ_SENT, now, CM_PATIENCE, 0);
}

void cm_end(struct dpv_cm_id *id, enum dpv_cm_event_type type, int status, const char *why)
{
	close_id(id);
	id->status = status;
	id->why = why;
	id->events &= ~EVENT(CONNECT_RESPONSE);
	cm_raise(id, type);
	/* The application never heard of it. */
	if (id->listener) {
		cm_remove_request(id);
		id->is_orphan = true;
	}
}

void cm_give_up(struct dpv_cm_id *id, uint64_t now)
{
	bool is_deciding = id->peer_is_slow && now < id->silent_at;
	bool has_mac = !id->next_hop || id->next_hop->mac;

	if (id->state == CM_DREQ_SENT) {
		cm_end(id, DPV_CM_EVENT_DISCONNECTED, 0, NULL);
		return;
	}
	cm_reject(id, REJ_TIMEOUT, NULL, 0);
	if (is_deciding)
		cm_end(id, DPV_CM_EVENT_UNREACHABLE, -ETIMEDOUT,
		       "is there, but did not decide in time");
	else
		cm_end(id, DPV_CM_EVENT_UNREACHABLE, -EHOSTUNREACH,
		       has_mac ? "does not answer: the host is absent, or does not speak RoCE"
			       : "cannot be reached: neither it nor a gateway answers ARP or "
				 "neighbour discovery");
}

static void let_go(struct dpv_cm_id *id)
{
	cm_set_mailbox(id, NULL);
	cm_unbind(id);
	id->is_orphan = true;
	id->qp = NULL;
}

void cm_release(struct dpv_cm_id *id, uint64_t now)
{
	while (id->request_count) {
		struct dpv_cm_id *request = TAILQ_FIRST(&id->requests);

		cm_remove_request(request);
		cm_reject(request, REJ_INVALID_SERVICE_ID, NULL, 0);
		let_go(request);
	}
	if (id->state == CM_REQ_SENT)
		cm_reject(id, REJ_TIMEOUT, NULL, 0);
	else if (id->state >= CM_REP_RCVD && id->state <= CM_REP_SENT)
		cm_reject(id, REJ_CONSUMER, NULL, 0);
	else if (id->state == CM_ESTABLISHED)
		cm_disconnect(id, now);
	else if (id->state != CM_DREQ_SENT)
		close_id(id);
	let_go(id);
}

/* Frames between the processes of a host go from an address to itself. */
static bool has_peer_in(const struct dpv_cm_id *id, unsigned int slot)
{
	return id->state >= CM_REP_RCVD && id->state <= CM_DREQ_SENT &&
	       id->peer_id >> COMM_ID_SLOT_SHIFT == slot &&
	       gid_equal(&id->route.source_ip, &id->route.dest_ip);
}

void cm_lose_peer(struct dpv_cm_id *id)
{
	if (id->was_established)
		cm_end(id, DPV_CM_EVENT_DISCONNECTED, 0, NULL);
	else
		cm_end(id, DPV_CM_EVENT_REJECTED, -ECONNRESET, "has gone");
}

/* The peer is told, since it may be the other connection's message that was out of date. */
void cm_end_stale(struct dpv_cm_id *id, uint64_t now)
{
	if (id->state == CM_ESTABLISHED) {
		cm_disconnect(id, now);
		return;
	}
	cm_reject(id, REJ_STALE_CONNECTION, NULL, 0);
	cm_end(id, DPV_CM_EVENT_REJECTED, -ECONNRESET, "has put its QP to another use");
}

void cm_forget_slot(struct cm *cm, unsigned int slot)
{
	for (uint32_t index = 1; cm->ids && index < cm->indexes.fresh; index++)
		if (cm->ids[index] && has_peer_in(cm->ids[index], slot))
			cm_lose_peer(cm->ids[index]);
}
