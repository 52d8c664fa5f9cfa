/* SPDX-License-Identifier: BSD-3-Clause */
/* RD: QPs on several hosts share EE contexts, which nothing that a QP does may break. */
#include "../packet.h"
#include "../sim.h"
#include "services.h"

enum { ABSENT_CONTEXT = UNUSED_NUMBER, RD_ACK = 0x51, RD_RESYNC = 0x55, RDETH_BYTES = 4 };

static struct {
	struct dpv_rdd *own, *other;
	struct dpv_qp *stranger;
} domains[MAX_PORTS];

static struct pair {
	struct dpv_eec *eecs[2];
	uint32_t numbers[2];
	uint64_t back_at;
} pairs[MAX_LINES];

static struct pair *pair_of(const struct line *line)
{
	return &pairs[line - stage.lines];
}

static int sending_end(const struct message *message)
{
	return message->line->ends[0] != message->from->node;
}

static void cast_rd(void)
{
	FOR_EACH_NODE(node) {
		cast_party(node, true, true);
		for (uint32_t more = draw(0, 3); more; more--)
			cast_party(node, chance(0.8), true);
		for (struct node *far = stage.nodes; far < node; far++)
			cast_line(node, far);
	}
	/* A second between two hosts, or one from a host to itself. */
	if (chance(0.3)) {
		struct node *near = any_node();

		cast_line(near, any_node());
	}
}

static bool route_rd(struct message *message)
{
	const struct node *near = message->from->node, *far = message->to->node;

	message->line = &stage.lines[draw(0, stage.line_count - 1)];
	return message->line->ends[sending_end(message)] == near &&
	       message->line->ends[!sending_end(message)] == far;
}

static void connect_contexts(struct line *line)
{
	const unsigned int mask = DPV_QP_PATH_MTU | DPV_QP_SQ_PSN | DPV_QP_TIMEOUT |
				  DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY | DPV_QP_MIN_RNR_TIMER;
	struct pair *pair = pair_of(line);
	struct dpv_qp_attr attrs[2];

	for (int end = 0; end < 2; end++) {
		if (!pair->eecs[end])
			pair->eecs[end] = dpv_create_eec(domains[line->ends[end]->index].own);
		MUST(pair->eecs[end]);
		pair->numbers[end] = dpv_eec_num(pair->eecs[end]);
		attrs[end] = draw_attr();
	}
	for (int end = 0; end < 2; end++) {
		const struct dpv_endpoint peer = { .gid = gid_of(line->ends[!end]),
						   .qp_num = pair->numbers[!end],
						   .psn = attrs[!end].sq_psn };

		MUST(!dpv_connect_eec(pair->eecs[end], &peer, &attrs[end], mask));
	}
	trace("l%td joins contexts %#x and %#x", line - stage.lines, pair->numbers[0],
	      pair->numbers[1]);
	line->broken = false;
	pair->back_at = 0;
}

static void ready_qp(struct dpv_qp *qp, uint32_t qkey)
{
	const struct dpv_qp_attr attr = { .qkey = qkey, .qp_access_flags = ALL_RIGHTS };

	MUST(!dpv_connect_qp(qp, NULL, &attr, DPV_QP_QKEY | DPV_QP_ACCESS_FLAGS));
}

static void open_rd(struct node *node)
{
	struct dpv_qp_init_attr attr = { .send_cq = node->cq, .qp_type = DPV_QPT_RD };
	struct dpv_qp *stranger;

	MUST(domains[node->index].own = dpv_alloc_rdd(node->device));
	MUST(attr.rdd = domains[node->index].other = dpv_alloc_rdd(node->device));
	MUST(stranger = domains[node->index].stranger = dpv_create_qp(node->pd, &attr));
	ready_qp(stranger, STRANGER_QKEY);
	node->stranger = dpv_qp_num(stranger);
	FOR_EACH_LINE(line)
		if (line->ends[0]->device && line->ends[1]->device && !pair_of(line)->eecs[0])
			connect_contexts(line);
}

static void destroy_context(struct pair *pair, int end)
{
	MUST(!pair->eecs[end] || !dpv_destroy_eec(pair->eecs[end]));
	pair->eecs[end] = NULL;
}

static void close_rd(struct node *node)
{
	FOR_EACH_LINE(line)
		for (int end = 0; end < 2; end++)
			if (line->ends[end] == node)
				destroy_context(pair_of(line), end);
	MUST(!dpv_destroy_qp(domains[node->index].stranger));
	MUST(!dpv_dealloc_rdd(domains[node->index].own));
	MUST(!dpv_dealloc_rdd(domains[node->index].other));
}

static bool start_rd(struct party *party)
{
	party_create_qp(party, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_RD,
							  .rdd = domains[party->node->index].own });
	ready_qp(party->qp, party->qkey);
	return true;
}

static void address_rd(const struct message *message, uint32_t number, struct dpv_send_wr *wr)
{
	wr->wr.rd.eec_num = message->flaw == FLAW_CONTEXT
				    ? ABSENT_CONTEXT
				    : pair_of(message->line)->numbers[sending_end(message)];
	wr->wr.rd.remote_qpn = number;
	wr->wr.rd.remote_qkey = qkey_named(message);
}

static bool has_failed(const struct line *line)
{
	const struct pair *pair = pair_of(line);

	return line->broken || dpv_eec_error(pair->eecs[0]) || dpv_eec_error(pair->eecs[1]);
}

static uint32_t excuses_rd(const struct message *message)
{
	if (!has_failed(message->line))
		return 0;
	return STATUS(RETRY_EXC_ERR) | STATUS(INV_EEC_STATE_ERR) | STATUS(INV_EECN_ERR);
}

static void check_receive_rd(const struct message *message, const struct dpv_wc *wc,
			     const uint8_t *start)
{
	(void)start;
	EXPECT_OF(message,
		  wc->qp_num == message->to->number && wc->src_qp == message->source &&
			  (message->excuses & STATUS(INV_EECN_ERR) ||
			   wc->eec_num == pair_of(message->line)->numbers[!sending_end(message)]),
		  "its receive names a wrong QP or context");
}

static void move_context(struct dpv_eec *eec, enum dpv_qp_state state)
{
	MUST(!eec ||
	     !dpv_modify_eec(eec, &(struct dpv_qp_attr){ .qp_state = state }, DPV_QP_STATE));
}

/* One end goes now. The other is left to find out, for a while. */
static void break_contexts(struct line *line)
{
	struct pair *pair = pair_of(line);
	int end = draw(0, 1);

	if (has_failed(line))
		return;
	trace("l%td loses end %d", line - stage.lines, end);
	line->broken = true;
	note_excuses();
	if (chance(0.3))
		destroy_context(pair, end);
	else
		move_context(pair->eecs[end], chance(0.5) ? DPV_QPS_ERR : DPV_QPS_RESET);
}

static bool mend_contexts(struct line *line)
{
	struct pair *pair = pair_of(line);

	if (!line->broken && has_failed(line)) {
		EXPECT(stage.scenario.climate == CLIMATE_HARSH || stage.network.dead,
		       "l%td has failed without cause (%s)", line - stage.lines,
		       dpv_eec_error(pair->eecs[0]) ?: dpv_eec_error(pair->eecs[1]));
		tally("context failed");
		line->broken = true;
		note_excuses();
	}
	if (line->broken && !pair->back_at && now_and_then(0.01)) {
		trace("l%td is reset", line - stage.lines);
		move_context(pair->eecs[0], DPV_QPS_RESET);
		move_context(pair->eecs[1], DPV_QPS_RESET);
		pair->back_at = sim_now + frame_lifetime();
	}
	if (pair->back_at && sim_now >= pair->back_at) {
		tally("context reconnected");
		connect_contexts(line);
	}
	return line->broken;
}

static bool step_rd(void)
{
	bool mending = false;

	FOR_EACH_LINE(line)
		mending |= mend_contexts(line);
	if (mending)
		stage.progress_at = sim_now;
	return mending;
}

static void see_rd(uint32_t host, const uint8_t *frame, uint32_t length, bool arrives)
{
	const uint8_t *bth = packet_bth(frame);

	(void)host, (void)length;
	if (arrives || !packet_is_roce(frame))
		return;
	EXPECT(bth[0] >> 5 == 2, "opcode %#x is not RD's", bth[0]);
	if (bth[0] == RD_RESYNC)
		tally("RESYNC");
	if (bth[0] == RD_ACK)
		see_syndrome(bth[BTH_BYTES + RDETH_BYTES]);
}

uint64_t rd_run(uint64_t seed, enum trace_mode mode)
{
	static const struct service rd = {
		.options = " --service rd",
		.opcodes = ALL_OPCODES,
		.flaws = BIT(FLAWS) - 1 - BIT(FLAW_NONE),
		.harms = PARTY_HARMS | BIT(HARM_LINE),
		.takes_turns = true,
		.cast = cast_rd,
		.route = route_rd,
		.open_node = open_rd,
		.close_node = close_rd,
		.start = start_rd,
		.address = address_rd,
		.excuses = excuses_rd,
		.check_receive = check_receive_rd,
		.break_line = break_contexts,
		.step = step_rd,
		.see_frame = see_rd,
	};

	return service_run(&rd, seed, mode);
}
