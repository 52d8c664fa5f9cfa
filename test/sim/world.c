/* SPDX-License-Identifier: BSD-3-Clause */
#include "world.h"

#include <stdlib.h>
#include <string.h>

#include "board.h"
#include "dice.h"
#include "nic.h"
#include "plan.h"
#include "tally.h"

enum { MAX_COUNTERS = 128 };

/* The CQs hold no more than they must, so that a surplus completion overflows them. */
static void create_cqs(struct world *world, struct host *host)
{
	struct dpv_cq_init_attr sends = { 0 }, receives = { 0 };
	bool shared = chance(0.5);

	for (uint32_t i = 0; i < world->flow_count; i++) {
		if (world->ends[i].host != host)
			continue;
		sends.cqe += world->ends[i].attr.cap.max_send_wr;
		receives.cqe += world->ends[i].attr.cap.max_recv_wr;
	}
	sends.cqe += shared ? receives.cqe : 0;
	sends.flags = chance(0.5) ? DPV_CQ_SINGLE_THREADED : 0;
	host->send_cq = dpv_create_cq(host->device, &sends);
	host->recv_cq = shared ? host->send_cq : dpv_create_cq(host->device, &receives);
	MUST(host->send_cq && host->recv_cq);
}

static void open_host(struct world *world, struct host *host)
{
	const struct tap tap = { world, observe_departure, observe_departures, observe_arrival };

	host->device = nic_open_device(&world->network, host->index, &tap);
	host->pd = dpv_alloc_pd(host->device);
	host->other_pd = dpv_alloc_pd(host->device);
	MUST(host->pd && host->other_pd);
	host->poll_rate = chance(0.7) ? 1 : 0.2;
	create_cqs(world, host);
}

static void close_host(struct host *host)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_counters(host->device, counters, MAX_COUNTERS);

	MUST(count > 0 && count <= MAX_COUNTERS);
	for (int i = 0; i < count; i++)
		tally_add(counters[i].name, counters[i].value);
	if (host->recv_cq != host->send_cq)
		MUST(!dpv_destroy_cq(host->recv_cq));
	MUST(!dpv_destroy_cq(host->send_cq));
	MUST(!dpv_dealloc_pd(host->other_pd));
	MUST(!dpv_dealloc_pd(host->pd));
	MUST(!dpv_close_device(host->device));
}

uint64_t world_counter(const struct world *world, const char *name)
{
	struct dpv_counter counters[MAX_COUNTERS];
	uint64_t sum = 0;

	for (uint32_t host = 0; host < world->scenario.hosts; host++) {
		int count = dpv_query_counters(world->hosts[host].device, counters, MAX_COUNTERS);
		int i = 0;

		MUST(count > 0 && count <= MAX_COUNTERS);
		while (strcmp(counters[i].name, name) != 0)
			EXPECT(++i < count, "there is no counter named %s", name);
		sum += counters[i].value;
	}
	return sum;
}

static void create_qp(struct end *end)
{
	const struct dpv_qp_init_attr attr = {
		.send_cq = end->host->send_cq,
		.recv_cq = end->host->recv_cq,
		.cap = end->attr.cap,
		.sq_sig_all = end->signals_all,
		.flags = chance(0.5) ? DPV_QP_CREATE_SINGLE_THREADED : 0,
	};

	arena_open(&end->arena, end->host->pd);
	end->qp = dpv_create_qp(end->host->pd, &attr);
	MUST(end->qp);
}

static void connect_qp(const struct end *end, const struct end *peer)
{
	const unsigned int mask = DPV_QP_PATH_MTU | DPV_QP_SQ_PSN | DPV_QP_TIMEOUT |
				  DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY | DPV_QP_MIN_RNR_TIMER |
				  DPV_QP_MAX_QP_RD_ATOMIC | DPV_QP_MAX_DEST_RD_ATOMIC;
	struct dpv_endpoint endpoint;

	MUST(!dpv_query_endpoint(peer->qp, &endpoint));
	endpoint.psn = peer->attr.sq_psn;
	endpoint.max_dest_rd_atomic = peer->attr.max_dest_rd_atomic;
	MUST(!dpv_connect_qp(end->qp, &endpoint, &end->attr, mask));
}

/* Now and then both ends are on one host. */
static void draw_connection(struct world *world, uint32_t first)
{
	uint32_t hosts = world->scenario.hosts, here = draw(0, hosts - 1);
	uint32_t there = chance(0.05) ? here : (here + draw(1, hosts - 1)) % hosts;

	world->ends[first].host = &world->hosts[here];
	world->ends[first + 1].host = &world->hosts[there];
	for (uint32_t i = first; i < first + 2; i++)
		world->flows[i] = (struct flow){
			.index = i,
			.world = world,
			.requester = &world->ends[i],
			.responder = &world->ends[i ^ 1],
			.reverse = &world->flows[i ^ 1],
		};
	plan_connection(&world->flows[first]);
}

struct world *world_create(void)
{
	struct world *world = sim_alloc(1, sizeof(*world));

	scenario_draw(&world->scenario);
	network_init(&world->network, &world->scenario);
	world->flow_count = 2 * world->scenario.connections;
	world->progress_at = sim_now;
	for (uint32_t i = 0; i < MAX_HOSTS; i++)
		world->hosts[i].index = i;
	for (uint32_t i = 0; i < world->flow_count; i += 2)
		draw_connection(world, i);
	for (uint32_t i = 0; i < world->scenario.hosts; i++)
		open_host(world, &world->hosts[i]);
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++)
		create_qp(flow->requester);
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++) {
		board_place(flow);
		watch_init(flow);
		connect_qp(flow->requester, flow->responder);
	}
	return world;
}

void world_destroy(struct world *world)
{
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++) {
		MUST(!dpv_destroy_qp(flow->requester->qp));
		mishap_free(&flow->mishap);
		arena_close(&flow->requester->arena);
	}
	for (uint32_t i = 0; i < world->scenario.hosts; i++)
		close_host(&world->hosts[i]);
	for (struct flow *flow = world->flows; flow < flows_end(world); flow++) {
		watch_free(&flow->watch);
		plan_free(flow);
	}
	network_free(&world->network);
	free(world);
}
