/* SPDX-License-Identifier: BSD-3-Clause */
/* Arming against a completion, at closer quarters than a whole device allows. */
#include <sched.h>

#include "queue/completion_queue.h"
#include "rig.h"

enum { STOP = -1, SPINS_BEFORE_YIELD = 4096 };

static struct completion_queue cq;
static struct trigger *notes;
static atomic_int started, ended;

static int await_change(const atomic_int *value, int old)
{
	for (int spins = 0; *value == old; spins++)
		if (spins > SPINS_BEFORE_YIELD)
			sched_yield();
	return *value;
}

static void *complete(void *unused)
{
	for (int round = 0; (round = await_change(&started, round)) != STOP; ended = round) {
		cq_add(&cq, &(struct dpv_wc){ 0 }, false);
		triggers_publish(&notes);
	}
	return unused;
}

Test(trigger, a_completion_is_polled_or_announced)
{
	struct mailbox mailbox;
	struct dpv_wc wc;
	pthread_t worker;
	int round = 0;

	cr_assert(cq_init(&cq, 1, true) == 0 && mailbox_init(&mailbox) == 0);
	worker = spawn(complete, NULL);
	for (double end = seconds() + 1; seconds() < end; round++) {
		bool polled;

		trigger_init(&cq.trigger, &notes, &mailbox);
		started = round + 1;
		for (volatile int spins = round % 512; spins; spins--)
			;
		trigger_arm(&cq.trigger, ANY_COMPLETION, cq_head(&cq));
		polled = cq_take(&cq, 1, &wc);
		await_change(&ended, round);
		if (!trigger_take(&mailbox) && !polled)
			cr_assert_fail("round %d lost its completion", round);
		cq_take(&cq, 1, &wc);
	}
	started = STOP;
	pthread_join(worker, NULL);
	mailbox_fini(&mailbox);
	cq_fini(&cq);
}
