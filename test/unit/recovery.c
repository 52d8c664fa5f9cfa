/* SPDX-License-Identifier: BSD-3-Clause */
/* What loss costs between two ends of ours. */
#include <unistd.h>

#include "fixture.h"

enum { PACKETS = 256, MESSAGES = 100, LENGTH = PACKETS * 256 };

/* The ACK timeout outlasts the test, so only NAKs and probes can mend anything. */
static struct pair lossy_pair(enum dpv_qp_type type, const char *faults)
{
	return pair_open((struct setup){ .device.faults = faults,
					 .qp.qp_type = type,
					 .attr = { .path_mtu = DPV_MTU_256, .timeout = 25 },
					 .mask = DPV_QP_PATH_MTU | DPV_QP_TIMEOUT });
}

static void transfer(struct pair *pair, enum dpv_wr_opcode opcode, uint32_t length, int count)
{
	for (int i = 0; i < count; i++) {
		fill_pattern((opcode == DPV_WR_RDMA_READ ? pair->b : pair->a).bytes, length, i);
		assert_ok(post(&pair->a, &pair->b, opcode, 0, length));
		expect_status(&pair->a, DPV_WC_SUCCESS);
		cr_assert(!memcmp(pair->a.bytes, pair->b.bytes, length));
	}
}

/* Go-back-N would send tens of packets for each that is lost. */
Test(recovery, one_loss_in_a_hundred_costs_little_more_than_that)
{
	for (int i = 0; i < 4; i++) {
		struct pair pair = lossy_pair(i / 2 ? DPV_QPT_XRC_SEND : DPV_QPT_RC, "drop=0.01");
		struct dpv_device *device = pair.a.device;
		uint64_t requests, data;

		/* After its ACK, probes are empty. */
		transfer(&pair, DPV_WR_RDMA_WRITE, 8, 1);
		transfer(&pair, i % 2 ? DPV_WR_RDMA_READ : DPV_WR_RDMA_WRITE, LENGTH, MESSAGES);
		requests = i % 2 ? MESSAGES + counter(device, "retransmits") : 0;
		data = counter(device, "tx_frames") - requests - counter(device, "tx_acks") -
		       counter(device, "tx_sequence_naks") - counter(device, "tx_probes");
		cr_expect_gt(data, PACKETS * MESSAGES * 1.005);
		cr_expect_lt(data, PACKETS * MESSAGES * 1.02, "case %d sent %lu", i, data);
		pair_close(&pair);
	}
}

Test(recovery, probes_mend_lone_packets_of_every_reliable_connection)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RC, DPV_QPT_XRC_SEND, DPV_QPT_RD };

	for (size_t i = 0; i < COUNT(types); i++) {
		struct pair pair = lossy_pair(types[i], "drop=0.1");

		transfer(&pair, DPV_WR_RDMA_WRITE, 8, 100);
		transfer(&pair, DPV_WR_RDMA_READ, 8, 100);
		cr_expect(counter(pair.a.device, "retransmits") &&
			  counter(pair.a.device, "rx_probes"));
		pair_close(&pair);
	}
}

/* The word only ever rises, so of two READs the later must not see less. */
Test(recovery, a_read_that_is_repaired_is_not_overtaken_by_a_later_one)
{
	struct pair pair = lossy_pair(DPV_QPT_RC, "drop=0.05");
	uint64_t *word = (uint64_t *)pair.b.bytes, *seen = (uint64_t *)pair.a.bytes;

	for (int round = 0; round < 1000; round++) {
		struct dpv_wc wc;

		for (size_t i = 0; i < 2; i++) {
			struct work work;

			prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_READ, i * 8, 8);
			aim(&work, (uintptr_t)word, dpv_mr_rkey(pair.b.mr));
			assert_ok(submit(&pair.a, &work));
		}
		for (int done = 0; done < 2; ++*word)
			if (dpv_poll_cq(pair.a.cq, 1, &wc) == 1 && ++done)
				cr_assert_eq(wc.status, DPV_WC_SUCCESS);
		cr_assert_leq(seen[0], seen[1]);
	}
	cr_assert_gt(counter(pair.a.device, "implied_naks"), 0);
	pair_close(&pair);
}

/* Leave a WRITE behind a gap. The requester alone is then reset, and starts at the gap. */
static void strand_write(struct pair *pair, struct setup *setup)
{
	struct dpv_endpoint peer;
	struct dpv_qp_attr attr;

	dpv_query_qp(pair->b.qp, &attr);
	dpv_query_endpoint(pair->b.qp, &peer);
	setup->attr.sq_psn = (attr.rq_psn + 1) & 0xffffff;
	assert_ok(set_state(pair->a.qp, DPV_QPS_RESET));
	assert_ok(dpv_connect_qp(pair->a.qp, &peer, &setup->attr, setup->mask | DPV_QP_SQ_PSN));
	assert_ok(post(&pair->a, &pair->b, DPV_WR_RDMA_WRITE, 0, 8));
	await_counter(pair->a.device, "rx_held", 1);
	assert_ok(set_state(pair->a.qp, DPV_QPS_RESET));
	setup->attr.sq_psn = attr.rq_psn;
	assert_ok(dpv_connect_qp(pair->a.qp, &peer, &setup->attr, setup->mask | DPV_QP_SQ_PSN));
}

Test(recovery, early_requests_do_not_outlive_half_a_timeout)
{
	struct setup setup = { .attr.timeout = 14, .mask = DPV_QP_TIMEOUT };
	struct pair pair = pair_open(setup);

	memset(pair.a.bytes, 'a', 64);
	memset(pair.b.bytes, 0, 64);
	strand_write(&pair, &setup);
	settle(pair.a.device);
	usleep(40000);
	for (size_t offset = 8; offset < 64; offset += 8) {
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, offset, 8));
		expect_status(&pair.a, DPV_WC_SUCCESS);
	}
	cr_assert(is_all(pair.b.bytes, 8, 0) && is_all(pair.b.bytes + 8, 56, 'a'));
	pair_close(&pair);
}

/* A round of the crowd outlasts all seven timeouts, yet each retry must be a real resend. */
Test(recovery, a_resend_does_not_wait_for_the_turns_of_other_qps)
{
	enum { CROWD = 1000 };
	const struct setup patient = { .cq.cqe = CROWD,
				       .attr.timeout = 25,
				       .mask = DPV_QP_TIMEOUT };
	const struct setup hasty = { .attr.timeout = 1, .mask = DPV_QP_TIMEOUT };
	static struct pair crowd[CROWD];
	struct pair first = pair_open(patient), lone;
	struct dpv_qp_init_attr init;

	end_open(&lone.a, first.a.device, &hasty);
	end_open(&lone.b, first.a.device, &hasty);
	ends_connect(&lone.a, &lone.b, &hasty);
	assert_ok(set_state(lone.b.qp, DPV_QPS_RESET));
	dpv_query_qp_init_attr(first.a.qp, &init);
	for (int i = 0; i < CROWD; i++) {
		crowd[i] = first;
		crowd[i].a.qp = dpv_create_qp(first.a.pd, &init);
		crowd[i].b.qp = dpv_create_qp(first.a.pd, &init);
		ends_connect(&crowd[i].a, &crowd[i].b, &patient);
	}
	for (int i = -1; i < CROWD; i++) {
		struct pair *pair = i < 0 ? &lone : &crowd[i];
		struct work work;

		prepare(&work, &pair->a, &pair->a, DPV_WR_RDMA_WRITE, 0, i < 0 ? 8 : 65536);
		work.wr.send_flags |= DPV_SEND_MORE;
		assert_ok(submit(&pair->a, &work));
	}
	expect_status(&lone.a, DPV_WC_RETRY_EXC_ERR);
	cr_assert_geq(counter(first.a.device, "retransmits"), 7);
	for (int i = 0; i < CROWD; i++) {
		assert_ok(dpv_destroy_qp(crowd[i].a.qp));
		assert_ok(dpv_destroy_qp(crowd[i].b.qp));
	}
	end_close(&lone.a);
	end_close(&lone.b);
	pair_close(&first);
}
