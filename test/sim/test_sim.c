/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>

#include <criterion/criterion.h>

#include "mishap.h"
#include "sim.h"
#include "tally.h"

enum {
	SEEDS = 600,
	WALK_SEEDS = 250,
	SERVICE_SEEDS = 200,
	REPLAYED_SEEDS = 30,
	REPLAYED_SERVICE_SEEDS = 8,
};

/* What the seeds must have covered between them. */
static const char *const required[] = {
	/* The network. */
	"clean", "tight", "mild", "harsh", "drop", "burst", "duplicate", "reorder", "corrupt",
	"blackout", "jam", "drought", "stall", "short send", "short reserve", "network death",
	/* The workload. */
	"empty message", "empty piece", "message longer than the window", "inline", "fence", "list",
	"signalled", "unsignalled", "PSN wrap", "run with no resend allowed",
	/* The wire. */
	"SEND First", "SEND Middle", "SEND Last", "SEND Last+imm", "SEND Only", "SEND Only+imm",
	"WRITE First", "WRITE Middle", "WRITE Last", "WRITE Last+imm", "WRITE Only",
	"WRITE Only+imm", "READ request", "READ data First", "READ data Middle", "READ data Last",
	"READ data Only", "Acknowledge", "Atomic acknowledge", "Compare-and-swap", "Fetch-and-add",
	"full window", "SEND without credit", "READ resumed", "atomic repeated", "selective resend",
	"part of a READ", "probe", "loss found by a probe", "oldest packet as a probe",
	/* Completions. */
	"SUCCESS", "LOC_LEN_ERR", "LOC_PROT_ERR", "WR_FLUSH_ERR", "LOC_ACCESS_ERR",
	"REM_INV_REQ_ERR", "REM_ACCESS_ERR", "REM_OP_ERR", "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR",
	/* The devices' own counters. */
	"retransmits", "timeouts", "implied_naks", "rx_sequence_naks", "tx_sequence_naks",
	"rx_rnr_naks", "tx_rnr_naks", "rx_duplicates", "qp_errors", "tx_arp_requests",
	"tx_arp_replies", "rx_malformed", "rx_bad_icrc", "rx_wrong_state", "rx_out_of_sequence",
	"rx_stale", "rx_held", "tx_probes", "tx_link_stalled"
};

static const char *const required_of_walks[] = {
	/* The network. */
	"drop", "duplicate", "reorder", "corrupt", "jam", "drought", "short send", "short reserve",
	/* The services. */
	"RC receive", "UC receive", "UD receive", "SRQ receive", "UC message broken off",
	"PSN wrap inside a UC message", "UC WRITE refused", "RC WRITE refused", "no receive",
	"receive too short", "wrong Q_Key", "bind", "local invalidate", "SEND with invalidate",
	"ATOMIC WRITE", "FLUSH", "early packet executed", "early packets expired",
	/* Multicast and IPv6. */
	"attach", "attach again", "detach", "detach refused", "multicast receive",
	"multicast looped back", "several members on a host", "no member on a host", "echo",
	"IGMP report", "IGMP leave", "MLD report", "MLD done", "neighbour solicitation",
	"neighbour advertisement",
	/* Type 1 windows. */
	"type 1 bind", "type 1 rebind", "type 1 unbind", "type 1 window destroyed", "type 1 WRITE",
	"type 1 WRITE through another QP", "former type 1 key", "beyond a type 1 grant",
	/* The control calls. */
	"to SQD", "change in SQD", "SQD still draining", "SQD to RTS", "SQE to RTS", "to ERR",
	"to RESET", "QP destroyed", "send dropped", "handle busy", "handle destroyed", "deregister",
	"re-register", "window destroyed", "CQ resized", "SQ_DRAINED", "L_Key revoked under a send",
	"window of another QP",
	/* Completions. */
	"LOC_PROT_ERR", "WR_FLUSH_ERR", "LOC_ACCESS_ERR", "REM_INV_REQ_ERR", "REM_ACCESS_ERR",
	"RETRY_EXC_ERR"
};

#define NETWORK_FAULTS                                                                             \
	"drop", "burst", "duplicate", "reorder", "corrupt", "blackout", "jam", "drought", "stall", \
		"short send", "short reserve", "network death", "last PSN", "IPv4", "IPv6"
#define PLAIN_OPERATIONS                                                                     \
	"SEND", "SEND with immediate", "WRITE", "WRITE with immediate", "READ", "long READ", \
		"long WRITE"
#define OTHER_OPERATIONS \
	"Compare-and-swap", "Fetch-and-add", "ATOMIC WRITE", "FLUSH", "bind", "local invalidate"
#define COMMON_TROUBLE                                                                         \
	"absent receiver", "foreign receiver", "wrong R_Key", "R_Key of another PD",           \
		"receive too short", "wrong L_Key", "receive with a wrong L_Key", "to ERR",    \
		"to RESET", "destroyed", "send dropped", "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR", \
		"REM_OP_ERR", "others finished beside a deaf receiver"

static void check_service(uint64_t (*run)(uint64_t seed, enum trace_mode mode),
			  const char *const *covered)
{
	for (uint64_t seed = 1; seed <= SERVICE_SEEDS; seed++)
		run(seed, TRACE_OFF);
	for (; *covered; covered++)
		cr_expect(tally_of(*covered), "no seed covered: %s", *covered);
}

Test(sim, no_rd_qp_blocks_or_breaks_another)
{
	static const char *const covered[] = { NETWORK_FAULTS,      PLAIN_OPERATIONS,
					       OTHER_OPERATIONS,    COMMON_TROUBLE,
					       "wrong Q_Key",       "misaligned atomic",
					       "absent context",    "RESYNC",
					       "RNR NAK",           "sequence NAK",
					       "receive aborted",   "SQE to RTS",
					       "turn checked",      "line broken",
					       "context failed",    "context reconnected",
					       "INV_EEC_STATE_ERR", NULL };

	check_service(rd_run, covered);
}

Test(sim, xrc_reaches_the_srqs_of_every_process_once_and_in_order)
{
	static const char *const covered[] = { NETWORK_FAULTS,
					       PLAIN_OPERATIONS,
					       OTHER_OPERATIONS,
					       COMMON_TROUBLE,
					       "RNR NAK",
					       "sequence NAK",
					       "receive aborted",
					       "receive in the target's process",
					       "receive in another process",
					       "packet between processes",
					       "line broken",
					       "process gone",
					       NULL };

	check_service(xrc_run, covered);
}

Test(sim, xrc_outlives_a_late_refusal_and_loss_beside_a_stalled_process)
{
	xrc_run(564, TRACE_OFF);
	xrc_run(5244, TRACE_OFF);
}

Test(sim, srd_delivers_at_most_once_across_restarts)
{
	static const char *const covered[] = { NETWORK_FAULTS,
					       PLAIN_OPERATIONS,
					       COMMON_TROUBLE,
					       "wrong Q_Key",
					       "resend",
					       "completed out of order",
					       "death",
					       "partition",
					       "lull",
					       "verdict: no receive",
					       "verdict: forgotten",
					       "REM_ABORT_ERR",
					       "others finished beside an absent host",
					       NULL };

	check_service(srd_run, covered);
}

Test(sim, raw_frames_reach_only_their_qp_beside_rc)
{
	static const char *const covered[] = { NETWORK_FAULTS,
					       PLAIN_OPERATIONS,
					       "unicast frame",
					       "multicast frame",
					       "IPv6 packet",
					       "frame for no QP",
					       "no receive",
					       "receive too short",
					       "bad Ethernet checksum",
					       NULL };

	check_service(raw_run, covered);
}

Test(sim, rc_keeps_its_promises_under_every_fault)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		sim_run(seed, TRACE_OFF);
	for (size_t i = 0; i < sizeof(required) / sizeof(required[0]); i++)
		cr_expect(tally_of(required[i]), "no seed covered: %s", required[i]);
	for (size_t i = 0; i < mishap_type_count; i++)
		cr_expect(tally_of(mishap_types[i].name), "no request failed for: %s",
			  mishap_types[i].name);
}

Test(sim, seeds_that_once_failed_pass)
{
	sim_run(10469, TRACE_OFF);
}

Test(sim, rc_uc_and_ud_survive_a_walk_of_control_calls)
{
	for (uint64_t seed = 1; seed <= WALK_SEEDS; seed++)
		walk_run(seed, TRACE_OFF);
	for (size_t i = 0; i < sizeof(required_of_walks) / sizeof(required_of_walks[0]); i++)
		cr_expect(tally_of(required_of_walks[i]), "no seed covered: %s",
			  required_of_walks[i]);
}

static void check_replays(uint64_t (*run)(uint64_t seed, enum trace_mode mode), int seeds)
{
	uint64_t hashes[REPLAYED_SEEDS];

	for (int seed = 0; seed < seeds; seed++) {
		hashes[seed] = run(seed, TRACE_HASH);
		cr_assert(!seed || hashes[seed] != hashes[seed - 1], "the hash ignores the run");
	}
	/* Backwards, so that nothing left over from the run before can be the same. */
	for (int seed = seeds - 1; seed >= 0; seed--)
		cr_expect_eq(run(seed, TRACE_HASH), hashes[seed], "seed %d ran differently", seed);
}

Test(sim, a_seed_replays_identically)
{
	check_replays(sim_run, REPLAYED_SEEDS);
}

Test(sim, a_walk_replays_identically)
{
	check_replays(walk_run, REPLAYED_SEEDS);
}

Test(sim, each_service_replays_identically)
{
	check_replays(rd_run, REPLAYED_SERVICE_SEEDS);
	check_replays(xrc_run, REPLAYED_SERVICE_SEEDS);
	check_replays(srd_run, REPLAYED_SERVICE_SEEDS);
	check_replays(raw_run, REPLAYED_SERVICE_SEEDS);
}
