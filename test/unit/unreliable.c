/* SPDX-License-Identifier: BSD-3-Clause */
/* UC: a message arrives whole or not at all, and a bad one leaves the QP running. */
#include "fixture.h"

enum { MTU = 256, IMMEDIATE = 0x0a0b0c0d };

static struct pair pair;

static void open_with(const char *faults)
{
	pair = pair_open((struct setup){ .device.faults = faults,
					 .qp.qp_type = DPV_QPT_UC,
					 .attr = { .path_mtu = DPV_MTU_256, .sq_psn = 0xffffc0 },
					 .mask = DPV_QP_PATH_MTU | DPV_QP_SQ_PSN });
}

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(unreliable, .fini = close_pair);

static void send_with(enum dpv_wr_opcode opcode, size_t offset, uint32_t length, uint32_t immediate)
{
	struct work work;

	prepare(&work, &pair.a, &pair.b, opcode, offset, length);
	work.wr.imm_data = immediate;
	assert_ok(submit(&pair.a, &work));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	settle(pair.a.device);
}

static void transfer(enum dpv_wr_opcode opcode, uint32_t length)
{
	bool has_immediate = opcode == DPV_WR_SEND_WITH_IMM || opcode == DPV_WR_RDMA_WRITE_WITH_IMM;

	fill_pattern(pair.a.bytes + 1, length, length + opcode);
	memset(pair.b.bytes, 0xee, length + 2);
	if (opcode != DPV_WR_RDMA_WRITE)
		assert_ok(post_receive(&pair.b, 1, length));
	send_with(opcode, 1, length, IMMEDIATE);
	if (opcode != DPV_WR_RDMA_WRITE) {
		struct dpv_wc wc = next_wc(&pair.b);

		cr_assert(wc.status == DPV_WC_SUCCESS && wc.byte_len == length);
		cr_assert_eq(wc.opcode, opcode == DPV_WR_RDMA_WRITE_WITH_IMM
						? DPV_WC_RECV_RDMA_WITH_IMM
						: DPV_WC_RECV);
		cr_assert_eq(wc.wc_flags, has_immediate ? DPV_WC_WITH_IMM : 0);
		cr_assert(!has_immediate || wc.imm_data == IMMEDIATE);
	}
	expect_no_wc(&pair.b);
	cr_assert_arr_eq(pair.b.bytes + 1, pair.a.bytes + 1, length);
	cr_assert(pair.b.bytes[0] == 0xee && pair.b.bytes[length + 1] == 0xee);
}

Test(unreliable, sizes_around_the_mtu_arrive_with_no_acknowledgement)
{
	open_with(NULL);
	for (enum dpv_wr_opcode opcode = DPV_WR_RDMA_WRITE; opcode <= DPV_WR_SEND_WITH_IMM;
	     opcode++) {
		for (int packets = 0; packets <= 3; packets++)
			for (int over = packets ? -4 : 0; over <= 4; over++)
				transfer(opcode, packets * MTU + over);
		transfer(opcode, 65000);
	}
	cr_assert(counter(pair.a.device, "tx_acks") == 0 && drops(pair.a.device) == 0);
}

Test(unreliable, a_lost_packet_loses_its_message_and_no_other)
{
	int lost = 0;

	open_with("drop=0.15,seed=3");
	assert_ok(post_receive(&pair.b, 0, 4 * MTU));
	for (uint32_t i = 0; i < 600; i++) {
		uint32_t packets = 1 + i % 4, length = packets * MTU - i % 7;
		uint64_t frames = counter(pair.a.device, "rx_frames");
		struct dpv_wc wc;

		fill_pattern(pair.a.bytes, length, i);
		send_with(i % 3 ? DPV_WR_SEND_WITH_IMM : DPV_WR_RDMA_WRITE_WITH_IMM, 0, length, i);
		if (counter(pair.a.device, "rx_frames") - frames < packets) {
			expect_no_wc(&pair.b);
			lost++;
			continue;
		}
		cr_assert_eq(dpv_poll_cq(pair.b.cq, 1, &wc), 1, "message %u is missing", i);
		cr_assert(wc.status == DPV_WC_SUCCESS && wc.imm_data == i && wc.byte_len == length);
		cr_assert_arr_eq(pair.b.bytes, pair.a.bytes, length);
		assert_ok(post_receive(&pair.b, 0, 4 * MTU));
	}
	cr_assert(lost > 100 && lost < 400, "%d were lost", lost);
}

/* Returns how many messages came after a later one, or twice. */
static int stream(const char *faults)
{
	enum { SLOT = 4 * MTU, SLOTS = 60, MESSAGES = 600 };
	int arrived = 0, misplaced = 0, last = -1;
	uint8_t expected[SLOT];
	struct dpv_wc wc;

	open_with(faults);
	for (int slot = 0; slot < SLOTS; slot++)
		assert_ok(post_receive(&pair.b, slot * SLOT, SLOT));
	for (int i = 0; i < MESSAGES; i++) {
		fill_pattern(pair.a.bytes, SLOT, i);
		send_with(DPV_WR_SEND_WITH_IMM, 0, i * 37 % SLOT, i);
		for (; dpv_poll_cq(pair.b.cq, 1, &wc) == 1; arrived++) {
			cr_assert(wc.status == DPV_WC_SUCCESS &&
				  wc.byte_len == wc.imm_data * 37 % SLOT);
			fill_pattern(expected, SLOT, wc.imm_data);
			cr_assert_arr_eq(pair.b.bytes + wc.wr_id, expected, wc.byte_len);
			misplaced += (int)wc.imm_data <= last;
			last = (int)wc.imm_data;
			assert_ok(post_receive(&pair.b, wc.wr_id, SLOT));
		}
	}
	cr_assert(arrived > MESSAGES / 3 && arrived < MESSAGES, "%d arrived", arrived);
	cr_assert_eq(state_of(pair.b.qp), DPV_QPS_RTS);
	return misplaced;
}

Test(unreliable, what_survives_loss_and_corruption_is_whole_and_in_order)
{
	cr_assert_eq(stream("drop=0.05,corrupt=0.05,seed=7"), 0);
}

/* Any First or Only packet starts a message, so order is not promised here. */
Test(unreliable, what_survives_duplication_and_reordering_is_whole)
{
	stream("drop=0.03,dup=0.05,reorder=0.05,seed=8");
}

static void expect_dropped(struct work *work)
{
	uint64_t before = drops(pair.a.device);

	assert_ok(submit(&pair.a, work));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	expect_no_wc(&pair.b);
	expect_events(pair.a.device, NULL, 0);
	cr_assert_gt(drops(pair.a.device), before);
	cr_assert(state_of(pair.a.qp) == DPV_QPS_RTS && state_of(pair.b.qp) == DPV_QPS_RTS);
}

Test(unreliable, a_message_that_cannot_be_taken_is_dropped_and_the_next_arrives)
{
	open_with(NULL);
	for (uint32_t length = 8; length <= 3 * MTU; length += 3 * MTU - 8) {
		struct work work;

		memset(pair.a.bytes, 0xaa, 2000);
		prepare(&work, &pair.a, &pair.b, DPV_WR_SEND, 0, length);
		expect_dropped(&work);
		prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE_WITH_IMM, 0, length);
		expect_dropped(&work);

		memset(pair.b.bytes, 0, 2000);
		assert_ok(post_receive(&pair.b, 1, length - 1));
		aim(&work, (uintptr_t)pair.b.bytes, dpv_mr_rkey(pair.b.mr) ^ 1);
		expect_dropped(&work);
		aim(&work, (uintptr_t)pair.b.bytes + 65536 - length + 1, dpv_mr_rkey(pair.b.mr));
		expect_dropped(&work);
		aim(&work, (uintptr_t)pair.a.bytes, dpv_mr_rkey(pair.a.mr));
		expect_dropped(&work);
		cr_assert(is_all(pair.b.bytes, 65536, 0));
		prepare(&work, &pair.a, &pair.b, DPV_WR_SEND, 0, length);
		expect_dropped(&work);
		cr_assert_eq(pair.b.bytes[length], 0);

		send_with(DPV_WR_SEND, 0, length - 1, 0);
		cr_assert_eq(next_wc(&pair.b).byte_len, length - 1);
		cr_assert(is_all(pair.b.bytes + 1, length - 1, 0xaa));
	}
}

Test(unreliable, a_write_that_the_qp_forbids_is_dropped)
{
	struct work work;

	open_with(NULL);
	assert_ok(dpv_modify_qp(pair.b.qp, &(struct dpv_qp_attr){ .qp_state = DPV_QPS_RTS },
				DPV_QP_STATE | DPV_QP_ACCESS_FLAGS));
	memset(pair.a.bytes, 0xaa, 3 * MTU);
	prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 3 * MTU);
	expect_dropped(&work);
	cr_assert(is_all(pair.b.bytes, 3 * MTU, 0));
	transfer(DPV_WR_SEND, 3 * MTU);
}

Test(unreliable, a_receive_with_a_bad_key_stops_the_receiver)
{
	struct end receiver;

	open_with(NULL);
	receiver = pair.b;
	receiver.mr = pair.a.mr;
	assert_ok(post_receive(&receiver, 0, 8));
	send_with(DPV_WR_SEND, 0, 8, 0);
	expect_status(&pair.b, DPV_WC_LOC_PROT_ERR);
	cr_assert(state_of(pair.a.qp) == DPV_QPS_RTS && state_of(pair.b.qp) == DPV_QPS_ERR);
}

Test(unreliable, connecting_refuses_the_attributes_of_rc)
{
	struct dpv_endpoint peer;

	open_with(NULL);
	assert_ok(set_state(pair.a.qp, DPV_QPS_RESET));
	assert_ok(dpv_query_endpoint(pair.b.qp, &peer));
	assert_fails(dpv_connect_qp(pair.a.qp, &peer, &(struct dpv_qp_attr){ 0 }, DPV_QP_TIMEOUT),
		     EINVAL, "TIMEOUT");
	assert_fails(dpv_connect_qp(pair.a.qp, NULL, NULL, 0), EINVAL, "peer");
	cr_assert_eq(state_of(pair.a.qp), DPV_QPS_RESET);
}

Test(unreliable, a_send_that_fails_midway_is_discarded_and_the_next_arrives)
{
	enum { LONG = 1 << 20 };
	struct end sender;

	pair = pair_open((struct setup){ .qp.qp_type = DPV_QPT_UC,
					 .bytes = LONG,
					 .attr.path_mtu = DPV_MTU_256,
					 .mask = DPV_QP_PATH_MTU });
	sender = pair.a;
	sender.mr = dpv_reg_mr(pair.a.pd, pair.a.bytes, LONG, 0);
	pair.a.bytes[0] = 1;
	assert_ok(post_receive(&pair.b, 0, LONG));
	assert_ok(post(&sender, &pair.b, DPV_WR_SEND, 0, LONG));
	while (!pair.b.bytes[0])
		cr_assert(dpv_progress(pair.a.device));
	assert_ok(dpv_dereg_mr(sender.mr));
	expect_status(&pair.a, DPV_WC_LOC_PROT_ERR);
	expect_no_wc(&pair.b);
	assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
	send_with(DPV_WR_SEND, 0, 1000, 0);
	cr_assert_eq(next_wc(&pair.b).byte_len, 1000);
}

Test(unreliable, sends_to_a_peer_that_never_answers_arp_are_lost)
{
	struct setup setup = { .device.ip = "192.0.2.1",
			       .qp.qp_type = DPV_QPT_UC,
			       .mask = DPV_QP_AV };

	assert_ok(dpv_parse_gid("192.0.2.2", &setup.attr.ah_attr.grh.dgid));
	pair = pair_open(setup);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 3 * 4096));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert_eq(counter(pair.a.device, "tx_unresolved"), 3);
	cr_assert_eq(state_of(pair.a.qp), DPV_QPS_RTS);
}
