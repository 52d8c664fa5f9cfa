/* SPDX-License-Identifier: BSD-3-Clause */
/* Send a text to echo_server, and print its answer. An id without a channel makes calls block. */
#include <err.h>
#include <stdio.h>

#include <dpverbs/cm.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { PORT = 7471, SIZE = 4096 };

int main(int argc, char **argv)
{
	struct dpv_cm_addr server;
	struct dpv_device *device;
	struct dpv_cm_id *id;
	struct dpv_pd *pd;
	struct dpv_mr *mr;
	struct dpv_cq *cq;
	struct dpv_qp *qp;
	struct dpv_wc wc;
	int count;

	if (argc != 3)
		errx(2, "usage: echo_client ADDRESS TEXT");
	CHECK(!dpv_cm_parse_addr(argv[1], PORT, &server));
	CHECK(device = dpv_open_device(NULL));
	CHECK(pd = dpv_alloc_pd(device));
	CHECK(mr = dpv_alloc_mr(pd, 2 * SIZE, DPV_ACCESS_LOCAL_WRITE));
	CHECK(cq = dpv_create_cq(device, NULL));
	CHECK(id = dpv_cm_create_id(device, NULL));
	CHECK(qp = dpv_cm_create_qp(id, pd, &(struct dpv_qp_init_attr){ .send_cq = cq }));
	CHECK(!dpv_cm_connect(id, &server, NULL));

	char *text = dpv_mr_addr(mr), *answer = text + SIZE;
	struct dpv_sge from = { (uintptr_t)text, snprintf(text, SIZE, "%s", argv[2]),
				dpv_mr_lkey(mr) };
	struct dpv_sge into = { (uintptr_t)answer, SIZE, dpv_mr_lkey(mr) };
	struct dpv_send_wr wr = { .opcode = DPV_WR_SEND, .sg_list = &from, .num_sge = 1 };

	if (from.length >= SIZE)
		errx(2, "the text may have at most %d bytes", SIZE - 1);
	CHECK(!dpv_post_recv(qp, &(struct dpv_recv_wr){ .sg_list = &into, .num_sge = 1 }, NULL));
	CHECK(!dpv_post_send(qp, &wr, NULL));
	while ((count = dpv_poll_cq(cq, 1, &wc)) == 0)
		;
	CHECK(count == 1);
	if (wc.status != DPV_WC_SUCCESS)
		errx(1, "a work request ended in %s", dpv_wc_status_str(wc.status));
	printf("%.*s\n", (int)wc.byte_len, answer);

	CHECK(!dpv_cm_disconnect(id) && !dpv_cm_destroy_id(id) && !dpv_destroy_qp(qp));
	CHECK(!dpv_destroy_cq(cq) && !dpv_dereg_mr(mr) && !dpv_dealloc_pd(pd));
	CHECK(!dpv_close_device(device));
	return 0;
}
