/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters of QPs, workers and links. */
#include "reading.h"

/* Ethernet, IPv4, UDP, BTH and ICRC. */
enum { OVERHEAD = 14 + 20 + 8 + 12 + 4, AETH = 4, DETH = 8 };

static void send_one(struct pair *pair, uint32_t length)
{
	assert_ok(post_receive(&pair->b, 0, GRH + length));
	assert_ok(post(&pair->a, &pair->b, DPV_WR_SEND, 0, length));
	expect_status(&pair->a, DPV_WC_SUCCESS);
	expect_status(&pair->b, DPV_WC_SUCCESS);
	settle(pair->a.device);
}

Test(counters, each_qp_has_its_own_frames_and_bytes)
{
	struct pair pair = pair_open((struct setup){ 0 });

	send_one(&pair, 100);
	cr_assert_eq(qp_counter(pair.a.qp, "tx_frames"), 1);
	cr_assert_eq(qp_counter(pair.a.qp, "tx_bytes"), OVERHEAD + 100);
	cr_assert_eq(qp_counter(pair.a.qp, "rx_bytes"), OVERHEAD + AETH);
	cr_assert_eq(qp_counter(pair.b.qp, "rx_frames"), 1);
	cr_assert_eq(qp_counter(pair.b.qp, "rx_bytes"), OVERHEAD + 100);
	cr_assert_eq(qp_counter(pair.b.qp, "tx_bytes"), OVERHEAD + AETH);
	cr_assert_eq(counter(pair.a.device, "tx_bytes"), 2 * OVERHEAD + AETH + 100);
	cr_assert_eq(counter(pair.a.device, "rx_bytes"), 2 * OVERHEAD + AETH + 100);
	pair_close(&pair);
}

static uint64_t end_counter(const struct end *end, const char *name)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = end->eec ? dpv_query_eec_counters(end->eec, counters, COUNT(counters)) : 0;

	return qp_counter(end->qp, name) + (end->eec ? counter_among(counters, count, name) : 0);
}

static void expect_sums(const struct pair *pair)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_qp_counters(pair->a.qp, counters, COUNT(counters));

	cr_assert_gt(count, 4);
	for (int i = 0; i < count; i++) {
		const char *name = counters[i].name;

		cr_assert_eq(end_counter(&pair->a, name) + end_counter(&pair->b, name),
			     counter(pair->a.device, name), "%s on type %d", name, pair->a.type);
	}
}

Test(counters, those_of_the_qps_add_up_to_the_devices_on_every_service)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RC,           DPV_QPT_UC,
						  DPV_QPT_UD,           DPV_QPT_RD,
						  DPV_QPT_XRC_SEND,     DPV_QPT_SRD,
						  DPV_QPT_RAW_ETHERTYPE };

	for (size_t i = 0; i < COUNT(types); i++) {
		struct pair pair = pair_open((struct setup){ .qp.qp_type = types[i] });

		send_one(&pair, 100);
		if (types[i] == DPV_QPT_RC || types[i] == DPV_QPT_SRD) {
			assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 20000));
			expect_status(&pair.a, DPV_WC_SUCCESS);
			settle(pair.a.device);
		}
		cr_assert_gt(counter(pair.a.device, "rx_frames"), 0);
		expect_sums(&pair);
		pair_close(&pair);
	}
}

Test(counters, a_drop_is_the_qps_too_and_outlives_reset)
{
	struct pair pair = pair_open((struct setup){ .qp.qp_type = DPV_QPT_UD });

	for (int i = 0; i < 3; i++)
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 8));
	settle(pair.a.device);
	assert_ok(set_state(pair.b.qp, DPV_QPS_RESET));
	cr_assert_eq(qp_counter(pair.b.qp, "rx_no_receive"), 3);
	cr_assert_eq(qp_counter(pair.a.qp, "rx_no_receive"), 0);
	expect_sums(&pair);
	pair_close(&pair);
}

Test(counters, injected_drops_are_named)
{
	struct end end = open_deserted((struct setup){ .qp.qp_type = DPV_QPT_UC }, true);

	assert_ok(post(&end, &end, DPV_WR_SEND, 0, 8));
	expect_status(&end, DPV_WC_SUCCESS);
	cr_assert_eq(counter(end.device, "tx_injected_drops"), 1);
	close_deserted(&end);
}

static uint64_t worker_counter(struct dpv_device *device, unsigned int worker, const char *name)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_worker_counters(device, worker, counters, COUNT(counters));

	return counter_among(counters, count, name);
}

Test(counters, each_worker_has_what_its_qps_sent)
{
	struct pair pair = pair_open((struct setup){
		.qp.qp_type = DPV_QPT_UD,
		.device = { .progress = DPV_PROGRESS_AUTO, .workers = 2, .log = "error" } });
	unsigned int sender = dpv_qp_worker(pair.a.qp);

	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 8));
	await_counter(pair.a.device, "rx_no_receive", 1);
	cr_assert_neq(sender, dpv_qp_worker(pair.b.qp));
	cr_assert_eq(worker_counter(pair.a.device, sender, "tx_bytes"), OVERHEAD + DETH + 8);
	cr_assert_eq(worker_counter(pair.a.device, !sender, "tx_bytes"), 0);
	cr_assert_eq(worker_counter(pair.a.device, !sender, "rx_no_receive"), 1);
	assert_fails(dpv_query_worker_counters(pair.a.device, 2, NULL, 0), EINVAL, "worker");
	pair_close(&pair);
}

Test(counters, bad_arguments_are_refused)
{
	struct pair pair = pair_open((struct setup){ 0 });

	cr_assert_gt(dpv_query_qp_counters(pair.a.qp, NULL, 0), 0);
	assert_fails(dpv_query_qp_counters(pair.a.qp, NULL, 1), EINVAL, "NULL");
	assert_fails(dpv_query_qp_counters(pair.a.qp, NULL, -1), EINVAL, "negative");
	assert_fails(dpv_query_qp_counters(NULL, NULL, 0), EINVAL, "NULL");
	assert_fails(dpv_query_eec_counters(NULL, NULL, 0), EINVAL, "NULL");
	pair_close(&pair);
}
