/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <sched.h>
#include <time.h>

#include "util/prng.h"

void check_failure(int result, int code, const char *words, const char *call)
{
	cr_assert_eq(result, -code, "%s gave %d, not %d: %s", call, result, -code,
		     dpv_last_error());
	cr_assert(strstr(dpv_last_error(), words), "%s: '%s' lacks '%s'", call, dpv_last_error(),
		  words);
}

struct dpv_device *open_device(const struct setup *setup)
{
	struct dpv_device_config attr = setup->device;
	struct dpv_device *device;

	if (!attr.progress)
		attr.progress = DPV_PROGRESS_CALLER;
	device = dpv_open_device(&attr);
	cr_assert(device, "%s", dpv_last_error());
	return device;
}

void end_open(struct end *end, struct dpv_device *device, const struct setup *setup)
{
	struct dpv_qp_init_attr init = setup->qp;

	end->device = device;
	end->pd = dpv_alloc_pd(device);
	end->cq = init.send_cq = dpv_create_cq(device, &setup->cq);
	end->qp = dpv_create_qp(end->pd, &init);
	cr_assert(end->qp, "%s", dpv_last_error());
	end->mr = dpv_alloc_mr(end->pd, setup->bytes ? setup->bytes : 65536, ALL_ACCESS);
	cr_assert(end->mr, "%s", dpv_last_error());
	end->bytes = dpv_mr_addr(end->mr);
}

/* A test may have destroyed the QP or the region, and set it to NULL. */
void end_close(struct end *end)
{
	if (end->qp)
		assert_ok(dpv_destroy_qp(end->qp));
	if (end->mr)
		assert_ok(dpv_dereg_mr(end->mr));
	assert_ok(dpv_destroy_cq(end->cq));
	assert_ok(dpv_dealloc_pd(end->pd));
}

void ends_connect(struct end *a, struct end *b, const struct setup *setup)
{
	struct dpv_endpoint of_a, of_b;

	assert_ok(dpv_query_endpoint(a->qp, &of_a));
	assert_ok(dpv_query_endpoint(b->qp, &of_b));
	if (setup->mask & DPV_QP_SQ_PSN)
		of_a.psn = of_b.psn = setup->attr.sq_psn;
	assert_ok(dpv_connect_qp(a->qp, &of_b, &setup->attr, setup->mask));
	assert_ok(dpv_connect_qp(b->qp, &of_a, &setup->attr, setup->mask));
}

struct pair pair_open(struct setup setup)
{
	struct dpv_device *device = open_device(&setup);
	struct pair pair;

	end_open(&pair.a, device, &setup);
	end_open(&pair.b, device, &setup);
	if (!setup.unconnected)
		ends_connect(&pair.a, &pair.b, &setup);
	return pair;
}

void pair_reconnect(struct pair *pair, const struct setup *setup)
{
	const struct dpv_qp_attr reset = { .qp_state = DPV_QPS_RESET };

	assert_ok(dpv_modify_qp(pair->a.qp, &reset, DPV_QP_STATE));
	assert_ok(dpv_modify_qp(pair->b.qp, &reset, DPV_QP_STATE));
	ends_connect(&pair->a, &pair->b, setup);
}

void pair_close(struct pair *pair)
{
	end_close(&pair->a);
	end_close(&pair->b);
	assert_ok(dpv_close_device(pair->a.device));
	if (pair->b.device != pair->a.device)
		assert_ok(dpv_close_device(pair->b.device));
}

struct dpv_sge sge_of(const struct end *end, size_t offset, uint32_t length)
{
	return (struct dpv_sge){ (uintptr_t)end->bytes + offset, length, dpv_mr_lkey(end->mr) };
}

int post(struct end *from, const struct end *to, enum dpv_wr_opcode opcode, size_t offset,
	 uint32_t length)
{
	struct dpv_sge sge = sge_of(from, offset, length);
	struct dpv_send_wr wr = {
		.wr_id = offset,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = DPV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)to->bytes + offset, dpv_mr_rkey(to->mr) },
	};

	if (opcode >= DPV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic.compare_add = 1;
		wr.wr.atomic.swap = 2;
		wr.wr.atomic.rkey = dpv_mr_rkey(to->mr);
	}
	return dpv_post_send(from->qp, &wr, NULL);
}

int post_receive(struct end *end, size_t offset, uint32_t length)
{
	struct dpv_sge sge = sge_of(end, offset, length);
	struct dpv_recv_wr wr = { .wr_id = offset, .sg_list = &sge, .num_sge = 1 };

	return dpv_post_recv(end->qp, &wr, NULL);
}

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct dpv_wc next_wc(struct end *end)
{
	double limit = seconds() + PATIENCE_SECONDS;
	struct dpv_wc wc;
	int count;

	while (!(count = dpv_poll_cq(end->cq, 1, &wc)) && seconds() < limit)
		sched_yield();
	cr_assert_eq(count, 1, "no completion came: %s", dpv_last_error());
	return wc;
}

void expect_status(struct end *end, enum dpv_wc_status status)
{
	struct dpv_wc wc = next_wc(end);
	const char *why = dpv_qp_error(end->qp);

	cr_assert_eq(wc.status, status, "%s, not %s: %s", dpv_wc_status_str(wc.status),
		     dpv_wc_status_str(status), why ? why : "");
}

void settle(struct dpv_device *device)
{
	while (dpv_progress(device))
		;
}

enum dpv_qp_state state_of(struct dpv_qp *qp)
{
	struct dpv_qp_attr attr;

	assert_ok(dpv_query_qp(qp, &attr));
	return attr.qp_state;
}

uint64_t counter(struct dpv_device *device, const char *name)
{
	struct dpv_counter counters[128];
	int count = dpv_query_counters(device, counters, 128);

	for (int i = 0; i < count; i++)
		if (strcmp(counters[i].name, name) == 0)
			return counters[i].value;
	cr_assert_fail("there is no counter %s", name);
	return 0;
}

void fill_pattern(uint8_t *bytes, size_t length, uint64_t seed)
{
	struct prng prng = { seed };
	uint64_t word;
	size_t done = 0;

	for (; done + sizeof(word) <= length; done += sizeof(word)) {
		word = prng_next(&prng);
		memcpy(bytes + done, &word, sizeof(word));
	}
	word = prng_next(&prng);
	memcpy(bytes + done, &word, length - done);
}

void await_byte(const uint8_t *byte, uint8_t value)
{
	double limit = seconds() + PATIENCE_SECONDS;

	while (__atomic_load_n(byte, __ATOMIC_ACQUIRE) != value) {
		if (seconds() > limit)
			cr_assert_fail("the byte never became %u", value);
		sched_yield();
	}
}
