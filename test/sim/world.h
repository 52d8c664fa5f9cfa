/* SPDX-License-Identifier: BSD-3-Clause */
/* Everything in one run: hosts, their QPs, and the flows of requests between them. */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H

#include "mishap.h"
#include "network.h"
#include "observer.h"
#include "request.h"
#include "trace.h"

enum {
	MAX_FLOWS = 2 * MAX_CONNECTIONS,
	MAX_RETRY = 7,
	RNR_RETRY_FOR_EVER = 7,
	/* The most PSNs of SENDs and WRITEs that a QP keeps in flight. */
	WINDOW = 256,
};

struct host {
	uint32_t index;
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_pd *other_pd; /* Of no QP. */
	struct dpv_cq *send_cq;
	struct dpv_cq *recv_cq; /* May be the same. */
	double poll_rate;
	uint64_t ran_at; /* The time of its last finished turn. */
};

/* One end of a connection. */
struct end {
	struct host *host;
	struct dpv_qp *qp;
	struct dpv_qp_attr attr;
	bool signals_all;
	struct arena arena;
};

/* One direction of a connection: the requester's send queue and the responder's receive queue. */
struct flow {
	uint32_t index;
	struct world *world;
	struct end *requester, *responder;
	struct flow *reverse;
	uint32_t mtu;

	struct request *requests;
	uint32_t count, posted, completed;
	enum dpv_wc_status send_error; /* The first. */
	uint32_t succeeded;

	struct request **receives; /* The requests that take one. */
	uint32_t receive_count, receives_posted, receives_completed;
	enum dpv_wc_status receive_error;
	uint32_t receives_succeeded;
	bool has_late_receives;

	uint32_t landed; /* The WRITEs before this request have been checked at their targets. */
	uint32_t max_list;
	uint64_t resume_at; /* The application is busy elsewhere until then. */

	/* Memory at the responder that many requests share, so that their order shows. */
	struct buffer board;
	uint8_t *board_start;

	struct mishap mishap;
	struct watch watch;
};

struct world {
	struct scenario scenario;
	struct network network;
	struct host hosts[MAX_HOSTS];
	struct end ends[MAX_FLOWS];
	struct flow flows[MAX_FLOWS]; /* Flow n starts at end n, and n ^ 1 is its reverse. */
	uint32_t flow_count;
	uint64_t progress_at; /* When work was last posted, acknowledged or completed. */
};

static inline struct flow *flows_end(struct world *world)
{
	return world->flows + world->flow_count;
}

#define EXPECT_OF(flow, condition, format, ...) \
	EXPECT(condition, "flow %u: " format, (flow)->index, ##__VA_ARGS__)

/* Draw a world, open its devices and connect its QPs. */
struct world *world_create(void);
void world_destroy(struct world *world);

/* The sum of one counter over every device. */
uint64_t world_counter(const struct world *world, const char *name);

static inline bool end_has_failed(const struct end *end)
{
	return dpv_qp_error(end->qp) != NULL;
}

static inline bool is_signalled(const struct flow *flow, const struct request *request)
{
	return flow->requester->signals_all || request->flags & DPV_SEND_SIGNALED;
}

/* A work request's ID names its flow, its queue and its place in that queue. */
#define WR_ID_RECEIVE (UINT64_C(1) << 63)

static inline uint64_t wr_id_of(const struct flow *flow, uint32_t index)
{
	return (uint64_t)flow->index << 32 | index;
}

#endif
