/* SPDX-License-Identifier: BSD-3-Clause */
/* An id keeps its own events, so raising one cannot fail. A mailbox only lists such ids. */
#include "cm/internal.h"
#include "util/dpdk.h"

static void post_if(struct dpv_cm_id *id, bool has_news)
{
	if (!id->mailbox)
		return;
	pthread_mutex_lock(&id->mailbox->lock);
	if (!has_news)
		mailbox_remove(id->mailbox, &id->notice);
	else if (id->notice.posted)
		mailbox_requeue(id->mailbox, &id->notice);
	else
		mailbox_post(id->mailbox, &id->notice);
	pthread_mutex_unlock(&id->mailbox->lock);
}

void cm_announce(struct dpv_cm_id *id)
{
	post_if(id, id->events || id->request_count);
}

void cm_set_mailbox(struct dpv_cm_id *id, struct mailbox *mailbox)
{
	post_if(id, false);
	id->mailbox = mailbox;
	cm_announce(id);
}

void cm_raise(struct dpv_cm_id *id, enum dpv_cm_event_type type)
{
	id->events |= 1U << type;
	cm_announce(id);
}

void cm_add_request(struct dpv_cm_id *listener, struct dpv_cm_id *id)
{
	id->listener = listener;
	TAILQ_INSERT_TAIL(&listener->requests, id, entry);
	if (!listener->request_count++)
		cm_announce(listener);
}

void cm_remove_request(struct dpv_cm_id *id)
{
	struct dpv_cm_id *listener = id->listener;

	TAILQ_REMOVE(&listener->requests, id, entry);
	listener->request_count--;
	id->listener = NULL;
	cm_announce(listener);
}

bool cm_take_event(struct dpv_cm_id *id, struct dpv_cm_event *event)
{
	if (id->request_count) {
		*event = (struct dpv_cm_event){ .id = TAILQ_FIRST(&id->requests),
						.listen_id = id,
						.type = DPV_CM_EVENT_CONNECT_REQUEST };
		cm_remove_request(event->id);
		return true;
	}
	if (!id->events)
		return false;
	*event = (struct dpv_cm_event){ .id = id, .type = rte_bsf32(id->events) };
	id->events &= id->events - 1;
	if (event->type == DPV_CM_EVENT_UNREACHABLE || event->type == DPV_CM_EVENT_REJECTED)
		event->status = id->status;
	cm_announce(id);
	return true;
}
