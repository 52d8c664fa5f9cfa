/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/queues.h"

#include "cli/util.h"
#include "perf/raw.h"
#include "perf/shared.h"
#include "perf/verify.h"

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

static int make_cqs(struct run *run)
{
	uint32_t batch = test_has(&run->test, UNORDERED) ? 1 : run->plan.batch;
	/* A completion for each batch, the short one at the end, and a note. */
	uint64_t per_qp = send_queue_size(run) / batch + 2 + receive_queue_size(run);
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

static int make_context(struct run *run)
{
	run->rdd = dpv_alloc_rdd(run->end->device);
	if (run->rdd)
		run->eec = dpv_create_eec(run->rdd);
	return run->eec ? 0 : fail_verb("make an EE context");
}

/* A domain ties its QPs to one worker, as a CQ does. */
static int make_xrc_domains(struct run *run)
{
	for (; run->xrcd_count < (run->test.srq ? 1 : run->cq_count); run->xrcd_count++) {
		run->xrcds[run->xrcd_count] = dpv_open_xrcd(run->end->device, -1);
		if (!run->xrcds[run->xrcd_count])
			return fail_verb("make an XRC domain");
	}
	return 0;
}

static int make_domains(struct run *run)
{
	if (run->test.service == SERVICE_RD)
		return make_context(run);
	return run->test.service == SERVICE_XRC ? make_xrc_domains(run) : 0;
}

/* An XRC initiator only sends. A target and an SRQ do the rest of a QP's work. */
static int make_target(struct run *run, struct lane *lane, struct dpv_cq *cq)
{
	struct dpv_xrcd *xrcd = run->xrcds[lane->index % run->xrcd_count];
	struct dpv_qp_init_attr target = { .qp_type = DPV_QPT_XRC_RECV, .xrcd = xrcd };
	struct dpv_srq_init_attr srq = { .attr.max_wr = receive_queue_size(run),
					 .xrcd = xrcd,
					 .cq = cq };

	lane->xrc_target = dpv_create_qp(run->end->pd, &target);
	if (!lane->xrc_target)
		return fail_verb("make an XRC target");
	lane->qpn = dpv_qp_num(lane->xrc_target);
	if (!lane->srq)
		lane->srq = dpv_create_srq(run->end->pd, &srq);
	lane->selector = dpv_srq_num(lane->srq);
	return lane->srq ? 0 : fail_verb("make an XRC SRQ");
}

static int make_lane(struct run *run, struct lane *lane)
{
	bool xrc = run->test.service == SERVICE_XRC;
	struct dpv_qp_init_attr attr = {
		.send_cq = run->cqs[lane->index % run->cq_count],
		.srq = xrc ? NULL : run->shared.srq,
		.rdd = run->rdd,
		.qp_type = services[run->test.service].qp_type,
		.cap = { .max_send_wr = send_queue_size(run),
			 .max_recv_wr = xrc || run->shared.srq ? 0 : receive_queue_size(run),
			 .max_inline_data = run->plan.inline_data ? run_send_size(run) : 0 },
	};

	lane->srq = run->shared.srq;
	lane->qp = test_has(&run->test, FRAMED) ? raw_create_qp(run, &attr)
						: dpv_create_qp(run->end->pd, &attr);
	if (!lane->qp)
		return fail_verb("make a queue pair");
	lane->qpn = dpv_qp_num(lane->qp);
	lane->selector = attr.raw_protocol;
	return xrc ? make_target(run, lane, attr.send_cq) : 0;
}

int queues_open(struct run *run)
{
	if (make_cqs(run) || make_domains(run) || shared_open(run))
		return -1;
	for (uint32_t i = 0; i < run->test.qps; i++) {
		run->lanes[i].index = i;
		if (make_lane(run, &run->lanes[i]))
			return -1;
	}
	return 0;
}

static int close_lane(const struct run *run, const struct lane *lane)
{
	int failed = dpv_destroy_qp(lane->qp);

	if (lane->xrc_target)
		failed |= dpv_destroy_qp(lane->xrc_target);
	if (lane->srq != run->shared.srq)
		failed |= dpv_destroy_srq(lane->srq);
	return failed;
}

int queues_close(struct run *run)
{
	int failed = 0;

	for (uint32_t i = 0; run->lanes && i < run->test.qps && run->lanes[i].qp; i++)
		failed |= close_lane(run, &run->lanes[i]);
	failed |= shared_close(run);
	for (uint32_t i = 0; i < run->xrcd_count; i++)
		failed |= dpv_close_xrcd(run->xrcds[i]);
	if (run->eec)
		failed |= dpv_destroy_eec(run->eec);
	if (run->rdd)
		failed |= dpv_dealloc_rdd(run->rdd);
	for (uint32_t i = 0; i < run->cq_count; i++)
		failed |= dpv_destroy_cq(run->cqs[i]);
	if (run->events)
		failed |= dpv_destroy_comp_channel(run->events);
	return failed;
}
