/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * patient DEVICES IDLE_QPS: a process for dpv top to look at, until it is killed. Its last device
 * has a QP that waits for a receive, one that has failed, and one that keeps writing. It prints
 * those three numbers.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <dpverbs/verbs.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { SIZE = 64, RNR_TIMER_10_MS = 20 };

static struct dpv_pd *pd;
static struct dpv_mr *mr;
static struct dpv_cq *cq;

static struct dpv_qp *new_qp(void)
{
	struct dpv_qp *qp = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = cq });

	CHECK(qp);
	return qp;
}

static struct dpv_qp *new_pair(void)
{
	const struct dpv_qp_attr attr = { .min_rnr_timer = RNR_TIMER_10_MS };
	struct dpv_qp *a = new_qp(), *b = new_qp();
	struct dpv_endpoint a_end, b_end;

	CHECK(!dpv_query_endpoint(a, &a_end) && !dpv_query_endpoint(b, &b_end));
	CHECK(!dpv_connect_qp(a, &b_end, NULL, 0));
	CHECK(!dpv_connect_qp(b, &a_end, &attr, DPV_QP_MIN_RNR_TIMER));
	return a;
}

static void post(struct dpv_qp *qp, enum dpv_wr_opcode opcode, uint32_t rkey)
{
	struct dpv_sge sge = { dpv_mr_iova(mr), SIZE, dpv_mr_lkey(mr) };
	struct dpv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = opcode,
				  .send_flags = DPV_SEND_SIGNALED,
				  .wr.rdma = { sge.addr + SIZE, rkey } };

	CHECK(!dpv_post_send(qp, &wr, NULL));
}

static void write_with(struct dpv_qp *qp, uint32_t rkey, enum dpv_wc_status status)
{
	struct dpv_wc wc;

	post(qp, DPV_WR_RDMA_WRITE, rkey);
	while (!dpv_poll_cq(cq, 1, &wc))
		;
	CHECK(wc.status == status);
}

int main(int argc, char **argv)
{
	const struct dpv_device_config config = { .flags = DPV_DEVICE_SINGLE_THREADED };
	struct dpv_qp *waiting, *failed, *busy;
	struct dpv_device *device = NULL;

	CHECK(argc == 3);
	for (long i = strtol(argv[1], NULL, 10); i; i--)
		CHECK(device = dpv_open_device(&config));
	CHECK(pd = dpv_alloc_pd(device));
	CHECK(mr = dpv_alloc_mr(pd, 2 * SIZE, DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE));
	CHECK(cq = dpv_create_cq(device, NULL));
	for (long i = strtol(argv[2], NULL, 10); i; i--)
		new_qp();
	busy = new_pair();
	waiting = new_pair();
	failed = new_pair();
	post(waiting, DPV_WR_SEND, 0);
	write_with(failed, 0x1234, DPV_WC_REM_ACCESS_ERR);
	write_with(busy, dpv_mr_rkey(mr), DPV_WC_SUCCESS);
	printf("%u %u %u\n", dpv_qp_num(waiting), dpv_qp_num(failed), dpv_qp_num(busy));
	for (fflush(stdout); !usleep(2000);)
		write_with(busy, dpv_mr_rkey(mr), DPV_WC_SUCCESS);
	return 0;
}
