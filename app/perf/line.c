/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/line.h"

#include "cli/clock.h"
#include "cli/util.h"

/* A killed peer says nothing, so only a request that goes unanswered shows that it has gone. */
#define CHECK_INTERVAL_NS (100 * MILLISECOND)
/* The peer may have exited, and its answer to our hanging up been lost. */
#define HANG_UP_MS 500
#define NAP_MS     10

static void post_receive(struct line *line, uint64_t message)
{
	struct dpv_sge sge = { (uintptr_t)line->inbox[message % LINE_DEPTH].bytes, MAX_MESSAGE,
			       dpv_mr_lkey(line->mr) };

	if (dpv_post_recv(line->qp, &(struct dpv_recv_wr){ .sg_list = &sge, .num_sge = 1 }, NULL))
		line->up = false;
}

int line_prepare(struct line *line, struct dpv_device *device, struct dpv_pd *pd)
{
	struct dpv_cq_init_attr cq = { .cqe = 2 * LINE_DEPTH };
	struct dpv_qp_init_attr qp = {
		.qp_type = DPV_QPT_RC,
		.cap = { .max_send_wr = LINE_DEPTH, .max_recv_wr = LINE_DEPTH },
		.sq_sig_all = 1,
	};

	line->mr = dpv_alloc_mr(pd, sizeof(struct packed) * 2 * LINE_DEPTH, DPV_ACCESS_LOCAL_WRITE);
	if (line->mr)
		cq.channel = line->cq_events = dpv_create_comp_channel(device);
	if (line->cq_events)
		qp.send_cq = line->cq = dpv_create_cq(device, &cq);
	if (line->cq)
		line->qp = dpv_cm_create_qp(line->id, pd, &qp);
	if (!line->qp)
		return fail_verb("make the control channel");
	line->outbox = dpv_mr_addr(line->mr);
	line->inbox = line->outbox + LINE_DEPTH;
	for (uint64_t message = 0; message < LINE_DEPTH; message++)
		post_receive(line, message);
	return 0;
}

static void post(struct line *line, struct dpv_send_wr *wr)
{
	line->posted++;
	if (dpv_post_send(line->qp, wr, NULL))
		line->up = false;
}

/* An empty WRITE needs no key, and the peer's program does not see it. */
static void post_probe(struct line *line)
{
	post(line, &(struct dpv_send_wr){ .opcode = DPV_WR_RDMA_WRITE });
}

static int take_completions(struct line *line)
{
	struct dpv_wc wcs[2 * LINE_DEPTH];
	int count = dpv_poll_cq(line->cq, ARRAY_SIZE(wcs), wcs);

	if (count < 0)
		line->up = false;
	for (int i = 0; i < count; i++) {
		if (wcs[i].status != DPV_WC_SUCCESS)
			line->up = false;
		else if (wcs[i].opcode & DPV_WC_RECV)
			line->inbox[line->arrived++ % LINE_DEPTH].length = wcs[i].byte_len;
		else
			line->completed++;
	}
	return count;
}

static bool has_hung_up(struct line *line, int milliseconds)
{
	struct dpv_cm_event event;

	return !dpv_cm_get_event(line->cm_events, &event, milliseconds) &&
	       event.type == DPV_CM_EVENT_DISCONNECTED;
}

static void check_peer(struct line *line)
{
	uint64_t now = clock_ns();

	if (now < line->next_check_ns)
		return;
	line->next_check_ns = now + CHECK_INTERVAL_NS;
	if (has_hung_up(line, 0)) {
		line->up = false;
		take_completions(line);
	} else if (line->completed == line->posted) {
		post_probe(line);
	}
}

static void step(struct line *line, int milliseconds)
{
	struct dpv_cq *cq;

	check_peer(line);
	if (take_completions(line) || !milliseconds || !line->up)
		return;
	/* Arming misses what has come already. */
	if (dpv_req_notify_cq(line->cq, 0) || take_completions(line))
		return;
	dpv_get_cq_event(line->cq_events, &cq, milliseconds);
	take_completions(line);
}

/* RC's retries bound the wait. */
static void await_sends(struct line *line, uint64_t may_remain)
{
	while (line->up && line->posted - line->completed > may_remain)
		step(line, NAP_MS);
}

bool line_send(struct line *line, const struct packed *packed)
{
	struct dpv_sge sge = { .length = packed->length, .lkey = dpv_mr_lkey(line->mr) };
	struct packed *slot;

	await_sends(line, LINE_DEPTH - 1);
	if (!line->up)
		return false;
	slot = &line->outbox[line->posted % LINE_DEPTH];
	*slot = *packed;
	sge.addr = (uintptr_t)slot->bytes;
	post(line, &(struct dpv_send_wr){ .opcode = DPV_WR_SEND, .sg_list = &sge, .num_sge = 1 });
	return line->up;
}

void line_poll(struct line *line, int milliseconds)
{
	if (line->up)
		step(line, line_peek(line) ? 0 : milliseconds);
}

const struct packed *line_peek(const struct line *line)
{
	return line->taken < line->arrived ? &line->inbox[line->taken % LINE_DEPTH] : NULL;
}

void line_pop(struct line *line)
{
	post_receive(line, line->taken++);
}

void line_probe(struct line *line)
{
	await_sends(line, LINE_DEPTH - 1);
	if (line->up)
		post_probe(line);
	await_sends(line, 0);
}

void line_close(struct line *line)
{
	await_sends(line, 0);
	if (line->up && !dpv_cm_disconnect(line->id))
		has_hung_up(line, HANG_UP_MS);
	if (line->id)
		dpv_cm_destroy_id(line->id);
	if (line->qp)
		dpv_destroy_qp(line->qp);
	if (line->cq)
		dpv_destroy_cq(line->cq);
	if (line->cq_events)
		dpv_destroy_comp_channel(line->cq_events);
	if (line->mr)
		dpv_dereg_mr(line->mr);
	if (line->cm_events)
		dpv_cm_destroy_channel(line->cm_events);
	*line = (struct line){ 0 };
}
