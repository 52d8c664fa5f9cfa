/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/notifier.h"

#include <string.h>

#include <rte_common.h>

static void list_remove(struct event_list *list, unsigned int index)
{
	list->count--;
	memmove(&list->types[index], &list->types[index + 1], list->count - index);
}

/* A repeat moves to the end, so that the last event always tells the present state. */
static void list_append(struct event_list *list, uint8_t type)
{
	const uint8_t *old = memchr(list->types, type, list->count);

	if (old)
		list_remove(list, old - list->types);
	list->types[list->count++] = type;
}

void notifier_init(struct notifier *notifier, struct mailbox *events)
{
	*notifier = (struct notifier){ .events = events };
	TAILQ_INIT(&notifier->sources);
}

void event_source_init(struct event_source *source, struct notifier *notifier, void *object)
{
	*source = (struct event_source){ .notifier = notifier, .object = object };
}

void event_source_fini(struct event_source *source)
{
	struct notifier *notifier = source->notifier;

	if (source->noted.count)
		TAILQ_REMOVE(&notifier->sources, source, entry);
	source->noted.count = 0;
	pthread_mutex_lock(&notifier->events->lock);
	source->untaken.count = 0;
	mailbox_remove(notifier->events, &source->notice);
	pthread_mutex_unlock(&notifier->events->lock);
}

void event_raise(struct event_source *source, enum dpv_event_type type)
{
	if (!source->notifier)
		return;
	if (!source->noted.count)
		TAILQ_INSERT_TAIL(&source->notifier->sources, source, entry);
	list_append(&source->noted, type);
}

void notifier_publish_events(struct notifier *notifier)
{
	struct event_source *source;

	pthread_mutex_lock(&notifier->events->lock);
	TAILQ_FOREACH(source, &notifier->sources, entry) {
		for (unsigned int i = 0; i < source->noted.count; i++)
			list_append(&source->untaken, source->noted.types[i]);
		source->noted.count = 0;
		mailbox_post(notifier->events, &source->notice);
	}
	pthread_mutex_unlock(&notifier->events->lock);
	TAILQ_INIT(&notifier->sources);
}

static void take_from(struct event_source *source, struct dpv_async_event *event)
{
	*event = (struct dpv_async_event){ .event_type = source->untaken.types[0] };
	/* Pointers to structs are all alike, so any handle may go in through one member. */
	if (source->object)
		event->element.qp = source->object;
	else
		event->element.port_num = 1;
	list_remove(&source->untaken, 0);
}

bool event_take(struct mailbox *events, struct dpv_async_event *event)
{
	struct notice *notice;

	pthread_mutex_lock(&events->lock);
	notice = mailbox_first(events);
	if (notice) {
		struct event_source *source = container_of(notice, struct event_source, notice);

		take_from(source, event);
		if (!source->untaken.count)
			mailbox_remove(events, notice);
	}
	pthread_mutex_unlock(&events->lock);
	return notice;
}
