/* SPDX-License-Identifier: BSD-3-Clause */
/* Two QPs whose CQs can be armed. */
#ifndef TEST_EVENTS_RIG_H
#define TEST_EVENTS_RIG_H

#include <pthread.h>
#include <stdatomic.h>

#include "../unit/fixture.h"

enum { PATIENCE_MS = PATIENCE_SECONDS * 1000 };

/* A test for each progress mode. The body follows, and has the parameter mode. */
#define TestInEachMode(suite, name)                    \
	static void name(enum dpv_progress_mode mode); \
	Test(suite, name##_auto)                       \
	{                                              \
		name(DPV_PROGRESS_AUTO);               \
	}                                              \
	Test(suite, name##_caller)                     \
	{                                              \
		name(DPV_PROGRESS_CALLER);             \
	}                                              \
	Test(suite, name##_dedicated)                  \
	{                                              \
		name(DPV_PROGRESS_DEDICATED);          \
	}                                              \
	static void name(enum dpv_progress_mode mode)

struct rig {
	struct dpv_device *device;
	struct dpv_comp_channel *channel;
	struct end a;
	struct end b;
};

/*
 * setup.cq is b's alone. Each CQ is on the rig's channel unless it has a callback. The QPs never
 * time out, so no timer hides a lost wake-up.
 */
void rig_open(struct rig *rig, enum dpv_progress_mode mode, struct setup setup);

/* A test may have destroyed b's QP and CQ, and set them to NULL. */
void rig_close(struct rig *rig);

/* Post an empty receive at one end, and an empty SEND at the other. Returns 0 or an error. */
int send_empty(struct end *from, struct end *to, unsigned int flags, uint64_t wr_id);

/* Send from a to b, and return when both completions have been added and announced. */
void deliver(struct rig *rig, unsigned int flags, uint64_t wr_id);

/* Return when the step that made any completion seen so far has ended. */
void finish_step(struct rig *rig);

bool is_readable(int fd, int timeout_ms);

/* Notifications that must be waiting already. */
void expect_notification(struct rig *rig, struct dpv_cq *cq);
void expect_no_notification(struct rig *rig);

pthread_t spawn(void *(*run)(void *), void *arg);

/* Wait until another thread has brought a count this far. */
void await_count(const atomic_int *count, int least);

#endif
