/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP that is connected by hand, with numbers that the test carries between the ends. */
#include <stdio.h>
#include <string.h>

#include "line.h"
#include "peer.h"

#define QKEY          0x1badcafe
#define RNR_TIMER_1MS 13
#define MOST_RETRIES  7

static const char *const services[] = {
	[IBV_QPT_RC] = "RC",
	[IBV_QPT_UC] = "UC",
	[IBV_QPT_UD] = "UD",
};

static const char *const mtus[] = {
	[IBV_MTU_256] = "256",   [IBV_MTU_512] = "512",   [IBV_MTU_1024] = "1024",
	[IBV_MTU_2048] = "2048", [IBV_MTU_4096] = "4096",
};

/* What each service needs to reach INIT, RTR and RTS. */
static const int masks[][3] = {
	[IBV_QPT_RC] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
			 IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
			 IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				 IBV_QP_MAX_QP_RD_ATOMIC },
	[IBV_QPT_UC] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
			 IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
			 IBV_QP_SQ_PSN },
	[IBV_QPT_UD] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
};

struct ibv_qp_init_attr plan_qp(enum ibv_qp_type type)
{
	peer.cq = MADE(ibv_create_cq(peer.context, DEPTH, NULL, peer.channel, 0));
	return (struct ibv_qp_init_attr){
		.send_cq = peer.cq,
		.recv_cq = peer.cq,
		.cap = { .max_send_wr = DEPTH,
			 .max_recv_wr = DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = type,
		.sq_sig_all = 1,
	};
}

/* create SERVICE */
void pair_create(void)
{
	struct ibv_qp_init_attr attr = plan_qp(next_choice(services, COUNT_OF(services)));

	peer.qp = MADE(ibv_create_qp(peer.pd, &attr));
	printf("\"qpn\": %u", peer.qp->qp_num);
}

/* spare: an idle QP until the end, so that dpverbs gives later ones to its second worker. */
void pair_spare(void)
{
	struct ibv_qp_init_attr attr = plan_qp(IBV_QPT_RC);

	peer.spare = MADE(ibv_create_qp(peer.pd, &attr));
	peer.cq = NULL;
}

static union ibv_gid next_gid(void)
{
	union ibv_gid gid = { 0 };

	next_bytes(gid.raw, sizeof(gid.raw));
	return gid;
}

static int index_of(union ibv_gid wanted)
{
	union ibv_gid gid;

	for (int index = 0; ibv_query_gid(peer.context, PORT, index, &gid) == 0; index++)
		if (memcmp(gid.raw, wanted.raw, sizeof(gid.raw)) == 0)
			return index;
	errx(1, "the port lacks that GID");
}

static struct ibv_ah_attr next_path(void)
{
	struct ibv_ah_attr path = { .is_global = 1, .port_num = PORT, .grh.hop_limit = 64 };

	path.grh.sgid_index = index_of(next_gid());
	path.grh.dgid = next_gid();
	return path;
}

static void make_ready(struct ibv_qp_attr *attr)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };

	for (size_t i = 0; i < COUNT_OF(states); i++) {
		attr->qp_state = states[i];
		MUST(ibv_modify_qp(peer.qp, attr, IBV_QP_STATE | masks[peer.qp->qp_type][i]));
	}
}

/* join OUR_GID THEIR_GID THEIR_QPN PSN MTU TIMEOUT RNR_RETRY */
void pair_join(void)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags =
			IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
		.max_rd_atomic = READ_DEPTH,
		.max_dest_rd_atomic = READ_DEPTH,
		.min_rnr_timer = RNR_TIMER_1MS,
		.retry_cnt = MOST_RETRIES,
	};

	attr.ah_attr = next_path();
	attr.dest_qp_num = next_number();
	attr.sq_psn = attr.rq_psn = next_number();
	attr.path_mtu = next_choice(mtus, COUNT_OF(mtus));
	attr.timeout = next_number();
	attr.rnr_retry = next_number();
	make_ready(&attr);
	if (peer.qp->qp_type == IBV_QPT_UD) {
		peer.ah = MADE(ibv_create_ah(peer.pd, &attr.ah_attr));
		peer.remote_qpn = attr.dest_qp_num;
		peer.remote_qkey = QKEY;
	}
}

void pair_destroy(void)
{
	if (peer.qp)
		MUST(ibv_destroy_qp(peer.qp));
	if (peer.cq)
		MUST(ibv_destroy_cq(peer.cq));
	if (peer.ah)
		MUST(ibv_destroy_ah(peer.ah));
	peer.qp = NULL;
	peer.cq = NULL;
	peer.ah = NULL;
}
