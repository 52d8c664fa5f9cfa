/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Carries events and CQ notifications from the worker to the application. Raising one only makes a
 * note, so the transport still does no I/O; notes are published when the step or control call ends.
 */
#ifndef DPV_QUEUE_NOTIFIER_H
#define DPV_QUEUE_NOTIFIER_H

#include <dpverbs/verbs.h>

struct notifier {
	int unused;
};

/* Part of an object that has asynchronous events. */
struct event_source {
	struct notifier *notifier;
	void *object; /* Its public handle. */
};

void event_source_init(struct event_source *source, struct notifier *notifier, void *object);

/* Withdraw its events that have not been taken. Needs the role. */
void event_source_fini(struct event_source *source);

/* Needs the role. */
void event_raise(struct event_source *source, enum dpv_event_type type) __attribute__((cold));

#endif
