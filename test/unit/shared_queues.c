/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. The SRQ and its buffers have a domain that no QP is in. */
#include "fixture.h"

enum { DEPTH = 8, SLOT = 1 << 18, LINKS = 4 };

static struct end pool;
static struct dpv_srq *srq;
static struct pair links[LINKS]; /* Each b takes from the SRQ. */
static int link_count;

static void open_with(const char *faults)
{
	struct setup setup = { .device.faults = faults, .bytes = DEPTH * SLOT };

	end_open(&pool, open_device(&setup), &setup);
	srq = dpv_create_srq(pool.pd, &(struct dpv_srq_init_attr){ .attr.max_wr = DEPTH });
	cr_assert(srq, "%s", dpv_last_error());
}

static void close_all(void)
{
	while (link_count) {
		end_close(&links[--link_count].a);
		end_close(&links[link_count].b);
	}
	assert_ok(dpv_destroy_srq(srq));
	end_close(&pool);
	assert_ok(dpv_close_device(pool.device));
}

TestSuite(shared_queues, .fini = close_all);

static struct pair *add_link(enum dpv_qp_type type)
{
	struct setup setup = { .qp = { .qp_type = type },
			       .bytes = SLOT + 1,
			       .attr.path_mtu = DPV_MTU_256,
			       .mask = DPV_QP_PATH_MTU };
	struct pair *link = &links[link_count++];

	end_open(&link->a, pool.device, &setup);
	setup.qp.srq = srq;
	end_open(&link->b, pool.device, &setup);
	ends_connect(&link->a, &link->b, &setup);
	return link;
}

static int offer(uint64_t slot)
{
	struct dpv_sge sge = sge_of(&pool, slot * SLOT, SLOT);

	return dpv_post_srq_recv(
		srq, &(struct dpv_recv_wr){ .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, NULL);
}

static void fill(void)
{
	for (int slot = 0; slot < DEPTH; slot++)
		assert_ok(offer(slot));
}

static uint64_t expect_message(struct pair *link, uint32_t length)
{
	size_t header = link->b.ah ? GRH : 0;
	struct dpv_wc wc = next_wc(&link->b);

	cr_assert_eq(wc.status, DPV_WC_SUCCESS, "%s", dpv_wc_status_str(wc.status));
	cr_assert(wc.qp_num == dpv_qp_num(link->b.qp) && wc.byte_len == header + length);
	cr_assert_arr_eq(pool.bytes + wc.wr_id * SLOT + header, link->a.bytes, length);
	return wc.wr_id;
}

static uint64_t deliver(struct pair *link)
{
	link->a.bytes[0]++;
	assert_ok(post(&link->a, &link->b, DPV_WR_SEND, 0, 100));
	expect_status(&link->a, DPV_WC_SUCCESS);
	return expect_message(link, 100);
}

/* Leaves a message unfinished in slot 0, which must be the oldest. */
static void start_long(struct pair *link)
{
	memset(link->a.bytes, 1, SLOT);
	pool.bytes[0] = pool.bytes[SLOT - 1] = 0;
	assert_ok(post(&link->a, &link->b, DPV_WR_SEND, 0, SLOT));
	while (!pool.bytes[0])
		cr_assert(dpv_progress(pool.device));
	cr_assert_eq(pool.bytes[SLOT - 1], 0);
}

Test(shared_queues, every_service_takes_the_oldest_receive)
{
	open_with(NULL);
	for (enum dpv_qp_type type = DPV_QPT_RC; type <= DPV_QPT_UD; type++)
		add_link(type);
	fill();
	for (uint64_t i = 0; i < 5 * DEPTH; i++) {
		cr_assert_eq(deliver(&links[i % 3]), i % DEPTH);
		assert_ok(offer(i % DEPTH));
	}
	for (uint64_t i = 0; i < 2; i++) {
		struct dpv_wc wc;

		assert_ok(post(&links[i].a, &links[i].b, DPV_WR_RDMA_WRITE, 0, 1000));
		assert_ok(post(&links[i].a, &links[i].b, DPV_WR_RDMA_WRITE_WITH_IMM, 0, 1000));
		wc = next_wc(&links[i].b);
		cr_assert(wc.wr_id == i && wc.opcode == DPV_WC_RECV_RDMA_WITH_IMM);
		cr_assert_arr_eq(links[i].b.bytes, links[i].a.bytes, 1000);
	}
}

Test(shared_queues, interleaved_messages_keep_to_their_own_buffers)
{
	open_with(NULL);
	fill();
	for (int i = 0; i < LINKS; i++)
		fill_pattern(add_link(i % 2 ? DPV_QPT_UC : DPV_QPT_RC)->a.bytes, SLOT, i);
	for (int i = 0; i < LINKS; i++)
		assert_ok(post(&links[i].a, &links[i].b, DPV_WR_SEND, 0, SLOT - i));
	for (int i = 0; i < LINKS; i++)
		expect_message(&links[i], SLOT - i);
}

Test(shared_queues, a_place_is_free_once_taken_and_the_taker_keeps_its_receive)
{
	open_with(NULL);
	fill();
	assert_fails(offer(0), ENOMEM, "full");
	start_long(add_link(DPV_QPT_RC));
	assert_ok(offer(DEPTH - 1));
	assert_fails(offer(0), ENOMEM, "full");
	cr_assert_eq(expect_message(&links[0], SLOT), 0);
}

Test(shared_queues, when_empty_rc_waits_and_the_others_drop)
{
	open_with(NULL);
	for (enum dpv_qp_type type = DPV_QPT_RC; type <= DPV_QPT_UD; type++) {
		struct pair *link = add_link(type);
		uint64_t before = drops(pool.device);

		assert_ok(post(&link->a, &link->b, DPV_WR_SEND, 0, 100));
		if (type == DPV_QPT_RC) {
			await_counter(pool.device, "rx_rnr_naks", 1);
		} else {
			expect_no_wc(&link->b);
			cr_assert_eq(drops(pool.device), before + 1);
		}
		assert_ok(offer(1));
		expect_status(&link->a, DPV_WC_SUCCESS);
		cr_assert_eq(type == DPV_QPT_RC ? expect_message(link, 100) : deliver(link), 1);
	}
}

static uint32_t limit(void)
{
	struct dpv_srq_attr attr;

	assert_ok(dpv_query_srq(srq, &attr));
	return attr.srq_limit;
}

static int set_limit(uint32_t value)
{
	return dpv_modify_srq(srq, &(struct dpv_srq_attr){ .srq_limit = value }, DPV_SRQ_LIMIT);
}

Test(shared_queues, the_limit_fires_once_when_fewer_are_left)
{
	struct pair *link;

	open_with(NULL);
	link = add_link(DPV_QPT_RC);
	assert_ok(set_limit(5));
	fill();
	for (int left = DEPTH - 1; left >= 0; left--) {
		deliver(link);
		expect_events(pool.device, srq,
			      left == 4 || left == 1 ? EVENT(SRQ_LIMIT_REACHED) : 0);
		cr_assert_eq(limit(), left > 4 ? 5 : 0);
		/* Already below it: the event still waits for a message. */
		if (left == 2) {
			assert_ok(set_limit(DEPTH));
			expect_events(pool.device, NULL, 0);
		}
	}
}

Test(shared_queues, destroying_it_withdraws_its_event)
{
	open_with(NULL);
	fill();
	assert_ok(set_limit(DEPTH));
	deliver(add_link(DPV_QPT_UD));
	assert_fails(dpv_destroy_srq(srq), EBUSY, "still serves");
	destroy_qp(&links[0].b);
	assert_ok(dpv_destroy_srq(srq));
	srq = dpv_create_srq(pool.pd, NULL);
	expect_events(pool.device, NULL, 0);
	expect_no_wc(&links[0].b);
}

Test(shared_queues, a_qp_in_err_says_so_and_leaves_the_receives_to_the_others)
{
	open_with(NULL);
	fill();
	add_link(DPV_QPT_RC);
	for (enum dpv_qp_type type = DPV_QPT_RC; type <= DPV_QPT_UD; type++) {
		struct pair *link = add_link(type);

		assert_ok(set_state(link->b.qp, DPV_QPS_ERR));
		expect_events(pool.device, link->b.qp, EVENT(QP_LAST_WQE_REACHED));
		assert_ok(post(&link->a, &link->b, DPV_WR_SEND, 0, 1));
		expect_no_wc(&link->b);
		assert_ok(set_state(link->a.qp, DPV_QPS_ERR));
		expect_events(pool.device, NULL, 0);
		cr_assert_eq(deliver(&links[0]), type - DPV_QPT_RC);
	}
}

Test(shared_queues, err_gives_back_a_receive_in_use_and_destruction_drops_it)
{
	struct dpv_wc wc;

	open_with(NULL);
	assert_ok(offer(0));
	start_long(add_link(DPV_QPT_RC));
	assert_ok(set_state(links[0].b.qp, DPV_QPS_ERR));
	expect_events(pool.device, links[0].b.qp, EVENT(QP_LAST_WQE_REACHED));
	wc = next_wc(&links[0].b);
	cr_assert(wc.wr_id == 0 && wc.status == DPV_WC_WR_FLUSH_ERR);
	expect_no_wc(&links[0].b);

	fill();
	start_long(add_link(DPV_QPT_UC));
	destroy_qp(&links[1].b);
	expect_no_wc(&links[1].b);
	cr_assert_eq(deliver(add_link(DPV_QPT_RC)), 1);
}

Test(shared_queues, a_fault_stops_one_qp_and_costs_at_most_one_receive)
{
	struct end keyless = { 0 };
	struct dpv_sge foreign;

	open_with(NULL);
	for (int i = 0; i < LINKS; i++)
		add_link(DPV_QPT_RC);
	/* The QP's own domain does not count. */
	foreign = sge_of(&links[0].b, 0, 100);
	assert_ok(dpv_post_srq_recv(srq, &(struct dpv_recv_wr){ .sg_list = &foreign, .num_sge = 1 },
				    NULL));
	assert_ok(offer(1));
	assert_ok(offer(2));
	assert_ok(post(&links[0].a, &links[0].b, DPV_WR_SEND, 0, 1));
	expect_status(&links[0].a, DPV_WC_REM_OP_ERR);
	expect_status(&links[0].b, DPV_WC_LOC_PROT_ERR);
	expect_events(pool.device, links[0].b.qp, EVENT(QP_LAST_WQE_REACHED));
	assert_ok(post(&links[1].a, &links[1].b, DPV_WR_SEND, 0, SLOT + 1));
	expect_status(&links[1].a, DPV_WC_REM_INV_REQ_ERR);
	expect_status(&links[1].b, DPV_WC_LOC_LEN_ERR);
	expect_events(pool.device, links[1].b.qp, EVENT(QP_LAST_WQE_REACHED));
	assert_ok(post(&links[2].a, &keyless, DPV_WR_RDMA_WRITE, 0, 1));
	expect_events(pool.device, links[2].b.qp,
		      EVENT(QP_ACCESS_ERR) | EVENT(QP_LAST_WQE_REACHED));
	expect_no_wc(&links[2].b);
	cr_assert_eq(deliver(&links[3]), 2);
}

Test(shared_queues, a_broken_uc_message_gives_its_receive_back_and_the_qp_goes_on)
{
	int whole = 0, broken = 0;
	uint64_t next = 0;
	struct pair *link;
	struct dpv_wc wc;

	open_with("drop=0.1,seed=4");
	link = add_link(DPV_QPT_UC);
	fill();
	for (int i = 0; i < 200; i++) {
		fill_pattern(link->a.bytes, 1000, i);
		assert_ok(post(&link->a, &link->b, DPV_WR_SEND, 0, 1000));
		expect_status(&link->a, DPV_WC_SUCCESS);
		settle(pool.device);
		while (dpv_poll_cq(link->b.cq, 1, &wc) == 1) {
			cr_assert_eq(wc.wr_id, next++ % DEPTH);
			if (wc.status == DPV_WC_SUCCESS)
				cr_assert_arr_eq(pool.bytes + wc.wr_id * SLOT, link->a.bytes, 1000);
			whole += wc.status == DPV_WC_SUCCESS;
			broken += wc.status == DPV_WC_REM_INV_REQ_ERR;
			assert_ok(offer(wc.wr_id));
		}
	}
	cr_assert(whole > 80 && broken > 20 && whole + broken == (int)next);
	cr_assert_eq(state_of(link->b.qp), DPV_QPS_RTS);
}

Test(shared_queues, its_qps_have_no_receive_queue_of_their_own)
{
	struct pair other = pair_open((struct setup){ 0 });
	struct dpv_qp_init_attr init;

	open_with(NULL);
	assert_fails(post_receive(&add_link(DPV_QPT_RC)->b, 0, 1), EINVAL, "SRQ");
	assert_ok(dpv_query_qp_init_attr(links[0].b.qp, &init));
	cr_assert(init.srq == srq && init.cap.max_recv_wr == 0 && init.cap.max_recv_sge == 0);
	init.send_cq = init.recv_cq = other.a.cq;
	assert_refused(dpv_create_qp(other.a.pd, &init), EINVAL, "device");
	pair_close(&other);
}

Test(shared_queues, sizes_and_limits_are_checked)
{
	struct dpv_srq_init_attr init = { .srq_context = &pool, .attr.srq_limit = 128 };
	struct dpv_recv_wr wide = { .sg_list = (struct dpv_sge[2]){ { 0 } }, .num_sge = 2 };
	struct dpv_recv_wr good = { .next = &wide }, *bad = NULL;
	struct dpv_device_attr info;
	struct dpv_srq_attr attr;
	struct dpv_srq *other;
	struct dpv_pd *pd;

	open_with(NULL);
	pd = dpv_alloc_pd(pool.device);
	other = dpv_create_srq(pd, &init);
	assert_ok(dpv_query_srq(other, &attr));
	cr_assert(attr.max_wr == 128 && attr.max_sge == 1 && attr.srq_limit == 128);
	cr_assert_eq(dpv_srq_context(other), &pool);
	assert_fails(dpv_dealloc_pd(pd), EBUSY, "still has 1");
	assert_ok(dpv_destroy_srq(other));

	assert_ok(dpv_query_device(pool.device, &info));
	init.attr = (struct dpv_srq_attr){ .max_wr = info.max_qp_wr, .max_sge = info.max_sge };
	assert_ok(dpv_destroy_srq(dpv_create_srq(pd, &init)));
	init.attr = (struct dpv_srq_attr){ .max_wr = info.max_qp_wr + 1 };
	assert_refused(dpv_create_srq(pd, &init), EINVAL, "max_wr");
	init.attr = (struct dpv_srq_attr){ .max_sge = info.max_sge + 1 };
	assert_refused(dpv_create_srq(pd, &init), EINVAL, "max_sge");
	init.attr = (struct dpv_srq_attr){ .srq_limit = 129 };
	assert_refused(dpv_create_srq(pd, &init), EINVAL, "srq_limit");
	init = (struct dpv_srq_init_attr){ .reserved[17] = 1 };
	assert_refused(dpv_create_srq(pd, &init), EINVAL, "reserved");
	assert_ok(dpv_dealloc_pd(pd));

	attr = (struct dpv_srq_attr){ .max_wr = 16, .srq_limit = 1 };
	assert_fails(dpv_modify_srq(srq, &attr, DPV_SRQ_MAX_WR | DPV_SRQ_LIMIT), EOPNOTSUPP,
		     "resized");
	assert_fails(dpv_modify_srq(srq, &attr, 1 << 2 | DPV_SRQ_LIMIT), EINVAL, "0x4");
	assert_fails(set_limit(DEPTH + 1), EINVAL, "srq_limit");
	cr_assert_eq(limit(), 0);
	assert_fails(dpv_post_srq_recv(srq, &good, &bad), EINVAL, "num_sge");
	cr_assert_eq(bad, &wide);
}

Test(shared_queues, completions_outlive_the_qp_and_the_srq)
{
	struct pair *link;

	open_with(NULL);
	link = add_link(DPV_QPT_RC);
	fill();
	for (int i = 0; i < DEPTH; i++) {
		assert_ok(post(&link->a, &link->b, DPV_WR_SEND, 0, 1000 + i));
		expect_status(&link->a, DPV_WC_SUCCESS);
	}
	destroy_qp(&link->b);
	assert_ok(dpv_destroy_srq(srq));
	srq = dpv_create_srq(pool.pd, NULL);
	for (uint64_t i = 0; i < DEPTH; i++) {
		struct dpv_wc wc = next_wc(&link->b);

		cr_assert(wc.wr_id == i && wc.byte_len == 1000 + i);
	}
}

Test(shared_queues, a_message_is_scattered_over_every_entry)
{
	enum { ENTRIES = 5, PIECE = 301 };
	struct dpv_sge sges[ENTRIES];
	struct dpv_recv_wr wr = { .sg_list = sges, .num_sge = ENTRIES };
	struct pair *link;

	open_with(NULL);
	assert_ok(dpv_destroy_srq(srq));
	srq = dpv_create_srq(pool.pd, &(struct dpv_srq_init_attr){ .attr.max_sge = ENTRIES });
	link = add_link(DPV_QPT_RC);
	for (int i = 0; i < ENTRIES; i++)
		sges[i] = sge_of(&pool, i * SLOT, PIECE);
	fill_pattern(link->a.bytes, ENTRIES * PIECE, 1);
	assert_ok(dpv_post_srq_recv(srq, &wr, NULL));
	assert_ok(post(&link->a, &link->b, DPV_WR_SEND, 0, ENTRIES * PIECE));
	expect_status(&link->b, DPV_WC_SUCCESS);
	for (int i = 0; i < ENTRIES; i++)
		cr_assert_arr_eq(pool.bytes + i * SLOT, link->a.bytes + i * PIECE, PIECE);
}
