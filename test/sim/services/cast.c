/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices and parties. Their memory outlives them, so that the model can still read it. */
#include "../packet.h"
#include "services.h"

struct party *cast_party(struct node *node, bool sends, bool receives)
{
	struct party *party = &stage.parties[stage.party_count];
	uint32_t header = stage.service->datagrams ? GRH_BYTES : 0;

	EXPECT(stage.party_count < MAX_PARTIES, "too many parties");
	*party = (struct party){
		.index = stage.party_count++,
		.node = node,
		.qkey = 0x100 + (party - stage.parties),
		.poll_rate = chance(0.7) ? 1 : 0.2,
		.depth = sends ? draw_scale(1, MAX_DEPTH) : 0,
		.receive_count = receives ? draw(1, MAX_RECEIVES) : 0,
		.room = header ? draw(stage.mtu / 2, stage.mtu) : draw(8, 5 * stage.mtu),
	};
	for (uint32_t i = 0; i < party->receive_count; i++)
		buffer_shape(&party->receives[i].buffer, &party->arena, header + party->room,
			     draw(1, MAX_PIECES));
	/* Receives come and go, and leave gaps. */
	party->arena.size *= 3;
	trace("p%u is on h%u, with %u sends and %u receives of %u bytes", party->index, node->index,
	      party->depth, party->receive_count, party->room);
	return party;
}

struct line *cast_line(struct node *near, struct node *far)
{
	EXPECT(stage.line_count < MAX_LINES, "too many lines");
	trace("l%u goes from h%u to h%u", stage.line_count, near->index, far->index);
	stage.lines[stage.line_count] = (struct line){ .ends = { near, far } };
	return &stage.lines[stage.line_count++];
}

static struct dpv_pd *open_memory(struct arena *arena, struct dpv_device *device)
{
	struct dpv_pd *pd = dpv_alloc_pd(device);

	MUST(pd);
	(arena->bytes ? arena_register : arena_open)(arena, pd);
	return pd;
}

static void close_memory(struct arena *arena, struct dpv_pd *pd)
{
	MUST(!dpv_dereg_mr(arena->mr) && !dpv_dealloc_pd(pd));
	arena->mr = NULL;
}

/* It holds no more than it must, so that a surplus completion overflows it. */
static struct dpv_cq *create_cq(struct dpv_device *device, uint32_t size)
{
	struct dpv_cq *cq = dpv_create_cq(device, &(struct dpv_cq_init_attr){ .cqe = size ?: 1 });

	MUST(cq);
	return cq;
}

void node_open(struct node *node)
{
	node->device = nic_open_device(&stage.network, node->index, &stage_tap);
	node->pd = open_memory(&node->arena, node->device);
	node->cq = create_cq(node->device, 1);
	FOR_EACH_PARTY(party) {
		if (party->node != node)
			continue;
		party->pd = open_memory(&party->arena, node->device);
		party->send_cq = create_cq(node->device, party->depth);
		party->recv_cq = create_cq(node->device, party->receive_count);
	}
	stage.service->open_node(node);
}

static void close_party(struct party *party)
{
	party_destroy_queue(party);
	drop_sends(party);
	drop_receives(party);
	for (struct message *message = party->messages; message < party->next; message++) {
		MUST(!message->mw || !dpv_dealloc_mw(message->mw));
		message->mw = NULL;
	}
}

void node_close(struct node *node)
{
	struct dpv_wc wc;

	FOR_EACH_PARTY(party)
		if (party->node == node)
			close_party(party);
	EXPECT(!dpv_poll_cq(node->cq, 1, &wc), "h%u: a message has reached the stranger",
	       node->index);
	stage.service->close_node(node);
	FOR_EACH_PARTY(party) {
		if (party->node != node)
			continue;
		MUST(!dpv_destroy_cq(party->send_cq) && !dpv_destroy_cq(party->recv_cq));
		party->send_cq = party->recv_cq = NULL;
		close_memory(&party->arena, party->pd);
	}
	MUST(!dpv_destroy_cq(node->cq));
	close_memory(&node->arena, node->pd);
	MUST(!dpv_close_device(node->device));
	node->device = NULL;
}

void party_create_qp(struct party *party, struct dpv_qp_init_attr attr)
{
	if (party->qp)
		return;
	attr.send_cq = party->send_cq;
	attr.recv_cq = party->recv_cq;
	attr.cap = (struct dpv_qp_cap){ .max_send_wr = party->depth,
					.max_recv_wr = party->receive_count,
					.max_send_sge = MAX_PIECES,
					.max_recv_sge = MAX_PIECES };
	party->qp = dpv_create_qp(party->pd, &attr);
	MUST(party->qp);
	party->number = dpv_qp_num(party->qp);
	trace("p%u is QP %#x", party->index, party->number);
}

void party_destroy_queue(struct party *party)
{
	MUST(!party->qp || !dpv_destroy_qp(party->qp));
	MUST(!party->srq || !dpv_destroy_srq(party->srq));
	party->qp = NULL;
	party->srq = NULL;
}

void move_qp(struct dpv_qp *qp, enum dpv_qp_state state)
{
	MUST(!dpv_modify_qp(qp, &(struct dpv_qp_attr){ .qp_state = state }, DPV_QP_STATE));
}

struct dpv_qp_attr draw_attr(void)
{
	struct dpv_qp_attr attr = stage.timers;

	attr.sq_psn = PSN_SPACE - (chance(0.4) ? draw_scale(1, 200) : draw(1, PSN_SPACE));
	attr.qp_access_flags = ALL_RIGHTS;
	return attr;
}

static void connect_to(struct dpv_qp *qp, struct dpv_qp *peer, const struct node *node,
		       const struct dpv_qp_attr *attr, unsigned int mask)
{
	const struct dpv_endpoint endpoint = { .gid = gid_of(node),
					       .qp_num = dpv_qp_num(peer),
					       .psn = attr->sq_psn,
					       .max_dest_rd_atomic = attr->max_dest_rd_atomic };

	MUST(!dpv_connect_qp(qp, &endpoint, attr, mask));
}

void connect_pair(struct dpv_qp *requester, const struct node *near, struct dpv_qp *responder,
		  const struct node *far)
{
	const unsigned int mask = DPV_QP_PATH_MTU | DPV_QP_SQ_PSN | DPV_QP_TIMEOUT |
				  DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY | DPV_QP_MIN_RNR_TIMER |
				  DPV_QP_MAX_QP_RD_ATOMIC | DPV_QP_MAX_DEST_RD_ATOMIC;
	struct dpv_qp_attr attr = draw_attr();

	attr.max_rd_atomic = attr.max_dest_rd_atomic = draw_scale(1, 16);
	connect_to(requester, responder, far, &attr, mask);
	connect_to(responder, requester, near, &attr, mask);
}
