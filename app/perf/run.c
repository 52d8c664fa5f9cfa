/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/run.h"

#include <string.h>
#include <unistd.h>

#include "cli/util.h"
#include "perf/connect.h"
#include "perf/post.h"
#include "perf/queues.h"
#include "perf/raw.h"
#include "perf/shared.h"
#include "perf/verify.h"

/* Memory is touched at once, so asking for too much would wake the OOM killer, not fail. */
static int check_memory(uint64_t bytes)
{
	uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);

	if (bytes < machine / SIDES)
		return 0;
	return fail("each end needs %.1f GiB of buffers, and the machine has %.1f GiB: "
		    "lower -s or -q",
		    (double)bytes / GIB, (double)machine / GIB);
}

static int make_rings(struct run *run)
{
	unsigned int access = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE |
			      DPV_ACCESS_REMOTE_READ | DPV_ACCESS_REMOTE_ATOMIC;
	uint64_t local = run->requests ? run->plan.slots * run->plan.stride : 0;
	uint64_t target = run->responds ? run->plan.slots * run->plan.target_stride : 0;
	uint64_t bytes = SCRATCH_SIZE + (local + target) * run->test.qps;
	uint8_t *memory;

	if (check_memory(bytes))
		return -1;
	run->mr = dpv_alloc_mr(run->end->pd, bytes, access);
	if (!run->mr)
		return fail_verb("allocate the buffers");
	run->scratch = dpv_mr_addr(run->mr);
	memory = run->scratch + SCRATCH_SIZE;
	for (uint32_t i = 0; i < run->test.qps; i++) {
		run->lanes[i].local = memory + i * local;
		run->lanes[i].target = memory + run->test.qps * local + i * target;
	}
	return 0;
}

static int make_flags(struct run *run)
{
	size_t each = run->plan.flags;

	if (!each)
		return 0;
	run->flags = calloc(2 * each * run->test.qps, sizeof(*run->flags));
	if (!run->flags)
		return fail_errno("allocate the queue pairs' state");
	for (size_t i = 0; i < run->test.qps; i++) {
		run->lanes[i].done = run->flags + 2 * each * i;
		run->lanes[i].arrived = run->lanes[i].done + each;
	}
	return 0;
}

static int start_lanes(struct run *run)
{
	uint32_t rkey;

	if (connect_lanes(run, &rkey))
		return -1;
	post_build_lists(run, rkey);
	if (shared_start(run))
		return -1;
	for (struct lane *lane = run->lanes; lane < run->lanes + run->test.qps; lane++)
		if (verify_prepare(run, lane) || post_receives(run, lane))
			return -1;
	return 0;
}

/* XRC's targets and SRQs count against the device's QPs, and so does RD's context. */
static uint32_t most_lanes(const struct run *run)
{
	uint32_t qps = run->end->limits.max_qp;

	if (test_has(&run->test, FRAMED))
		return RAW_MAX_QPS;
	return run->test.service == SERVICE_XRC ? qps / 3 : qps - (run->test.service == SERVICE_RD);
}

int run_open(struct run *run, struct end *end, const struct test *test)
{
	bool both = test->both_ways || test_is_ping_pong(test);

	memset(run, 0, sizeof(*run));
	run->test = *test;
	run->plan = plan_test(test, &end->limits, end_is_remote(end));
	run->end = end;
	run->side = end->config->side;
	run->requests = both || run->side == CLIENT;
	run->responds = both || run->side == SERVER;
	run->header = test_has_grh(test) ? sizeof(struct dpv_grh) : 0;
	if (test->qps > most_lanes(run))
		return fail_usage("-q %u is beyond the %u QPs that a test can have on %s",
				  test->qps, most_lanes(run), service_name(test->service));
	run->lanes = run->turn = calloc(test->qps, sizeof(*run->lanes));
	if (!run->lanes)
		return fail_errno("allocate the queue pairs' state");
	if (raw_prepare(run) || queues_open(run) || make_rings(run) || make_flags(run))
		return -1;
	return start_lanes(run);
}

int run_close(struct run *run)
{
	int failed = queues_close(run);

	if (run->ah)
		failed |= dpv_destroy_ah(run->ah);
	if (run->mr)
		failed |= dpv_dereg_mr(run->mr);
	free(run->flags);
	free(run->lanes);
	return failed ? fail_verb("clean up after the test") : 0;
}
