/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "stress.h"

struct dpv_device *device;
struct dpv_pd *pd;

_Noreturn void give_up(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: %s is false: %s\n", file, line, condition, dpv_last_error());
	_exit(1);
}

void end_open_as(struct end *end, struct dpv_cq_init_attr attr, struct dpv_qp_init_attr init)
{
	init.cap = (struct dpv_qp_cap){ .max_send_wr = DEPTH, .max_recv_wr = DEPTH };
	init.sq_sig_all = 1;
	end->cq = init.send_cq = dpv_create_cq(device, &attr);
	end->qp = dpv_create_qp(pd, &init);
	end->mr = dpv_reg_mr(pd, calloc(1, LENGTH), LENGTH,
			     DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE |
				     DPV_ACCESS_REMOTE_READ | DPV_ACCESS_MW_BIND);
	require(end->qp && end->mr);
}

void end_open(struct end *end, struct dpv_cq_init_attr attr)
{
	end_open_as(end, attr, (struct dpv_qp_init_attr){ 0 });
}

/* Freeing the memory counts as a write, which races with any later use by the worker. */
void end_deregister(struct end *end)
{
	void *bytes = dpv_mr_addr(end->mr);

	require(!dpv_dereg_mr(end->mr));
	free(bytes);
	end->mr = NULL;
}

void end_close(struct end *end)
{
	require(!dpv_destroy_qp(end->qp) && !dpv_destroy_cq(end->cq));
	if (end->mr)
		end_deregister(end);
}

void ends_connect(struct end *a, struct end *b)
{
	struct dpv_endpoint of_a, of_b;

	require(!dpv_query_endpoint(a->qp, &of_a) && !dpv_query_endpoint(b->qp, &of_b));
	require(!dpv_connect_qp(a->qp, &of_b, NULL, 0));
	require(a == b || !dpv_connect_qp(b->qp, &of_a, NULL, 0));
}

struct dpv_sge sge_of(const struct end *end, uint32_t length)
{
	return (struct dpv_sge){ dpv_mr_iova(end->mr), length, dpv_mr_lkey(end->mr) };
}

void join_workers(const struct end *a, const struct end *b)
{
	const struct dpv_qp_init_attr init = { .send_cq = a->cq, .recv_cq = b->cq };

	require(!dpv_destroy_qp(dpv_create_qp(pd, &init)));
}
