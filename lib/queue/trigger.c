/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/trigger.h"

#include <rte_common.h>

#define DISARMED UINT64_MAX

void trigger_init(struct trigger *trigger, struct trigger **notes, struct mailbox *mailbox)
{
	*trigger = (struct trigger){ .mailbox = mailbox,
				     .notes = notes,
				     .armed_at = { DISARMED, DISARMED } };
}

void trigger_arm(struct trigger *trigger, enum trigger_level level, uint64_t head)
{
	uint64_t expected = DISARMED;

	/* An earlier arming stands: a step may be about to fire it. */
	atomic_compare_exchange_strong(&trigger->armed_at[level], &expected, head);
	atomic_thread_fence(memory_order_seq_cst);
}

static bool is_due(const struct trigger *trigger, enum trigger_level level)
{
	return trigger->armed_at[level] < trigger->reached[level];
}

/* Disarming comes first, so an arming that it wipes out is still followed by a notification. */
static void fire(struct trigger *trigger)
{
	for (int level = 0; level < TRIGGER_LEVELS; level++)
		trigger->armed_at[level] = DISARMED;
	pthread_mutex_lock(&trigger->mailbox->lock);
	trigger->untaken++;
	mailbox_post(trigger->mailbox, &trigger->notice);
	pthread_mutex_unlock(&trigger->mailbox->lock);
}

/* The list has the newest note first. */
static struct trigger *reverse(struct trigger *list)
{
	struct trigger *reversed = NULL;

	while (list) {
		struct trigger *next = list->next_noted;

		list->next_noted = reversed;
		reversed = list;
		list = next;
	}
	return reversed;
}

void triggers_publish(struct trigger **notes)
{
	/* Pairs with trigger_arm(): we see the arming, or the poll after it sees the new head. */
	atomic_thread_fence(memory_order_seq_cst);
	for (struct trigger *trigger = reverse(*notes); trigger; trigger = trigger->next_noted) {
		trigger->noted = false;
		if (is_due(trigger, ANY_COMPLETION) || is_due(trigger, URGENT_COMPLETION))
			fire(trigger);
	}
	*notes = NULL;
}

struct trigger *trigger_take(struct mailbox *mailbox)
{
	struct notice *notice = mailbox_first(mailbox);
	struct trigger *trigger;

	if (!notice)
		return NULL;
	trigger = container_of(notice, struct trigger, notice);
	if (--trigger->untaken)
		mailbox_requeue(mailbox, notice);
	else
		mailbox_remove(mailbox, notice);
	return trigger;
}

void trigger_withdraw(struct trigger *trigger)
{
	trigger->untaken = 0;
	mailbox_remove(trigger->mailbox, &trigger->notice);
}
