/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * UC, UD and RAW have no acknowledgements, so the ends keep in step over the control channel.
 *
 * A requester sends a mark, which says how many messages it has sent. The responder echoes it once
 * each lane has got that far, or nothing has come for a while, and gives up whatever is missing.
 * A stream runs at most ROUNDS_AHEAD rounds beyond its last echo. So every message finds a receive,
 * no WRITE lands on one that is yet to be checked, and no end waits for ever on a lost one.
 */
#ifndef DPV_APP_PERF_PACE_H
#define DPV_APP_PERF_PACE_H

#include "perf/run.h"

/* Mark all that was posted, which must have gone to each lane in turn or in equal shares. */
int pace_mark(struct run *run);

/* Take the peer's MARK or ECHO. */
int pace_take(struct run *run, const struct message *message);

/* Echo the oldest mark that is owed, if that is due. Receives must have been replaced. */
int pace_answer(struct run *run);

/* Whether nothing has come for so long that what is awaited must be lost. */
bool pace_is_overdue(const struct run *run);

/* Have those of the lane's first count messages that have not come be ignored if they do. */
void pace_give_up(struct lane *lane, uint64_t count);

#endif
