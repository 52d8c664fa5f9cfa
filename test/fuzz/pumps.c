/* SPDX-License-Identifier: BSD-3-Clause */
#include "pumps.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/pump.h"
#include "fuzz.h"
#include "machine.h"

WRAPPED(dpv_create_cq);
WRAPPED(pthread_cond_wait);
WRAPPED(pump_start);
WRAPPED(pump_stop);
WRAPPED(random_id);
WRAPPED(time_now);

static struct pump *pumps[8];

/* A callback would start a thread. */
struct dpv_cq *__wrap_dpv_create_cq(struct dpv_device *device, const struct dpv_cq_init_attr *attr)
{
	struct dpv_cq_init_attr polled = *attr;

	polled.callback = NULL;
	return __real_dpv_create_cq(device, &polled);
}

static void replace(const struct pump *old, struct pump *new)
{
	for (size_t i = 0; i < RTE_DIM(pumps); i++) {
		if (pumps[i] == old) {
			pumps[i] = new;
			return;
		}
	}
}

int __wrap_pump_start(struct pump *pump)
{
	replace(NULL, pump);
	return 0;
}

void __wrap_pump_stop(struct pump *pump)
{
	replace(pump, NULL);
	pump->stopping = true;
}

/* What the keeper and the callback thread would do. */
static bool turn(struct pump *pump)
{
	struct dpv_cm_event event;
	bool has_event = !dpv_cm_get_event(pump->channel, &event, 0);

	pump_lock(pump);
	if (has_event)
		pump->config.ops->cm_event(pump, &event);
	pump->config.ops->tick(pump, virtual_now);
	pump_deliver(pump);
	pump_drain(pump);
	pump_deliver(pump);
	pump_unlock(pump);
	return has_event;
}

bool pumps_turn(void)
{
	bool has_event = false;

	for (size_t i = 0; i < RTE_DIM(pumps); i++)
		has_event |= pumps[i] && turn(pumps[i]);
	return has_event;
}

/* A peer must not get to write to the user's terminal. */
void take_notice(void *context, const char *sentence)
{
	(void)context;
	for (; *sentence; sentence++)
		EXPECT(isprint((unsigned char)*sentence), "a notice has the byte %#x", *sentence);
}

/* With no other thread, the script goes on inside a call that waits. */
int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	(void)condition;
	pthread_mutex_unlock(mutex);
	rig_wait();
	return pthread_mutex_lock(mutex);
}

uint64_t __wrap_time_now(void)
{
	return virtual_now;
}

uint64_t __wrap_random_id(void)
{
	return (uint64_t)arc4random() << 32 | arc4random() | 1;
}
