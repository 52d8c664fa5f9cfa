/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/json.h"

static const char *const op_titles[] = {
	[OP_SEND] = "SEND",
	[OP_WRITE] = "RDMA WRITE",
	[OP_READ] = "RDMA READ",
	[OP_FETCH_ADD] = "fetch-and-add",
	[OP_CMP_SWAP] = "compare-and-swap",
};

static double mpps(const struct result *result)
{
	const struct tally *tally = &result->tally;

	return tally->nanoseconds ? 1e3 * (tally->messages - result->lost) / tally->nanoseconds : 0;
}

static double gbps(const struct test *test, const struct result *result)
{
	return mpps(result) * test->size * 8 / 1e3;
}

static bool is_transmit_only(const struct end *end, const struct test *test)
{
	return end_is_alone(end) && !test_is_reliable(test);
}

static const char *measure_title(const struct end *end, const struct test *test)
{
	if (is_transmit_only(end, test))
		return "bandwidth, transmit path only: nothing is received";
	if (test->kind == TEST_BW)
		return test->both_ways ? "bandwidth, both ways together" : "bandwidth";
	return test_is_ping_pong(test) ? "latency, half a round trip"
				       : "latency, a whole round trip";
}

void report_heading(const struct end *end, const struct test *test)
{
	printf("%s %s %s\n", service_name(test->service), op_titles[test->op],
	       measure_title(end, test));
	printf("link %s, progress %s, MTU %u, %u QP%s", end_link_name(end),
	       progress_name(end->limits.progress), DPV_MTU_BYTES(test->mtu), test->qps,
	       test->qps == 1 ? "" : "s");
	if (test->service == SERVICE_RD)
		printf(" on one EE context");
	if (end->limits.workers > 1)
		printf(", %u workers", end->limits.workers);
	if (test->srq)
		printf(", shared receive queue");
	if (test->events)
		printf(", waiting by events");
	if (end_is_remote(end))
		printf(", server %s", end->peer_name);
	if (end->config->device.faults)
		printf(", faults %s", end->config->device.faults);
	if (end->peer_is_lossy)
		printf(", faults at the server");
	if (end->config->crowded)
		printf(", threads share a CPU");
	printf("\n%10s %11s", "bytes", "messages");
	if (test->kind == TEST_BW)
		printf(" %6s %9s %10s", "depth", "Gb/s", "Mmsg/s");
	else
		printf(" %9s %9s %9s", "p50 us", "p99 us", "p99.9 us");
	if (!is_transmit_only(end, test))
		printf(" %12s", test_is_reliable(test) ? "retransmits" : "lost");
	puts(test->verify ? "    verified" : "");
}

void report_row(const struct end *end, const struct test *test, const struct result *result)
{
	const struct percentiles *latency = &result->latency;
	const struct tally *tally = &result->tally;

	printf("%10" PRIu64 " %11" PRIu64, test->size, tally->messages);
	if (test->kind == TEST_BW)
		printf(" %6u %9.3f %10.6f", result->depth, gbps(test, result), mpps(result));
	else
		printf(" %9.3f %9.3f %9.3f", latency->p50, latency->p99, latency->p999);
	if (!is_transmit_only(end, test))
		printf(" %12" PRIu64, test_is_reliable(test) ? tally->retransmits : result->lost);
	if (test->verify)
		printf(" %11" PRIu64, tally->verified);
	putchar('\n');
}

static void json_conditions(const struct end *end, const struct test *test,
			    const struct result *result)
{
	json_string("test", kind_name(test->kind));
	json_string("service", service_name(test->service));
	json_string("op", op_name(test->op));
	json_integer("size", test->size);
	json_string("link", end_link_name(end));
	json_string("server", end->peer_name);
	json_string("progress", progress_name(end->limits.progress));
	json_integer("workers", end->limits.workers);
	json_integer("mtu", DPV_MTU_BYTES(test->mtu));
	json_integer("qps", test->qps);
	json_integer("depth", result->depth);
	json_bool("bidirectional", test->both_ways);
	json_bool("srq", test->srq);
	json_bool("events", test->events);
	json_bool("transmit_only", is_transmit_only(end, test));
	json_bool("hugepages", result->hugepages);
	json_bool("shared_cpu", end->config->crowded);
}

static void json_latency(const struct percentiles *latency)
{
	json_number("min_us", latency->min);
	json_number("p50_us", latency->p50);
	json_number("p99_us", latency->p99);
	json_number("p999_us", latency->p999);
	json_number("max_us", latency->max);
	json_number("mean_us", latency->mean);
}

void report_json(const struct end *end, const struct test *test, const struct result *result,
		 const char *error)
{
	const struct tally *tally = &result->tally;

	json_open(NULL, '{');
	json_conditions(end, test, result);
	json_integer("messages", tally->messages);
	json_number("seconds", tally->nanoseconds / 1e9);
	/* A test stops at its first failure. */
	json_integer("errors", error != NULL);
	json_integer("lost", result->lost);
	json_integer("retransmits", tally->retransmits);
	json_integer("verified", tally->verified);
	if (test->kind == TEST_BW) {
		json_number("gbps", gbps(test, result));
		json_number("mpps", mpps(result));
	} else {
		json_latency(&result->latency);
	}
	if (error)
		json_string("error", error);
	json_close('}');
}
