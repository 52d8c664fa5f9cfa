/* SPDX-License-Identifier: BSD-3-Clause */
#include "scenario.h"

#include "dice.h"
#include "tally.h"
#include "trace.h"

static const char *const climate_names[] = { "clean", "tight", "mild", "harsh" };

uint64_t ack_timeout_ns(uint8_t code)
{
	return UINT64_C(4096) << code;
}

uint64_t rnr_wait_ns(uint8_t code)
{
	static const uint32_t tens_of_us[32] = {
		65536, 1,    2,    3,    4,    6,     8,     12,    16,    24,    32,
		48,    64,   96,   128,  192,  256,   384,   512,   768,   1024,  1536,
		2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
	};

	return 10 * USEC * tens_of_us[code];
}

/* Unless retries may run out, the timeout must dwarf queueing and outlast a few lost ARPs. */
static uint8_t draw_timeout(const struct scenario *scenario)
{
	if (scenario->climate == CLIMATE_HARSH)
		return draw(1, 14);
	return draw(scenario->uses_arp ? 13 : 11, 15);
}

static void draw_damage(struct faults *faults, double most)
{
	faults->drop = draw_rate(most);
	faults->corrupt = draw_rate(most / 2);
	faults->burst = draw_rate(most / 10);
	faults->duplicate = draw_rate(most * 2);
	faults->reorder = draw_rate(most * 2);
	faults->outage = draw_rate(0.01);
}

static void draw_faults(struct faults *faults, enum climate climate, uint32_t timeout_ns)
{
	if (climate >= CLIMATE_TIGHT) {
		faults->short_send = draw_rate(0.5);
		faults->short_reserve = draw_rate(0.5);
	}
	if (climate == CLIMATE_MILD) {
		draw_damage(faults, 0.01);
		faults->max_outages = 3;
		faults->max_outage_ns = timeout_ns;
		faults->max_lag_ns = draw_scale(USEC, timeout_ns);
	} else if (climate == CLIMATE_HARSH) {
		draw_damage(faults, chance(0.5) ? 0.05 : 0.2);
		faults->max_outages = 10;
		faults->max_outage_ns = 12 * timeout_ns;
		faults->max_lag_ns = draw_scale(USEC, 8 * timeout_ns);
	}
	if (chance(0.1))
		faults->fatal_frame = draw_scale(1, 3000);
}

static void describe(const struct scenario *scenario)
{
	const struct faults *faults = &scenario->faults;

	tally(climate_names[scenario->climate]);
	trace("%s network, %u hosts, %s, latency %u+%u ns, dies at frame %u",
	      climate_names[scenario->climate], scenario->hosts,
	      scenario->uses_arp ? "ARP" : "static neighbours", scenario->latency_ns,
	      scenario->jitter_ns, faults->fatal_frame);
	trace("drop %.4f, burst %.4f, duplicate %.4f, reorder %.4f, corrupt %.4f, outage %.4f, "
	      "short send %.2f, short reserve %.2f",
	      faults->drop, faults->burst, faults->duplicate, faults->reorder, faults->corrupt,
	      faults->outage, faults->short_send, faults->short_reserve);
}

void scenario_draw(struct scenario *scenario)
{
	static const enum climate climates[] = {
		CLIMATE_CLEAN, CLIMATE_TIGHT, CLIMATE_MILD,
		CLIMATE_MILD,  CLIMATE_HARSH, CLIMATE_HARSH,
	};

	*scenario = (struct scenario){ .climate = PICK(climates) };
	scenario->hosts = draw_scale(2, MAX_HOSTS);
	scenario->connections = draw_scale(1, MAX_CONNECTIONS);
	scenario->latency_ns = draw_scale(100, 200 * USEC);
	scenario->jitter_ns = draw_scale(0, 20 * USEC);
	scenario->max_step_ns = draw_scale(100, 4 * USEC);
	scenario->max_mtu = draw(DPV_MTU_256, DPV_MTU_4096);
	scenario->uses_arp = chance(0.4);
	scenario->has_mishaps = chance(0.35);
	scenario->timeout = draw_timeout(scenario);
	draw_faults(&scenario->faults, scenario->climate, ack_timeout_ns(scenario->timeout));
	describe(scenario);
}
