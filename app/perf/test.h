/* SPDX-License-Identifier: BSD-3-Clause */
/* One measurement at one size, as the client describes it to the server, and its result. */
#ifndef DPV_APP_PERF_TEST_H
#define DPV_APP_PERF_TEST_H

#include <stdbool.h>
#include <stdint.h>

#include "perf/service.h"

#define ATOMIC_SIZE 8
#define MAX_DEPTH   8192

enum test_kind { TEST_BW, TEST_LAT };

/* The client is the process that the user started. Arrays with an item per end follow this. */
enum side { CLIENT, SERVER, SIDES };

struct test {
	uint64_t size;
	uint64_t iterations;  /* For each QP and direction. */
	uint64_t nanoseconds; /* If not 0, the time to run for instead. */
	uint32_t kind;
	uint32_t service;
	uint32_t op;
	uint32_t qps;
	uint32_t depth;
	uint32_t mtu; /* An enum dpv_mtu. */
	bool lossy;
	bool both_ways;
	bool verify;
	bool srq;
	bool events;
};

/* What one end saw, warm-up left out. */
struct tally {
	uint64_t messages; /* Its own requests that completed. */
	uint64_t arrived;  /* The peer's that it received. */
	uint64_t nanoseconds;
	uint64_t verified;
	uint64_t retransmits;
};

static inline bool test_has(const struct test *test, enum service_trait trait)
{
	return services[test->service].traits & trait;
}

static inline bool test_is_reliable(const struct test *test)
{
	return test_has(test, RELIABLE);
}

static inline bool test_is_one_packet(const struct test *test)
{
	return test_has(test, DATAGRAMS) && test->op == OP_SEND;
}

static inline bool test_has_grh(const struct test *test)
{
	return test_has(test, USES_AH) && test->op == OP_SEND;
}

static inline bool test_is_atomic(const struct test *test)
{
	return test->op == OP_FETCH_ADD || test->op == OP_CMP_SWAP;
}

/* Whether the data goes from the requester to the responder, and not back. */
static inline bool test_pushes(const struct test *test)
{
	return test->op == OP_SEND || test->op == OP_WRITE;
}

/* Whether the server answers each message with one of its own. */
static inline bool test_is_ping_pong(const struct test *test)
{
	return test->kind == TEST_LAT && test_pushes(test);
}

/*
 * Whether each message takes a receive. UC's WRITEs do, or nobody could count them. So do those of
 * a ping-pong on SRD, whose last byte need not land last.
 */
static inline bool test_uses_receives(const struct test *test)
{
	return test->op == OP_SEND || !test_is_reliable(test) ||
	       (test_has(test, UNORDERED) && test_is_ping_pong(test));
}

/* Whether an end learns of a message by watching for its last byte. */
static inline bool test_spins_on_memory(const struct test *test)
{
	return test_is_ping_pong(test) && !test_uses_receives(test);
}

#endif
