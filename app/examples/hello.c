/* SPDX-License-Identifier: BSD-3-Clause */
/* Connect two queue pairs on the default device, then move a message by SEND and by RDMA WRITE. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <dpverbs/verbs.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { SIZE = 64, ACCESS = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE };

static void await_completion(struct dpv_cq *cq)
{
	struct dpv_wc wc;
	int count;

	while ((count = dpv_poll_cq(cq, 1, &wc)) == 0)
		;
	CHECK(count == 1);
	if (wc.status != DPV_WC_SUCCESS)
		errx(1, "a work request ended in %s", dpv_wc_status_str(wc.status));
}

int main(void)
{
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_mr *mr;
	struct dpv_cq *cq;
	struct dpv_qp *alice, *bob;
	struct dpv_endpoint alice_end, bob_end;

	CHECK(device = dpv_open_device(NULL));
	CHECK(pd = dpv_alloc_pd(device));
	CHECK(mr = dpv_alloc_mr(pd, 3 * SIZE, ACCESS));
	CHECK(cq = dpv_create_cq(device, NULL));
	CHECK(alice = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = cq }));
	CHECK(bob = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = cq }));

	/* Two programs would swap these endpoints by some means of their own. */
	CHECK(!dpv_query_endpoint(alice, &alice_end) && !dpv_query_endpoint(bob, &bob_end));
	CHECK(!dpv_connect_qp(alice, &bob_end, NULL, 0));
	CHECK(!dpv_connect_qp(bob, &alice_end, NULL, 0));

	char *message = dpv_mr_addr(mr), *received = message + SIZE, *written = received + SIZE;
	struct dpv_sge from = { (uintptr_t)message, SIZE, dpv_mr_lkey(mr) };
	struct dpv_sge into = { (uintptr_t)received, SIZE, dpv_mr_lkey(mr) };
	struct dpv_send_wr wr = { .sg_list = &from, .num_sge = 1, .send_flags = DPV_SEND_SIGNALED };

	/* A SEND lands where Bob has asked for it, and completes at both ends. */
	snprintf(message, SIZE, "hello by SEND");
	wr.opcode = DPV_WR_SEND;
	CHECK(!dpv_post_recv(bob, &(struct dpv_recv_wr){ .sg_list = &into, .num_sge = 1 }, NULL));
	CHECK(!dpv_post_send(alice, &wr, NULL));
	await_completion(cq);
	await_completion(cq);
	CHECK(!memcmp(received, message, SIZE));

	/* An RDMA WRITE lands where Alice says, and Bob does nothing. */
	snprintf(message, SIZE, "hello by RDMA WRITE");
	wr.opcode = DPV_WR_RDMA_WRITE;
	wr.wr.rdma.remote_addr = (uintptr_t)written;
	wr.wr.rdma.rkey = dpv_mr_rkey(mr);
	CHECK(!dpv_post_send(alice, &wr, NULL));
	await_completion(cq);
	CHECK(!memcmp(written, message, SIZE));

	printf("%s\n%s\n", received, written);
	CHECK(!dpv_destroy_qp(alice) && !dpv_destroy_qp(bob) && !dpv_destroy_cq(cq));
	CHECK(!dpv_dereg_mr(mr) && !dpv_dealloc_pd(pd) && !dpv_close_device(device));
	return 0;
}
