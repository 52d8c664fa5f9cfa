/* SPDX-License-Identifier: BSD-3-Clause */
/* What each RC operation does, as a program sees it. */
#include "fixture.h"

static const enum dpv_wr_opcode data_opcodes[] = { DPV_WR_RDMA_WRITE, DPV_WR_RDMA_WRITE_WITH_IMM,
						   DPV_WR_SEND, DPV_WR_SEND_WITH_IMM,
						   DPV_WR_RDMA_READ };

/* On a slow machine the longest message outlasts our patience, so each part gets it anew. */
static void await_parts(struct dpv_device *device, const uint8_t *from, const uint8_t *to,
			uint32_t length)
{
	enum { PART = 64 << 20 };

	for (uint32_t done = PART; done < length; done += PART) {
		double limit = seconds() + PATIENCE_SECONDS;

		while (to[done] != from[done]) {
			dpv_progress(device);
			cr_assert_lt(seconds(), limit, "byte %u never came", done);
		}
	}
}

static void transfer(struct pair *pair, enum dpv_wr_opcode opcode, uint32_t length)
{
	bool takes_receive = opcode != DPV_WR_RDMA_WRITE && opcode != DPV_WR_RDMA_READ;
	uint8_t *from = (opcode == DPV_WR_RDMA_READ ? pair->b.bytes : pair->a.bytes) + 1;
	uint8_t *to = (opcode == DPV_WR_RDMA_READ ? pair->a.bytes : pair->b.bytes) + 1;

	fill_pattern(from, length, length + opcode);
	memset(to - 1, 0xee, (size_t)length + 2);
	if (takes_receive)
		assert_ok(post_receive(&pair->b, 1, length));
	assert_ok(post(&pair->a, &pair->b, opcode, 1, length));
	await_parts(pair->a.device, from, to, length);
	expect_status(&pair->a, DPV_WC_SUCCESS);
	if (takes_receive)
		cr_assert_eq(next_wc(&pair->b).byte_len, length);
	cr_assert(memcmp(from, to, length) == 0, "opcode %d, %u bytes", opcode, length);
	cr_assert(to[-1] == 0xee && to[length] == 0xee);
}

Test(operations, sizes_around_each_mtu)
{
	for (enum dpv_mtu mtu = DPV_MTU_256; mtu <= DPV_MTU_4096; mtu++) {
		struct pair pair =
			pair_open((struct setup){ .attr.path_mtu = mtu, .mask = DPV_QP_PATH_MTU });

		for (size_t op = 0; op < COUNT(data_opcodes); op++)
			for (int packets = 0; packets <= 3; packets++)
				for (int over = packets ? -4 : 0; over <= 4; over++)
					transfer(&pair, data_opcodes[op],
						 packets * DPV_MTU_BYTES(mtu) + over);
		pair_close(&pair);
	}
}

Test(operations, messages_of_2_to_the_31_bytes)
{
	const uint32_t longest = 1U << 31;
	struct setup setup = {
		.bytes = (size_t)longest + 2,
		.attr = { .path_mtu = DPV_MTU_4096, .sq_psn = 0xfffff0 },
		.mask = DPV_QP_PATH_MTU | DPV_QP_SQ_PSN,
	};
	struct pair pair = pair_open(setup);

	transfer(&pair, DPV_WR_SEND, longest);
	transfer(&pair, DPV_WR_RDMA_WRITE_WITH_IMM, longest);
	assert_fails(post(&pair.a, &pair.b, DPV_WR_SEND, 0, longest + 1), EINVAL, "2^31");
	/* At the smallest MTU, one READ takes half of all PSNs. */
	setup.attr.path_mtu = DPV_MTU_256;
	pair_reconnect(&pair, &setup);
	transfer(&pair, DPV_WR_RDMA_READ, longest);
	pair_close(&pair);
}

Test(operations, completions_carry_every_field)
{
	struct pair pair = pair_open((struct setup){ 0 });
	struct dpv_sge sge = sge_of(&pair.a, 0, 5000);
	struct dpv_send_wr wr = {
		.wr_id = 77,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = DPV_WR_RDMA_WRITE_WITH_IMM,
		.send_flags = DPV_SEND_SIGNALED,
		.imm_data = 0x01020304,
		.wr.rdma = { (uintptr_t)pair.b.bytes, dpv_mr_rkey(pair.b.mr) },
	};
	const struct dpv_wc sent = { .wr_id = 77,
				     .opcode = DPV_WC_RDMA_WRITE,
				     .byte_len = 5000,
				     .qp_num = dpv_qp_num(pair.a.qp) };
	const struct dpv_wc received = { .wr_id = 88,
					 .opcode = DPV_WC_RECV_RDMA_WITH_IMM,
					 .byte_len = 5000,
					 .imm_data = 0x01020304,
					 .qp_num = dpv_qp_num(pair.b.qp),
					 .wc_flags = DPV_WC_WITH_IMM };
	struct dpv_wc wc;

	assert_ok(dpv_post_recv(pair.b.qp, &(struct dpv_recv_wr){ .wr_id = 88 }, NULL));
	assert_ok(dpv_post_send(pair.a.qp, &wr, NULL));
	wc = next_wc(&pair.a);
	cr_assert_arr_eq(&wc, &sent, sizeof(wc));
	wc = next_wc(&pair.b);
	cr_assert_arr_eq(&wc, &received, sizeof(wc));
	pair_close(&pair);
}

Test(operations, atomics_return_the_old_value)
{
	struct pair pair = pair_open((struct setup){ 0 });
	const uint64_t *result = (uint64_t *)pair.a.bytes, *target = (uint64_t *)pair.b.bytes;
	/* The fixture adds 1, or swaps 1 for 2. */
	const struct {
		enum dpv_wr_opcode opcode;
		enum dpv_wc_opcode completes_as;
		uint64_t before, after;
	} steps[] = {
		{ DPV_WR_ATOMIC_CMP_AND_SWP, DPV_WC_COMP_SWAP, 0, 0 },
		{ DPV_WR_ATOMIC_FETCH_AND_ADD, DPV_WC_FETCH_ADD, 0, 1 },
		{ DPV_WR_ATOMIC_CMP_AND_SWP, DPV_WC_COMP_SWAP, 1, 2 },
		{ DPV_WR_ATOMIC_CMP_AND_SWP, DPV_WC_COMP_SWAP, 2, 2 },
	};

	for (size_t i = 0; i < COUNT(steps); i++) {
		assert_ok(post(&pair.a, &pair.b, steps[i].opcode, 0, 8));
		cr_assert_eq(next_wc(&pair.a).opcode, steps[i].completes_as);
		cr_assert(*result == steps[i].before && *target == steps[i].after, "step %zu", i);
	}
	pair_close(&pair);
}

Test(operations, inline_data_needs_no_key_and_is_free_on_return)
{
	struct pair pair =
		pair_open((struct setup){ .qp.cap = { .max_send_sge = 3, .max_inline_data = 1024 },
					  .attr.path_mtu = DPV_MTU_256,
					  .mask = DPV_QP_PATH_MTU });
	uint8_t data[1024], expected[1024];
	struct dpv_sge sges[] = { { (uintptr_t)data, 301, 0 },
				  { 0 },
				  { (uintptr_t)data + 301, 723, 0 } };
	struct dpv_send_wr wr = {
		.sg_list = sges, .num_sge = 3, .opcode = DPV_WR_SEND, .send_flags = DPV_SEND_INLINE
	};

	fill_pattern(data, sizeof(data), 1);
	memcpy(expected, data, sizeof(data));
	assert_ok(dpv_post_send(pair.a.qp, &wr, NULL));
	memset(data, 0, sizeof(data));
	settle(pair.a.device);
	cr_assert_gt(counter(pair.a.device, "rx_rnr_naks"), 0);
	assert_ok(post_receive(&pair.b, 0, 2000));
	cr_assert_eq(next_wc(&pair.b).byte_len, sizeof(data));
	cr_assert_arr_eq(pair.b.bytes, expected, sizeof(data));
	pair_close(&pair);
}

Test(operations, unsignalled_requests_complete_only_under_sq_sig_all_or_in_error)
{
	for (int sig_all = 0; sig_all <= 1; sig_all++) {
		struct pair pair = pair_open((struct setup){ .qp = { .sq_sig_all = sig_all } });
		struct dpv_sge bad = { (uintptr_t)pair.a.bytes, 1, 0 };
		struct dpv_send_wr wr = { .opcode = DPV_WR_RDMA_WRITE };
		struct dpv_wc wc;

		assert_ok(dpv_post_send(pair.a.qp, &wr, NULL));
		settle(pair.a.device);
		cr_assert_eq(dpv_poll_cq(pair.a.cq, 1, &wc), sig_all);
		wr.sg_list = &bad;
		wr.num_sge = 1;
		assert_ok(dpv_post_send(pair.a.qp, &wr, NULL));
		expect_status(&pair.a, DPV_WC_LOC_PROT_ERR);
		pair_close(&pair);
	}
}

/* Without the fence, the WRITE would take its data before the READ had brought it. */
Test(operations, fence_waits_for_a_read)
{
	struct pair pair = pair_open((struct setup){ 0 });
	struct dpv_sge sge = sge_of(&pair.a, 0, 20000);
	struct dpv_send_wr write = { .sg_list = &sge,
				     .num_sge = 1,
				     .opcode = DPV_WR_RDMA_WRITE,
				     .send_flags = DPV_SEND_FENCE | DPV_SEND_SIGNALED,
				     .wr.rdma = { (uintptr_t)pair.b.bytes + 20000,
						  dpv_mr_rkey(pair.b.mr) } };
	struct dpv_send_wr read = { .next = &write,
				    .sg_list = &sge,
				    .num_sge = 1,
				    .opcode = DPV_WR_RDMA_READ,
				    .wr.rdma = { (uintptr_t)pair.b.bytes,
						 dpv_mr_rkey(pair.b.mr) } };

	fill_pattern(pair.b.bytes, 20000, 1);
	assert_ok(dpv_post_send(pair.a.qp, &read, NULL));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert_arr_eq(pair.b.bytes + 20000, pair.b.bytes, 20000);
	pair_close(&pair);
}

Test(operations, a_transfer_survives_every_fault)
{
	struct pair pair = pair_open((struct setup){
		.device.faults = "drop=0.02,dup=0.02,reorder=0.02,corrupt=0.02,seed=5",
		.attr = { .path_mtu = DPV_MTU_512, .timeout = 8 },
		.mask = DPV_QP_PATH_MTU | DPV_QP_TIMEOUT });

	for (size_t op = 0; op < COUNT(data_opcodes); op++)
		transfer(&pair, data_opcodes[op], 60001);
	cr_assert_gt(counter(pair.a.device, "retransmits"), 0);
	cr_assert_gt(counter(pair.a.device, "rx_bad_icrc"), 0);
	pair_close(&pair);
}
