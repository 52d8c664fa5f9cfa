/* SPDX-License-Identifier: BSD-3-Clause */
/* Send a datagram between two UD queue pairs, and answer it knowing only what came with it. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <dpverbs/verbs.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { QKEY = 0x1234, PATIENCE_SECONDS = 2 };

/* Every UD receive starts with 40 bytes for the packet's IP header. */
struct datagram {
	struct dpv_grh grh;
	char text[64];
};

struct station {
	struct dpv_cq *cq;
	struct dpv_qp *qp;
	struct dpv_mr *mr;
	struct datagram *inbox;
};

/* A UD QP has no peer. It takes datagrams from anyone who knows its number and its Q_Key. */
static struct station open_station(struct dpv_device *device, struct dpv_pd *pd)
{
	struct dpv_qp_init_attr attr = { .qp_type = DPV_QPT_UD };
	struct station it;

	CHECK(attr.send_cq = it.cq = dpv_create_cq(device, NULL));
	CHECK(it.qp = dpv_create_qp(pd, &attr));
	CHECK(!dpv_connect_qp(it.qp, NULL, &(struct dpv_qp_attr){ .qkey = QKEY }, DPV_QP_QKEY));
	CHECK(it.mr = dpv_alloc_mr(pd, sizeof(*it.inbox), DPV_ACCESS_LOCAL_WRITE));
	it.inbox = dpv_mr_addr(it.mr);

	/* A datagram that finds no receive is dropped. */
	struct dpv_sge into = { (uintptr_t)it.inbox, sizeof(*it.inbox), dpv_mr_lkey(it.mr) };

	CHECK(!dpv_post_recv(it.qp, &(struct dpv_recv_wr){ .sg_list = &into, .num_sge = 1 }, NULL));
	return it;
}

static void close_station(const struct station *it)
{
	CHECK(!dpv_destroy_qp(it->qp) && !dpv_destroy_cq(it->cq) && !dpv_dereg_mr(it->mr));
}

/* Each send names its host by an address handle, and the QP there by its number. */
static void say(const struct station *from, struct dpv_ah *ah, uint32_t qp_num, const char *text)
{
	struct dpv_sge sge = { .addr = (uintptr_t)text, .length = strlen(text) };
	struct dpv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = DPV_WR_SEND,
		.send_flags = DPV_SEND_INLINE,
		.wr.ud = { .ah = ah, .remote_qpn = qp_num, .remote_qkey = QKEY },
	};

	CHECK(!dpv_post_send(from->qp, &wr, NULL));
}

/* Nothing resends a lost datagram, so a wait for one needs a limit. */
static struct dpv_wc hear(struct dpv_device *device, const struct station *at)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	char address[DPV_GID_STRLEN];
	struct dpv_ah_attr sender;
	struct dpv_wc wc;
	int count;

	for (int late = 0; (count = dpv_poll_cq(at->cq, 1, &wc)) == 0; late = time(NULL) > deadline)
		if (late)
			errx(1, "the datagram was lost");
	CHECK(count == 1);
	if (wc.status != DPV_WC_SUCCESS)
		errx(1, "a work request ended in %s", dpv_wc_status_str(wc.status));
	CHECK(!dpv_init_ah_from_wc(device, &wc, &at->inbox->grh, &sender));
	printf("QP %u heard \"%.*s\" from QP %u at %s\n", wc.qp_num,
	       (int)(wc.byte_len - sizeof(struct dpv_grh)), at->inbox->text, wc.src_qp,
	       dpv_format_gid(&sender.grh.dgid, address));
	return wc;
}

int main(void)
{
	struct dpv_device *device;
	struct dpv_port_attr port;
	struct dpv_pd *pd;
	struct dpv_ah *there, *back;

	CHECK(device = dpv_open_device(NULL));
	CHECK(!dpv_query_port(device, &port));
	CHECK(pd = dpv_alloc_pd(device));

	struct station alice = open_station(device, pd), bob = open_station(device, pd);

	/* Alice must be told where Bob is... */
	CHECK(there = dpv_create_ah(pd, &(struct dpv_ah_attr){ .grh.dgid = port.gid }));
	say(&alice, there, dpv_qp_num(bob.qp), "ping");

	/* ...but Bob finds the way back in the completion and the 40 bytes. */
	struct dpv_wc wc = hear(device, &bob);

	CHECK(back = dpv_create_ah_from_wc(pd, &wc, &bob.inbox->grh));
	say(&bob, back, wc.src_qp, "pong");
	hear(device, &alice);

	close_station(&alice);
	close_station(&bob);
	CHECK(!dpv_destroy_ah(there) && !dpv_destroy_ah(back));
	CHECK(!dpv_dealloc_pd(pd) && !dpv_close_device(device));
	return 0;
}
