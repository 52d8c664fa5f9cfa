/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What turns a CQ's completions into notifications. Arming records the CQ's head, and the trigger
 * fires when a step ends with the head beyond it. So neither side takes a lock, and the worker
 * needs one fence for a step and none for a completion.
 */
#ifndef DPV_QUEUE_TRIGGER_H
#define DPV_QUEUE_TRIGGER_H

#include <stdint.h>

#include "queue/mailbox.h"

enum trigger_level { ANY_COMPLETION, URGENT_COMPLETION, TRIGGER_LEVELS };

struct trigger {
	struct mailbox *mailbox; /* Fixed. NULL if it cannot be armed. */
	struct trigger **notes;  /* Its worker's list of triggers to check. */
	_Atomic uint64_t armed_at[TRIGGER_LEVELS];

	/* The role holder's. */
	uint64_t reached[TRIGGER_LEVELS]; /* The head after the latest such completion. */
	struct trigger *next_noted;
	bool noted;

	/* Under the mailbox's lock. */
	struct notice notice;
	uint64_t untaken;
};

void trigger_init(struct trigger *trigger, struct trigger **notes, struct mailbox *mailbox);

/* For any thread. A completion that the next poll does not see will fire the trigger. */
void trigger_arm(struct trigger *trigger, enum trigger_level level, uint64_t head);

/* Needs the role. */
static inline void trigger_note(struct trigger *trigger, uint64_t head, bool urgent)
{
	trigger->reached[ANY_COMPLETION] = head;
	if (urgent)
		trigger->reached[URGENT_COMPLETION] = head;
	if (trigger->noted)
		return;
	trigger->noted = true;
	trigger->next_noted = *trigger->notes;
	*trigger->notes = trigger;
}

/* Empty a list of notes, and fire the triggers that are due. Needs the role. */
void triggers_publish(struct trigger **notes);

/* These need the mailbox's lock. */

/* Take one notification, or return NULL. */
struct trigger *trigger_take(struct mailbox *mailbox);

void trigger_withdraw(struct trigger *trigger);

#endif
