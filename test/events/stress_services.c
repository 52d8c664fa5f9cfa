/* SPDX-License-Identifier: BSD-3-Clause */
/* The stress program's RD, XRC, SRD and raw QPs. Each round destroys them in another order. */
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "stress.h"

enum { ROUNDS = 24, POSTS = 6, DATAGRAM = 1000, ETHERTYPE = 0x88b5 };

static void open_as(struct end *end, struct dpv_qp_init_attr init)
{
	end_open_as(end, (struct dpv_cq_init_attr){ 0 }, init);
}

static void open_ready(struct end *end, struct dpv_qp_init_attr init)
{
	open_as(end, init);
	require(!dpv_connect_qp(end->qp, NULL, NULL, 0));
}

static void post_receives(const struct end *end, struct dpv_srq *srq)
{
	struct dpv_sge sge = sge_of(end, LENGTH);
	struct dpv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };

	/* Too few, so that a request is left waiting for one. */
	for (int i = 0; i < 2; i++)
		require(srq ? !dpv_post_srq_recv(srq, &wr, NULL)
			    : !dpv_post_recv(end->qp, &wr, NULL));
}

/* wr holds the destination. */
static void post_mix(const struct end *from, const struct end *to, struct dpv_send_wr wr)
{
	static const enum dpv_wr_opcode opcodes[POSTS] = {
		DPV_WR_SEND,       DPV_WR_RDMA_READ, DPV_WR_RDMA_WRITE_WITH_IMM,
		DPV_WR_RDMA_WRITE, DPV_WR_RDMA_READ, DPV_WR_SEND,
	};
	struct dpv_sge sge;

	wr.sg_list = &sge;
	wr.num_sge = 1;
	wr.wr.rdma.remote_addr = dpv_mr_iova(to->mr);
	wr.wr.rdma.rkey = dpv_mr_rkey(to->mr);
	for (int i = 0; i < POSTS; i++) {
		wr.opcode = opcodes[i];
		sge = sge_of(from, wr.opcode == DPV_WR_SEND ? DATAGRAM : LENGTH);
		require(!dpv_post_send(from->qp, &wr, NULL));
	}
}

static void await_success(const struct end *end)
{
	struct dpv_wc wc;

	while (!dpv_poll_cq(end->cq, 1, &wc))
		sched_yield();
	require(wc.status == DPV_WC_SUCCESS);
}

static void disturb(struct end *from, struct end *to, int round)
{
	await_success(from);
	if (round % 3 == 0)
		join_workers(from, to);
	if (round % 3 == 1)
		end_deregister(round & 4 ? from : to);
}

static void close_both(struct end *a, struct end *b, int round)
{
	end_close(round & 1 ? a : b);
	end_close(round & 1 ? b : a);
}

static void connect_contexts(struct dpv_eec *eecs[2])
{
	struct dpv_endpoint ends[2];

	for (int i = 0; i < 2; i++)
		require(!dpv_query_eec_endpoint(eecs[i], &ends[i]));
	for (int i = 0; i < 2; i++)
		require(!dpv_connect_eec(eecs[i], &ends[!i], NULL, 0));
}

static void churn_rd_once(struct dpv_rdd *rdds[2], int round)
{
	struct dpv_eec *eecs[] = { dpv_create_eec(rdds[0]), dpv_create_eec(rdds[1]) };
	struct dpv_send_wr wr = { .wr.rd.eec_num = dpv_eec_num(eecs[0]) };
	struct end a, other, b;

	open_ready(&a, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_RD, .rdd = rdds[0] });
	open_ready(&other, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_RD, .rdd = rdds[0] });
	open_ready(&b, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_RD, .rdd = rdds[1] });
	connect_contexts(eecs);
	post_receives(&b, NULL);
	wr.wr.rd.remote_qpn = dpv_qp_num(b.qp);
	post_mix(&a, &b, wr);
	post_mix(&other, &b, wr);
	disturb(&a, &b, round);
	require(!dpv_destroy_eec(eecs[round >> 1 & 1]));
	close_both(&a, &b, round);
	require(!dpv_destroy_eec(eecs[~round >> 1 & 1]));
	end_close(&other);
}

void *churn_rd(void *unused)
{
	struct dpv_rdd *rdds[] = { dpv_alloc_rdd(device), dpv_alloc_rdd(device) };

	for (int round = 0; round < ROUNDS; round++)
		churn_rd_once(rdds, round);
	require(!dpv_dealloc_rdd(rdds[0]) && !dpv_dealloc_rdd(rdds[1]));
	return unused;
}

/* A device with SRQs in the shared domain. */
struct site {
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_xrcd *xrcd;
};

static void churn_xrc_once(struct dpv_xrcd *xrcd, const struct site *at, int round)
{
	const unsigned int access =
		DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_READ;
	struct end a, b,
		inbox = { .cq = dpv_create_cq(at->device, NULL),
			  .mr = dpv_alloc_mr(at->pd, LENGTH, access) };
	struct dpv_srq *srq = dpv_create_srq(
		at->pd, &(struct dpv_srq_init_attr){ .xrcd = at->xrcd, .cq = inbox.cq });

	open_as(&a, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_XRC_SEND });
	open_as(&b, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_XRC_RECV, .xrcd = xrcd });
	ends_connect(&a, &b);
	post_receives(&inbox, srq);
	post_mix(&a, &inbox, (struct dpv_send_wr){ .wr.xrc.remote_srqn = dpv_srq_num(srq) });
	await_success(&a);
	/* This brings the initiator to the domain's worker. */
	if (round % 3 == 0)
		require(!dpv_destroy_srq(dpv_create_srq(
			pd, &(struct dpv_srq_init_attr){ .xrcd = xrcd, .cq = a.cq })));
	if (round & 2)
		close_both(&a, &b, round);
	require(!dpv_dereg_mr(inbox.mr) && !dpv_destroy_srq(srq) && !dpv_destroy_cq(inbox.cq));
	if (!(round & 2))
		close_both(&a, &b, round);
}

/* To the target, a second device on the host link is as another process. */
void *churn_xrc(void *unused)
{
	const struct dpv_device_config config = {
		.port = "host", .progress = DPV_PROGRESS_AUTO, .workers = 2, .log = "error"
	};
	struct site near = { device, pd, NULL }, far = { .device = dpv_open_device(&config) };
	FILE *domain = tmpfile();

	require(domain && (far.pd = dpv_alloc_pd(far.device)));
	near.xrcd = dpv_open_xrcd(near.device, fileno(domain));
	far.xrcd = dpv_open_xrcd(far.device, fileno(domain));
	fclose(domain);
	for (int round = 0; round < ROUNDS; round++)
		churn_xrc_once(near.xrcd, round & 4 ? &far : &near, round);
	require(!dpv_close_xrcd(near.xrcd) && !dpv_close_xrcd(far.xrcd));
	require(!dpv_dealloc_pd(far.pd) && !dpv_close_device(far.device));
	return unused;
}

void *churn_srd(void *unused)
{
	struct dpv_port_attr port;

	require(!dpv_query_port(device, &port));
	for (int round = 0; round < ROUNDS; round++) {
		struct dpv_ah *ah =
			dpv_create_ah(pd, &(struct dpv_ah_attr){ .grh.dgid = port.gid });
		struct end a, b;

		open_ready(&a, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_SRD });
		open_ready(&b, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_SRD });
		post_receives(&b, NULL);
		post_mix(&a, &b, (struct dpv_send_wr){ .wr.ud = { ah, dpv_qp_num(b.qp), 0 } });
		disturb(&a, &b, round);
		close_both(&a, &b, round);
		require(!dpv_destroy_ah(ah));
	}
	return unused;
}

/* Each round takes the Ethertypes afresh, perhaps on other workers. */
void *churn_raw(void *unused)
{
	struct dpv_qp_init_attr init = { .qp_type = DPV_QPT_RAW_ETHERTYPE };
	uint8_t header[14] = { [12] = ETHERTYPE >> 8, ETHERTYPE & 0xff };

	memset(header, 0xff, 6);
	for (int round = 0; round < ROUNDS; round++) {
		struct dpv_sge sge;
		struct dpv_send_wr wr = { .opcode = DPV_WR_SEND, .sg_list = &sge, .num_sge = 1 };
		struct end a, b;

		init.raw_protocol = ETHERTYPE + 1;
		open_ready(&a, init);
		init.raw_protocol = ETHERTYPE;
		open_ready(&b, init);
		post_receives(&b, NULL);
		memcpy(dpv_mr_addr(a.mr), header, sizeof(header));
		sge = sge_of(&a, DATAGRAM);
		for (int i = 0; i < DEPTH; i++)
			require(!dpv_post_send(a.qp, &wr, NULL));
		disturb(&a, &b, round);
		close_both(&a, &b, round);
	}
	return unused;
}
