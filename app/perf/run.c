/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/run.h"

#include <string.h>
#include <unistd.h>

#include "cli/util.h"
#include "perf/post.h"
#include "perf/shared.h"
#include "perf/verify.h"

/* 17 ms: quick to recover, while seven retries still outlast a long scheduling stall. */
#define LOSSY_ACK_TIMEOUT 12

static const enum dpv_qp_type qp_types[] = {
	[SERVICE_RC] = DPV_QPT_RC,
	[SERVICE_UC] = DPV_QPT_UC,
	[SERVICE_UD] = DPV_QPT_UD,
};

static uint32_t receive_queue_size(const struct run *run)
{
	if (run->plan.uses_notes)
		return NOTE_RECEIVES;
	return run_takes_receives(run) ? run->plan.receives : 1;
}

/* One more than the window, for a note. */
static uint32_t send_queue_size(const struct run *run)
{
	return (run->requests ? run->plan.window : 0) + 1;
}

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
	uint64_t bytes = (local + target) * run->test.qps;
	uint8_t *memory;

	if (check_memory(bytes))
		return -1;
	run->mr = dpv_alloc_mr(run->end->pd, bytes, access);
	if (!run->mr)
		return fail_verb("allocate the buffers");
	memory = dpv_mr_addr(run->mr);
	for (uint32_t i = 0; i < run->test.qps; i++) {
		run->lanes[i].local = memory + i * local;
		run->lanes[i].target = memory + run->test.qps * local + i * target;
	}
	return 0;
}

static int make_cqs(struct run *run)
{
	/* A completion for each batch, the short one at the end, and a note. */
	uint64_t per_qp = send_queue_size(run) / run->plan.batch + 2 + receive_queue_size(run);
	uint64_t entries = per_qp * run->test.qps;
	struct dpv_cq_init_attr attr = { .cqe = entries };

	if (entries > run->end->limits.max_cqe)
		return fail_usage("the test needs more than the %u completions that a CQ holds: "
				  "lower -q or -t",
				  run->end->limits.max_cqe);
	if (run->test.events) {
		attr.channel = run->events = dpv_create_comp_channel(run->end->device);
		if (!run->events)
			return fail_verb("make a completion channel");
	}
	for (; run->cq_count < min(run->end->limits.workers, run->test.qps); run->cq_count++) {
		run->cqs[run->cq_count] = dpv_create_cq(run->end->device, &attr);
		if (!run->cqs[run->cq_count])
			return fail_verb("make a completion queue");
	}
	return 0;
}

static int make_qps(struct run *run)
{
	struct dpv_qp_init_attr attr = {
		.srq = run->shared.srq,
		.qp_type = qp_types[run->test.service],
		.cap = { .max_send_wr = send_queue_size(run),
			 .max_recv_wr = run->shared.srq ? 0 : receive_queue_size(run),
			 .max_inline_data = run->plan.inline_data ? run->test.size : 0 },
	};

	for (uint32_t i = 0; i < run->test.qps; i++) {
		attr.send_cq = run->cqs[i % run->cq_count];
		run->lanes[i].index = i;
		run->lanes[i].qp = dpv_create_qp(run->end->pd, &attr);
		if (!run->lanes[i].qp)
			return fail_verb("make a queue pair");
		run->lanes[i].qpn = dpv_qp_num(run->lanes[i].qp);
	}
	return 0;
}

/* Replace our offer with the peer's. With no peer, it is ours from another address. */
static int trade_offers(struct end *end, struct message *message)
{
	if (end_is_alone(end)) {
		message->qp.endpoint.gid = end->config->peer_gid;
		return 0;
	}
	return channel_send(&end->channel, message) ? -1 : end_expect(end, MSG_QP, message);
}

static uint8_t read_depth(const struct run *run)
{
	return min(run->end->limits.max_qp_rd_atom, UINT8_MAX);
}

/* Between hosts the test goes the control channel's way, whichever of our addresses that takes. */
static struct dpv_ah_attr way_to(const struct end *end, const struct dpv_endpoint *peer)
{
	struct dpv_ah_attr way = { .grh.dgid = peer->gid };

	if (end_is_remote(end))
		way.grh.sgid_index = end->peer.ah_attr.grh.sgid_index;
	return way;
}

static int connect_qp(const struct run *run, struct dpv_qp *qp, const struct dpv_endpoint *peer)
{
	unsigned int mask = DPV_QP_PATH_MTU | DPV_QP_AV;
	struct dpv_qp_attr attr = {
		.ah_attr = way_to(run->end, peer),
		.path_mtu = run->test.mtu,
		.max_dest_rd_atomic = read_depth(run),
		.max_rd_atomic = min(read_depth(run), peer->max_dest_rd_atomic),
		.timeout = LOSSY_ACK_TIMEOUT,
		.qkey = QKEY,
	};

	if (run->test.service == SERVICE_UD)
		return dpv_connect_qp(qp, NULL, &attr, DPV_QP_QKEY);
	if (test_is_reliable(&run->test))
		mask |= DPV_QP_MAX_QP_RD_ATOMIC | DPV_QP_MAX_DEST_RD_ATOMIC |
			(run->test.lossy ? DPV_QP_TIMEOUT : 0);
	return dpv_connect_qp(qp, peer, &attr, mask);
}

/* Leaves the peer's offer in message. */
static int connect_lane(struct run *run, struct lane *lane, struct message *message)
{
	struct qp_offer *offer = &message->qp;

	if (dpv_query_endpoint(lane->qp, &offer->endpoint))
		return fail_verb("describe a queue pair");
	offer->endpoint.max_dest_rd_atomic = read_depth(run);
	offer->address = (uintptr_t)lane->target;
	offer->rkey = dpv_mr_rkey(run->mr);
	memcpy(offer->mac, run->end->port.mac, sizeof(offer->mac));
	if (trade_offers(run->end, message))
		return -1;
	if (end_is_remote(run->end))
		offer->endpoint.gid = run->end->peer.ah_attr.grh.dgid;
	lane->remote = offer->address;
	lane->remote_qpn = offer->endpoint.qp_num;
	return connect_qp(run, lane->qp, &offer->endpoint) ? fail_verb("connect a queue pair") : 0;
}

static int find_peer(struct run *run, const struct qp_offer *peer)
{
	struct dpv_ah_attr attr = way_to(run->end, &peer->endpoint);
	enum link_kind link = run->end->config->link;
	bool needs_arp = link == LINK_MEMIF || link == LINK_TAP || link == LINK_AF_PACKET;

	if (test_is_reliable(&run->test))
		return 0;
	/* Messages that wait for ARP are lost in time, and those are not the losses asked for. */
	if (run->test.lossy && needs_arp &&
	    dpv_set_neighbour(run->end->device, &peer->endpoint.gid, peer->mac))
		return fail_verb("add a neighbour");
	if (run->test.service != SERVICE_UD)
		return 0;
	run->ah = dpv_create_ah(run->end->pd, &attr);
	return run->ah ? 0 : fail_verb("make an address handle");
}

static int start_lanes(struct run *run)
{
	struct lane *last = run->lanes + run->test.qps;
	struct message message = { .type = MSG_QP };

	for (struct lane *lane = run->lanes; lane < last; lane++)
		if (connect_lane(run, lane, &message))
			return -1;
	if (find_peer(run, &message.qp))
		return -1;
	post_build_lists(run, message.qp.rkey);
	if (shared_start(run))
		return -1;
	for (struct lane *lane = run->lanes; lane < last; lane++)
		if (verify_prepare(run, lane) || post_receives(run, lane))
			return -1;
	return 0;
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
	if (test->qps > end->limits.max_qp)
		return fail_usage("-q %u is beyond the device's %u QPs", test->qps,
				  end->limits.max_qp);
	run->lanes = run->turn = calloc(test->qps, sizeof(*run->lanes));
	if (!run->lanes)
		return fail_errno("allocate the queue pairs' state");
	if (make_cqs(run) || shared_open(run) || make_qps(run) || make_rings(run))
		return -1;
	return start_lanes(run);
}

int run_close(struct run *run)
{
	int failed = 0;

	for (uint32_t i = 0; run->lanes && i < run->test.qps && run->lanes[i].qp; i++)
		failed |= dpv_destroy_qp(run->lanes[i].qp);
	failed |= shared_close(run);
	if (run->ah)
		failed |= dpv_destroy_ah(run->ah);
	for (uint32_t i = 0; i < run->cq_count; i++)
		failed |= dpv_destroy_cq(run->cqs[i]);
	if (run->events)
		failed |= dpv_destroy_comp_channel(run->events);
	if (run->mr)
		failed |= dpv_dereg_mr(run->mr);
	free(run->lanes);
	return failed ? fail_verb("clean up after the test") : 0;
}
