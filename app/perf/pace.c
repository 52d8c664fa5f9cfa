/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/pace.h"

#include <string.h>

#include "cli/clock.h"
#include "cli/util.h"

/* Short where losses are expected, and otherwise longer than a scheduler keeps the peer away. */
#define LOSSY_PATIENCE_NS (4 * MILLISECOND)
#define PATIENCE_NS       (200 * MILLISECOND)
/* Time for a message to cross at 1 Gb/s. */
#define NS_PER_BYTE 8

int pace_mark(struct run *run)
{
	struct message message = { .type = MSG_MARK, .posted = run->posted };

	if (end_is_alone(run->end))
		return 0;
	run->pace.unanswered++;
	return channel_send(&run->end->channel, &message);
}

int pace_take(struct run *run, const struct message *message)
{
	struct pace *pace = &run->pace;

	if (message->type == MSG_ECHO && pace->unanswered) {
		pace->unanswered--;
	} else if (message->type == MSG_MARK && pace->owed < ROUNDS_AHEAD) {
		pace->marks[pace->owed++] = message->posted;
		run->silence.length_ns = 0;
	} else {
		return fail("the peer sent control message %u during a test", message->type);
	}
	return 0;
}

/* A stream's mark follows messages that have left, but a ping's may still be on its way. */
bool pace_is_overdue(const struct run *run)
{
	uint64_t patience = run->test.lossy ? LOSSY_PATIENCE_NS : PATIENCE_NS;

	if (run->test.kind == TEST_LAT)
		patience += NS_PER_BYTE * run->test.size;
	return run->silence.length_ns > patience && run->silence.served == run->served;
}

void pace_give_up(struct lane *lane, uint64_t count)
{
	lane->served = max(lane->served, count);
	if (lane->served - count < SEEN_BITS)
		lane->seen |= UINT64_MAX << (lane->served - count);
}

/* A lane's part of the oldest mark. */
static uint64_t share(const struct run *run, uint32_t index)
{
	return (run->pace.marks[0] + run->test.qps - 1 - index) / run->test.qps;
}

int pace_answer(struct run *run)
{
	struct pace *pace = &run->pace;

	while (pace->lanes_ready < run->test.qps &&
	       run->lanes[pace->lanes_ready].served >= share(run, pace->lanes_ready))
		pace->lanes_ready++;
	if (pace->lanes_ready < run->test.qps && !pace_is_overdue(run))
		return 0;
	for (uint32_t i = 0; i < run->test.qps; i++)
		pace_give_up(&run->lanes[i], share(run, i));
	pace->lanes_ready = 0;
	memmove(pace->marks, pace->marks + 1, --pace->owed * sizeof(*pace->marks));
	return channel_send(&run->end->channel, &(struct message){ .type = MSG_ECHO });
}
