/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include "guard.h"
#include "pumps.h"
#include "verbs/device.h"

/* These bound the time that one input takes. */
enum { FLOW = 64, MAX_STEPS = 1024, STEPS_TO_REST = 4096 };

struct dpv_device *rig_device;

static struct {
	const struct role *role;
	uint32_t steps;
	uint32_t waited; /* Seconds, since the script ended. */
	/* The device may rightly go on trying its link for so long. */
	uint64_t blocked_for;
} rig;

static struct dpv_device_config prepare(const struct role *role)
{
	guard_begin();
	rig.role = role;
	rig.steps = rig.waited = 0;
	rig.blocked_for = 0;
	return (struct dpv_device_config){ .ip = OWN_ADDRESSES,
					   .gateway = "192.0.2.5",
					   .pkeys = "0xffff,0x8001,0x0001",
					   .log = "off",
					   .progress = DPV_PROGRESS_CALLER,
					   .flags = rarely() ? DPV_DEVICE_LATE_ACK : 0 };
}

void rig_open(struct link *link, const struct role *role)
{
	const struct dpv_device_config config = prepare(role);

	rig_device = device_open_link(link, &config, &virtual_now);
	MUST(rig_device);
}

void rig_open_host(const char *port, const struct role *role)
{
	struct dpv_device_config config = prepare(role);

	config.port = port;
	/* Unlike the NIC, a ring that the script has left full never recovers. */
	rig.blocked_for = PROCESS_PATIENCE + 1;
	/* It then takes those of whoever claims to share a port. */
	if (pick(4) == 3)
		config.ip = config.gateway = NULL;
	rig_device = dpv_open_device(&config);
	MUST(rig_device);
}

void rig_close(void)
{
	MUST(!dpv_close_device(rig_device));
	guard_end();
}

static bool step(void)
{
	bool is_busy = dpv_progress(rig_device) > 0;

	rig.steps++;
	return rig.role->attend() || is_busy;
}

void rig_flow(uint32_t frames)
{
	enum { PATIENCE = 16 };

	wire_allow(frames);
	for (uint32_t i = 0; i < PATIENCE && step(); i++)
		;
	wire_allow(0);
}

static void flow(void)
{
	rig_flow(FLOW);
}

static void trickle(void)
{
	rig_flow(1 + pick(4));
}

/* From a microsecond to half a minute. */
static void pass_time(void)
{
	virtual_now += USEC << pick(26);
	step();
}

/* Many timers give up only after they have run out several times. */
static void pass_times(void)
{
	uint64_t interval = USEC << pick(26);
	uint32_t frames = pick(2) * FLOW;

	for (uint32_t count = pick(12); count; count--) {
		virtual_now += interval;
		rig_flow(frames);
	}
}

static void tamper_with_first(void)
{
	if (wire_first())
		tamper(wire_first());
}

static void tamper_later(void)
{
	wire_ambush(pick(8), false);
}

void rig_corrupt_message(void)
{
	wire_ambush(pick(6), true);
}

static void disturb(void)
{
	(pick(8) < 7 ? wire_disturb : nic_disturb)();
}

static bool act(bool is_waiting)
{
	static action *const actions[] = { flow,      flow,       trickle,           trickle,
					   pass_time, pass_times, tamper_with_first, tamper_later,
					   disturb,   disturb };
	uint32_t choice;

	if (!script_left() || rig.steps > MAX_STEPS)
		return false;
	choice = take(1);
	if (choice % 2 && is_waiting)
		rig_corrupt_message();
	else if (choice % 2)
		rig.role->actions[choice / 2 % rig.role->action_count]();
	else
		actions[choice / 2 % RTE_DIM(actions)]();
	return true;
}

void rig_wait(void)
{
	enum { LONGEST_WAIT = 200 };

	if (act(true))
		return;
	EXPECT(rig.waited++ < LONGEST_WAIT, "a call has waited for %d s", LONGEST_WAIT);
	nic_recover();
	flow();
	virtual_now += SEC;
}

void rig_play(void)
{
	while (act(false))
		;
	nic_recover();
	flow();
	for (uint32_t i = 0; step(); i++) {
		if (i == STEPS_TO_REST / 2)
			virtual_now += rig.blocked_for;
		EXPECT(i < STEPS_TO_REST, "the device stays busy, with no frame or time passing");
	}
}
